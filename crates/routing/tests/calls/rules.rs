//! Each kind of rule, and each order of routes.

use numdip_routing::Settings;

use crate::{Answer, HOUR, Site, plan};

const CALLED: &str = "2025550143";
const JAMAICA: &str = "+18765550100";

fn site(rule: &str) -> Site {
    Site::new(plan(
        "emergency = { numbers = ['911'], carriers = ['beta'] }",
        &format!("rules = [{{ name = 'r', {rule} }}]"),
    ))
}

fn outcome(answer: Answer) -> String {
    answer.map_or_else(|rule| format!("!{rule}"), |(routes, _)| routes)
}

#[test]
fn a_call_needs_an_account_and_a_route_that_makes_no_loss() {
    let site = site("action = 'report'");
    let calls = [
        ("b", JAMAICA),
        ("a", JAMAICA),
        ("x", CALLED),
        ("b", "+33142000000"),
        ("a", "411"),
        ("paid", CALLED),
    ];
    let found = calls.map(|(account, called)| {
        outcome(site.route(format!("{account}{called}"), account, "", called))
    });
    assert_eq!(
        found,
        ["alpha,beta", "alpha", "!unknown account", "!no route", "!no route", "!balance"]
    );
}

#[test]
fn emergency_numbers_pass_every_rule_and_balance() {
    let site = site("per = ['account'], for = '1h'");
    assert_eq!(outcome(site.route(0, "paid", "", CALLED)), "!r");
    for (id, (account, called)) in
        [("paid", "911"), ("x", "sip:911@pbx;user=phone"), ("", "tel:+1911")]
            .into_iter()
            .enumerate()
    {
        assert_eq!(outcome(site.route(id + 1, account, "", called)), "beta");
    }
}

#[test]
fn a_hold_is_narrow_outlives_its_window_and_a_restart_and_can_be_lifted() {
    let mut site = site(
        "when = ['called in hotspots'], per = ['account'], measure = 'attempts', window = '1s', max = 1, for = '1h'",
    );
    assert_eq!([1, 2].map(|id| outcome(site.route(id, "b", "", JAMAICA))), ["alpha,beta", "!r"]);
    site.wait(HOUR / 2);
    site.restart();
    let found = [(3, "b", JAMAICA), (4, "b", CALLED), (5, "a", JAMAICA)]
        .map(|(id, account, called)| site.route(id, account, "", called).is_ok());
    assert_eq!(found, [false, true, true]);
    let counters = site.desk().counters(site.now);
    let [block] = &counters.blocks(&site.plan, site.now)[..] else { panic!() };
    assert_eq!(
        (counters.alerts().count(), &*block.alert.reason),
        (1, "attempts is 2, and the most is 1")
    );
    site.desk().block(&site.plan, site.now, &block.id, true).unwrap();
    site.restart();
    assert!(site.route(6, "b", "", JAMAICA).is_ok());
}

#[test]
fn rules_on_the_call_itself_act_at_once() {
    for (rule, expected) in [
        ("measure = 'rate', max = 1", "alpha"),
        ("measure = 'rate', max = '0.5'", "!r"),
        ("measure = 'margin', min = 1", "alpha"),
        ("measure = 'price', max = 1.8", "alpha,beta"),
        ("when = ['hour<6', 'weekday=Mon']", "!r"),
        ("when = ['carrier=alpha']", "beta"),
        ("action = 'demote', carriers = ['alpha']", "beta,alpha"),
        ("when = ['destination=US'], action = 'route', carriers = ['beta']", "beta"),
    ] {
        assert_eq!(outcome(site(rule).route(1, "a", "", CALLED)), expected, "{rule}");
    }
}

/// How many calls, each to the next number and of three seconds if it is answered, get through.
fn admitted(rule: &str, caller: &str, is_answered: bool) -> usize {
    let site = site(rule);
    let passes = |id: &usize| {
        site.route(id, "a", caller, &format!("20255501{id:02}")).is_ok()
            && site.event(&format!("{id} end duration={}", 3 * u8::from(is_answered)))
    };
    (0..50).take_while(passes).count()
}

