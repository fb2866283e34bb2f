//! Calls that are easy to lose, or to charge twice.

use numdip_rating::Money;

use crate::{START, Site, plan};

fn charged(site: &Site) -> String {
    Money(-site.desk().balance(site.now, "paid").balance.0).to_string()
}

#[test]
fn a_call_that_found_a_route_elsewhere_is_charged() {
    let site = Site::new(plan("", "rules = [{ name = 'r', when = ['carrier=x'] }]"));
    assert_eq!(site.route(1, "b", "", "+33142000000").unwrap_err(), "no route");
    assert_eq!(
        ["1 fail", "1 answer", "1 end duration=60"].map(|it| site.event(it)),
        [false, true, true]
    );
    assert_eq!(site.totals(&["account=b"])["answered"], 1);
}

#[test]
fn a_call_that_is_up_is_charged_though_a_late_request_is_refused() {
    let site = Site::new(plan("", ""));
    site.event("1 answer account=paid called=2025550143");
    assert_eq!(site.route(1, "paid", "", "2025550143").unwrap_err(), "balance");
    site.event("1 end duration=60");
    assert_eq!(charged(&site), "1.8");
}

#[test]
fn each_call_under_one_id_is_charged_once() {
    let site = Site::new(plan("", ""));
    let events = [0, 600_000].map(|after| {
        let (start, end) = (START + after, START + after + 60_000);
        [
            format!("1 start account=paid called=2025550143 time={start}"),
            format!("1 end duration=60 time={end}"),
        ]
    });
    for [start, end] in &events {
        assert!(site.event(start));
        assert_eq!(site.event(&events[0][1]), *end == events[0][1]);
        site.event(end);
    }
    assert!(!events.as_flattened().iter().any(|event| site.event(event)));
    assert_eq!(charged(&site), "3.6");
}

#[test]
fn an_end_is_known_again_though_its_call_began_before_the_horizon() {
    let mut site = Site::new(plan("", "calls.horizon = '2s'"));
    site.event("1 answer account=paid called=2025550143");
    site.wait(60_000);
    assert_eq!(
        [(); 2].map(|()| site.event("1 end duration=60 account=paid called=2025550143")),
        [true, false]
    );
}

#[test]
fn a_start_by_a_clock_that_is_ahead_is_no_later_call() {
    let site = Site::new(plan("", ""));
    let start = format!("1 start account=paid called=2025550143 time={}", START + 30_000);
    for is_news in [true, false] {
        assert_eq!([&start, "1 end duration=60"].map(|it| site.event(it)), [is_news; 2]);
    }
}

#[test]
fn a_call_is_priced_once_a_missing_deck_is_back() {
    let mut site = Site::new(plan("", ""));
    let settings = numdip_routing::Settings::read(crate::PARTIES).unwrap();
    site.plan = numdip_routing::Plan::new(settings.into(), &|_| None);
    site.event("1 start account=paid called=+12025550143");
    site.plan = plan("", "");
    site.event("1 end duration=60");
    assert_eq!(charged(&site), "1.8");
}
