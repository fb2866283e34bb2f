//! Three sites, whose entries come late or never, with a reserver in memory.

use std::collections::{BTreeMap, HashMap};

use numdip_rating::Money;
use numdip_routing::sharing::{Asked, Denial, Memory, Pending, Round, Site as Sharing, Standing};

use super::*;

const SITES: usize = 3;
const RULES: &str = "
    shared.valkey = 'unused'
    [[rules]]
    name = 'channels'
    per = ['account']
    measure = 'channels'
    max = 10
    [[rules]]
    name = 'hot'
    when = ['called in hotspots']
    measure = 'attempts'
    window = '1m'
    max = 3
    for = '1h'
";

/// A call that a switch was told may go ahead.
#[derive(Clone, Debug)]
struct Told {
    id: usize,
    account: &'static str,
    seconds: u32,
}

/// The site, the ticket, the counter and the amount.
type Claimed = (u64, u64, u64, i64);

struct Net<'d> {
    sites: &'d [Site],
    links: Vec<Sharing<'d>>,
    pending: Vec<Pending<(usize, &'static str)>>,
    rounds: Vec<Option<Round<(usize, &'static str)>>>,
    is_up: [bool; SITES],
    /// Each site's entries, and how many of them each site has read.
    entries: [Vec<Vec<u8>>; SITES],
    read: [[usize; SITES]; SITES],
    /// By account.
    claims: HashMap<Option<String>, Vec<Claimed>>,
    now: i64,
    told: Vec<Told>,
    refusals: Vec<String>,
}

fn sites(routing: &str) -> (Vec<Site>, Vec<Memory>) {
    ((0..SITES).map(|_| Site::new(plan(routing, RULES))).collect(), vec![Memory::default(); SITES])
}

impl<'d> Net<'d> {
    fn new(sites: &'d [Site], memories: &[Memory], now: i64) -> Self {
        let link = |(home, site): (usize, &'d Site)| {
            let shared = site.plan.settings().shared().unwrap().clone();
            Sharing::new(
                site.desk(),
                &site.plan,
                shared,
                memories[home].clone().next_run(home as u64),
                now,
            )
            .unwrap()
        };
        Self {
            links: sites.iter().enumerate().map(link).collect(),
            pending: sites.iter().map(|_| Pending::default()).collect(),
            rounds: sites.iter().map(|_| None).collect(),
            is_up: [true; SITES],
            entries: Default::default(),
            read: Default::default(),
            claims: HashMap::new(),
            told: Vec::new(),
            refusals: Vec::new(),
            sites,
            now,
        }
    }

    fn ask(&mut self, site: usize, id: usize, account: &'static str, called: &str) {
        let request = Request { id: &id.to_string(), account, caller: "", called, dry_run: false };
        self.pending[site].asked.push(Asked::new(&request, self.now + 200, (id, account)));
    }

    fn event(&self, site: usize, id: usize, fields: &[(&str, &str)]) {
        let (site, id, mut event) = (&self.sites[site], id.to_string(), Event::default());
        for (name, value) in [("id", &*id)].iter().chain(fields) {
            event.set(name, value, site.plan.reader(), site.plan.times()).unwrap();
        }
        site.desk().event(&site.plan, self.now, &event, &mut Scratch::default()).unwrap();
    }

    fn reserve<R>(&mut self, site: u64, round: &Round<R>) -> Vec<Vec<Denial>> {
        let (seen, mut all) = (BTreeMap::from_iter(round.seen.clone()), Vec::new());
        for reservation in &round.reservations {
            let (claims, mut denials) =
                (self.claims.entry(reservation.account.clone()).or_default(), Vec::new());
            for (call, asked) in reservation.calls.iter().enumerate() {
                let sum = |counter, counts: &dyn Fn(u64, u64) -> bool| {
                    claims
                        .iter()
                        .filter(|it| it.2 == counter && counts(it.0, it.1))
                        .map(|it| it.3)
                        .sum::<i64>()
                };
                let before = denials.len();
                for (place, claim) in asked.iter().enumerate() {
                    let unseen = sum(claim.counter, &|by, ticket| {
                        by != site && Some(&ticket) > seen.get(&by)
                    });
                    if unseen
                        + sum(claim.counter, &|by, ticket| (by, ticket) == (site, round.ticket))
                        > claim.room
                    {
                        denials.push(Denial { place: [call, place], unseen });
                    }
                }
                claims.extend(
                    asked
                        .iter()
                        .filter(|_| denials.len() == before)
                        .map(|it| (site, round.ticket, it.counter, it.amount)),
                );
            }
            all.push(denials);
        }
        all
    }

    /// One site does the next thing of some kind.
    fn step(&mut self, site: usize, kind: u8) {
        let (plan, now, ids) =
            (&self.sites[site].plan, self.now, Vec::from_iter(self.links.iter().map(Sharing::id)));
        match (kind, self.is_up[site]) {
            (0, _) => match self.rounds[site].take() {
                Some(round) => {
                    let denials = self.is_up[site].then(|| self.reserve(ids[site], &round));
                    self.links[site].finish(plan, now, round, denials, &mut self.pending[site]);
                }
                None => {
                    self.rounds[site] = self.links[site].begin(plan, now, &mut self.pending[site])
                }
            },
            (1, true) => {
                self.links[site].reached(now, &ids);
                self.entries[site]
                    .extend(self.links[site].write(plan, now).unwrap().map(|(entry, _)| entry));
            }
            (_, true) => {
                let peer = (site + usize::from(kind) - 1) % SITES;
                for entry in &self.entries[peer][self.read[site][peer]..] {
                    self.links[site].read(plan, now, ids[peer], entry).unwrap();
                }
                self.read[site][peer] = self.entries[peer].len();
            }
            _ => self.links[site].lost(),
        }
        self.links[site].review(plan, now).unwrap();
        self.links[site].settle(plan, now, &mut self.pending[site]);
        for ((id, account), decided) in self.pending[site].answers.drain(..) {
            let decided = decided.unwrap();
            match decided.call().refusal() {
                Some(refusal) => self.refusals.push(refusal.rule.into()),
                None => self.told.push(Told { id, account, seconds: decided.call().max_seconds }),
            }
        }
    }

    fn quieten(&mut self) {
        for _ in 0..12 {
            self.now += 30;
            (0..4).for_each(|kind| (0..SITES).for_each(|site| self.step(site, kind)));
        }
    }

    /// The reserver comes back with nothing.
    fn wipe(&mut self) {
        (self.entries, self.read, self.claims) = Default::default();
        self.links.iter_mut().for_each(Sharing::lost);
    }

    fn assert_joined(&mut self) {
        for (link, site) in self.links.iter_mut().zip(self.sites) {
            assert_eq!(link.review(&site.plan, self.now).unwrap(), Standing::Joined);
        }
    }

    fn blocks(&self, site: usize) -> Vec<numdip_routing::Block> {
        self.sites[site].desk().counters(self.now).blocks(&self.sites[site].plan, self.now)
    }
}

#[test]
fn racing_sites_admit_exactly_the_limit() {
    let ((sites, memories), mut random) = (sites(""), fastrand::Rng::with_seed(1));
    let mut net = Net::new(&sites, &memories, START);
    for race in 0..30 {
        net.quieten();
        net.assert_joined();
        let calls = [10, 11, 40][race % 3];
        for call in 0..calls {
            net.ask(random.usize(..SITES), race * 100 + call, "a", "2025550143");
            (0..random.u8(..5)).for_each(|_| net.step(random.usize(..SITES), random.u8(..4)));
        }
        net.quieten();
        assert_eq!(
            (net.told.len(), std::mem::take(&mut net.refusals).len()),
            (10, calls - 10),
            "race {race}"
        );
        for Told { id, .. } in std::mem::take(&mut net.told) {
            net.event(random.usize(..SITES), id, &[("event", "end")]);
        }
    }
}

#[test]
fn sites_that_are_cut_off_keep_to_their_shares() {
    let (sites, memories) = sites("");
    let mut net = Net::new(&sites, &memories, START);
    net.quieten();
    net.ask(0, 0, "a", "2025550143");
    net.quieten();
    net.is_up = [false; SITES];
    for site in 0..SITES {
        net.step(site, 1);
        (1..9).for_each(|call| net.ask(site, site * 10 + call, "a", "2025550143"));
        net.quieten();
        assert_eq!(net.told.len(), 1 + 3 * (site + 1));
    }
    net.is_up = [true; SITES];
    net.wipe();
    net.quieten();
    net.assert_joined();
    for site in &sites {
        assert_eq!(site.totals(&["live=true"])["attempts"], 10);
        assert_eq!(site.desk().counters(net.now).alerts().count(), 0);
    }
}

#[test]
fn a_hold_and_its_lifting_reach_every_site() {
    let (sites, memories) = sites("");
    let mut net = Net::new(&sites, &memories, START);
    net.quieten();
    (0..4).for_each(|call| net.ask(call % 2, call, "b", "8765550143"));
    net.quieten();
    assert_eq!(
        (net.told.len(), &net.refusals[..], net.blocks(2).len()),
        (3, &["hot".into()][..], 1)
    );
    net.is_up[2] = false;
    sites[2].desk().block(&sites[2].plan, net.now, &net.blocks(2)[0].id, true).unwrap();
    net.quieten();
    net.is_up[2] = true;
    net.step(2, 1);
    net.wipe();
    net.quieten();
    assert!((0..SITES).all(|site| net.blocks(site).is_empty()));
}

#[test]
fn old_calls_that_come_late_do_not_fill_a_window() {
    let (sites, memories) = sites("");
    let mut net = Net::new(&sites, &memories, START);
    net.quieten();
    net.is_up[0] = false;
    for call in 0..5 {
        net.step(0, 1);
        net.ask(0, call, "b", "8765550143");
        net.quieten();
        net.event(0, call, &[("event", "end")]);
        net.now += 70_000;
    }
    net.ask(1, 10, "b", "8765550143");
    net.quieten();
    net.is_up[0] = true;
    net.quieten();
    (11..14).for_each(|call| net.ask(1, call, "b", "8765550143"));
    net.quieten();
    assert_eq!((net.told.len(), net.refusals.len()), (8, 1));
}

#[test]
fn one_call_may_have_a_whole_balance_and_a_new_site_learns_of_old_charges() {
    let (mut sites, memories) = sites("");
    sites[0].desk().credit(&sites[0].plan, START, "paid", "first", Money(9_000_000)).unwrap();
    sites[0].route("old", "paid", "", "2025550143").unwrap();
    sites[0].event("old end duration=200");
    for _ in 0..3 {
        sites[0].wait(3 * HOUR);
        sites[0].maintain().unwrap();
    }
    let mut net = Net::new(&sites, &memories, sites[0].now);
    net.quieten();
    assert!(
        sites.iter().all(|site| site.desk().balance(net.now, "paid").balance == Money(3_000_000))
    );
    (0..SITES).for_each(|site| net.ask(site, site, "paid", "2025550143"));
    net.quieten();
    assert_eq!(Vec::from_iter(net.told.iter().map(|it| it.seconds)), [100]);
}

#[test]
fn sites_agree_on_calls_that_share_an_id_and_on_a_top_up_with_two_amounts() {
    let (sites, memories) = sites("");
    let mut net = Net::new(&sites, &memories, START);
    for (site, amount) in sites.iter().zip([30_000_000, 20_000_000]) {
        site.desk().credit(&site.plan, START, "paid", "twice", Money(amount)).unwrap();
    }
    net.quieten();
    net.ask(0, 1, "b", "+33142000000");
    net.quieten();
    net.event(0, 1, &[("event", "end"), ("duration", "60")]);
    for (after, duration) in [(0, "100"), (200_000, "10")] {
        let [start, end] = [0, 100_000].map(|more| (START + after + more).to_string());
        let parties = [("account", "paid"), ("called", "2025550143")];
        net.event(0, 2, &[("event", "start"), ("time", &start), parties[0], parties[1]]);
        net.event(0, 2, &[("event", "end"), ("time", &end), ("duration", duration)]);
        net.quieten();
    }
    for site in &sites {
        assert_eq!(site.desk().balance(net.now, "paid").balance, Money(16_700_000));
        assert_eq!(site.totals(&["account=b"])["answered"], 1);
    }
}

#[test]
fn through_any_faults_no_balance_is_overspent_and_counts_end_exact() {
    for seed in 0..8 {
        let ((mut sites, mut memories), mut random) =
            (sites("max_duration = '60s'"), fastrand::Rng::with_seed(seed));
        let (mut now, mut credited, mut charged, mut ended, mut live) =
            (START, 0, 0, 0, Vec::<Told>::new());
        for run in 0..4 {
            let mut net = Net::new(&sites, &memories, now);
            (run == 0).then(|| net.quieten());
            for turn in 0..1500 {
                let (site, id) = (random.usize(..SITES), run * 10_000 + turn);
                net.now += random.i64(0..3);
                match random.u32(..200) {
                    0 => net.wipe(),
                    1..4 => net.is_up[site] = random.u8(..3) > 0,
                    4..6 => {
                        sites[site]
                            .desk()
                            .credit(
                                &sites[site].plan,
                                net.now,
                                "paid",
                                &id.to_string(),
                                Money(3_000_000),
                            )
                            .unwrap();
                        credited += 100;
                    }
                    6..30 => net.ask(
                        site,
                        id,
                        random.choice(["paid", "paid", "a"]).unwrap(),
                        "2025550143",
                    ),
                    30..45 if !live.is_empty() => {
                        let Told { id, account, seconds } =
                            live.swap_remove(random.usize(..live.len()));
                        let talk = random.choice([0, seconds / 2, seconds]).unwrap();
                        net.event(site, id, &[("event", "end"), ("duration", &talk.to_string())]);
                        (charged, ended) =
                            (charged + talk * u32::from(account == "paid"), ended + 1);
                    }
                    _ => net.step(site, random.u8(..4)),
                }
                live.append(&mut net.told);
                let promised: u32 =
                    live.iter().filter(|it| it.account == "paid").map(|it| it.seconds).sum();
                assert!(charged + promised <= credited, "seed {seed}, run {run}, turn {turn}");
            }
            // Every request is answered before its server stops.
            net.is_up = [run == 3; SITES];
            (0..3).for_each(|_| net.quieten());
            live.append(&mut net.told);
            (run == 3).then(|| net.assert_joined());
            (now, memories) = (net.now, net.links.iter().map(Sharing::memory).collect());
            for site in &mut sites {
                site.now = now;
                site.restart();
            }
        }
        assert!(ended > 50 && charged > credited / 4, "{ended} {charged} {credited}");
        for site in &sites {
            assert_eq!(site.totals(&[])["attempts"], ended + live.len(), "seed {seed}");
            assert_eq!(site.totals(&["live=true"])["attempts"], live.len());
            assert_eq!(
                site.desk().balance(now, "paid").balance,
                Money(i64::from(credited - charged) * 30_000)
            );
        }
    }
}