#[test]
fn diallers_and_wangiri_are_stopped() {
    let wangiri = "when = ['asr<0.1'], per = ['caller'], measure = 'distinct_called', window = '5m', max = 10, min_samples = 5";
    assert_eq!(
        [("3125550101", false), ("3125550101", true), ("anonymous", false)]
            .map(|(caller, answers)| admitted(wangiri, caller, answers)),
        [10, 50, 50]
    );
    assert_eq!(admitted("measure = 'sequential', window = '1m', max = 4", "", true), 4);
    assert_eq!(admitted("measure = 'short_calls', window = '1h', max = '15%'", "", true), 30);
    assert_eq!(admitted("measure = 'minutes', window = '1h', max = 1", "", true), 21);
}

#[test]
fn a_limit_can_follow_the_week_before() {
    let mut site =
        site("per = ['account'], measure = 'attempts', window = '1h', max = '3x', min_samples = 2");
    let mut burst = |wait: i64, calls: usize| {
        site.wait(wait);
        (0..calls)
            .filter(|id| site.route(format!("{} {id}", site.now), "a", "", CALLED).is_ok())
            .count()
    };
    assert_eq!(
        [burst(2 * HOUR, 4), burst(24 * HOUR, 50), burst(6 * 24 * HOUR + 60_000, 50)],
        [4, 50, 12]
    );
}

#[test]
fn a_failing_carrier_sinks_gets_a_trickle_and_recovers() {
    let demote = "rules = [{ name = 'r', per = ['carrier', 'destination'], measure = 'asr', window = '30m', min = 0.3, action = 'demote' }]";
    for (routing, rules) in [("order = 'quality'", ""), ("order = 'blend'", ""), ("", demote)] {
        let mut site = Site::new(plan(routing, rules));
        let mut firsts = |alpha_works: bool, calls: usize| {
            let is_first = |_: &usize| {
                site.wait(5000);
                let (id, is_first) = (
                    site.now,
                    site.route(site.now, "b", "", CALLED).unwrap().0.starts_with("alpha"),
                );
                (is_first && !alpha_works)
                    .then(|| site.event(&format!("{id} fail carrier=alpha cause=503")));
                site.event(&format!(
                    "{id} end duration=90 carrier={}",
                    if is_first && alpha_works { "alpha" } else { "beta" }
                ));
                is_first
            };
            (0..calls).filter(is_first).count()
        };
        assert_eq!([firsts(false, 30), firsts(false, 100)], [30, 5], "{routing}");
        firsts(true, 500);
        // By quality alone, a carrier that is doing as well has no reason to give way.
        assert!(routing.contains("quality") || firsts(true, 20) == 20, "{routing}");
    }
}

#[test]
fn a_flood_of_callers_washes_out_only_its_own_counters() {
    let rules = "rules = [{ name = 'r', per = ['account', 'caller'], measure = 'attempts', window = '1h', max = 1 }]";
    let mut site = Site::new(plan("max_counters = 1", rules));
    let passes = |site: &Site, id: usize, account: &str, caller: usize| {
        site.route(id, account, &format!("+1312{:07}", 2_000_000 + caller), CALLED).is_ok()
    };
    assert!((0..200).all(|caller| passes(&site, caller, "a", caller)));
    site.wait(1000);
    assert!((200..90_000).all(|caller| passes(&site, caller, "b", caller)));
    assert!(site.desk().counters(site.now).count_of_tallies() <= 65_536);
    assert!(!(0..200).any(|caller| passes(&site, 100_000 + caller, "a", caller)));
}

#[test]
fn new_settings_keep_the_counters_and_leak_no_channel() {
    let limit = |max: u8| {
        plan(
            "",
            &format!(
                "rules = [{{ name = 'r{max}', per = ['account'], measure = 'channels', max = {max} }}]"
            ),
        )
    };
    let mut site = Site::new(limit(1));
    assert_eq!([1, 2].map(|id| site.route(id, "a", "", CALLED).is_ok()), [true, false]);
    site.plan = limit(2);
    assert_eq!([3, 4].map(|id| site.route(id, "a", "", CALLED).is_ok()), [true, false]);
    site.plan = plan("", "");
    ["1 end", "3 end"].into_iter().for_each(|it| assert!(site.event(it)));
    site.plan = limit(1);
    // An id that is used again for another number is another call.
    assert_eq!(
        [CALLED, CALLED, JAMAICA].map(|called| site.route(5, "a", "", called).is_ok()),
        [true, true, false]
    );
}

#[test]
fn a_bad_rule_is_refused_with_its_line() {
    for (rule, why) in [
        ("measure = 'attempts'\nmax = 1", "needs a window"),
        ("measure = 'asr'\nwindow = '1h'\nmin = 40", "0.4"),
        ("measure = 'channels'", "max or min"),
        ("when = ['colour=red']", "colour"),
        ("when = ['called']", "expected one of"),
        ("action = 'route'\ncarriers = ['nobody']", "[carriers.nobody]"),
    ] {
        let error = Settings::read(&format!("\n\n[[rules]]\nname = 'r'\n{rule}")).err().unwrap();
        assert!(error.contains("line 3") && error.contains(why), "{error}");
    }
    assert!(
        plan("", "rules = [{ name = 'r', when = ['called in absent'] }]")
            .broken_rule()
            .unwrap()
            .contains("absent")
    );
}

#[test]
fn a_dear_carrier_is_held_alone() {
    let site = site("measure = 'rate', max = 1, for = '1h'");
    assert_eq!([1, 2].map(|id| outcome(site.route(id, "b", "", CALLED))), ["alpha", "alpha"]);
}

#[test]
fn numbers_that_are_not_ported_share_no_lrn() {
    let site = site("per = ['lrn'], measure = 'attempts', window = '1h', max = 1");
    assert!([1, 2].iter().all(|id| site.route(id, "b", "", &format!("202555010{id}")).is_ok()));
}

#[test]
fn a_late_end_takes_back_the_spend_that_was_presumed() {
    let rule = "rules = [{ name = 'r', measure = 'spend', window = '1h', max = 2 }]";
    let mut site = Site::new(plan("max_duration = '100s'", rule));
    site.route(1, "a", "", CALLED).unwrap();
    site.event("1 answer");
    site.wait(101_000);
    assert_eq!(outcome(site.route(2, "a", "", CALLED)), "!r");
    site.wait(600_000);
    site.event("1 end duration=10");
    assert!(site.route(3, "a", "", CALLED).is_ok());
}

#[test]
fn a_hold_goes_with_the_action_of_its_rule() {
    let mut site =
        site("measure = 'attempts', window = '1h', max = 0, action = 'report', for = '1h'");
    site.route(1, "b", "", CALLED).unwrap();
    site.plan = plan("", "rules = [{ name = 'r', measure = 'attempts', window = '1h', max = 9 }]");
    assert!(site.route(2, "b", "", CALLED).is_ok());
    assert!(site.desk().counters(site.now).blocks(&site.plan, site.now).is_empty());
}

#[test]
fn a_new_rule_does_not_count_earlier_calls_after_a_restart() {
    let mut site = site("action = 'report'");
    (1..4).for_each(|id| drop(site.route(id, "b", "", CALLED)));
    let rule = "name = 'r', per = ['account'], measure = 'attempts', window = '1h', max = 1";
    site.plan = plan("", &format!("rules = [{{ {rule} }}]"));
    site.wait(100);
    site.maintain().unwrap();
    site.restart();
    assert!(site.route(4, "b", "", CALLED).is_ok());
}

#[test]
fn a_term_that_no_call_could_meet_is_refused() {
    let read = |term| {
        Settings::read(&format!(
            "routing.region = 'US'\nrules = [{{ name = 'r', when = ['{term}'] }}]"
        ))
    };
    for (term, advice) in [
        ("called=2025550143", "called is 2025550143"),
        ("caller!=2025550143", "caller is not 2025550143"),
        ("called=900*", "called is 900*"),
        ("weekday=Saturday", "Sat, Sun"),
        ("jurisdiction=intra", "intrastate"),
    ] {
        assert!(read(term).is_err_and(|why| why.contains(advice)), "{term}");
    }
    for term in
        ["called=+12025550143", "called=+1900*", "caller=1001", "called!=911", "lrn=", "weekday=S*"]
    {
        assert!(read(term).is_ok(), "{term}");
    }
}
