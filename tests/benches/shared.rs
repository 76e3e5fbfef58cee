//! A board on PostgreSQL: how much it takes from how many hosts, near and at a distance.

use std::thread;
use std::time::{Duration, Instant};

use board::store::RunQuery;
use board::{Run, Span, TaskState};
use dispatcher::Disruption;
use drover_tests::Sandbox;
use drover_tests::postgres::Server;
use drover_tests::proxy::Proxy;
use drover_tests::web::Web;

use crate::figures::{interleave, quantile, row, seconds, table};
use crate::peers::{Peer, Queue};
use crate::stand_in::StandIn;

const SEATS: u32 = 8;

/// One way to a board.
#[derive(Clone, Copy)]
struct Route<'a> {
    name: &'static str,
    /// `None` for SQLite.
    server: Option<&'a Server>,
    proxy: Option<&'a Proxy>,
}

impl Route<'_> {
    /// The URL of a new board.
    fn board(&self) -> String {
        let url = self.server.expect("it leads to a server").database();
        self.proxy.map_or(url.clone(), |proxy| proxy.url_for(&url))
    }

    /// Does `work`, which returns how many things it did. Returns that, the seconds, and each thing's round trips.
    fn count(&self, work: impl FnOnce() -> usize) -> (f64, f64, String) {
        let (before, began) = (self.proxy.map(Proxy::round_trips), Instant::now());
        let things = work() as f64;
        let trips =
            self.proxy.zip(before).map(|(proxy, before)| (proxy.round_trips() - before) as f64 / things);
        (things, began.elapsed().as_secs_f64(), trips.map_or("–".into(), |trips| format!("{trips:.1}")))
    }
}

/// A home on a new board.
fn home(route: Route<'_>) -> Sandbox {
    let mut sandbox = Sandbox::with_own_board();
    sandbox.env.extend(route.server.map(|_| ("DROVER_BOARD".into(), route.board())));
    sandbox
}

/// Does `work` for all of `items` at once.
fn together<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no client fails")).collect()
    })
}

pub fn postgres() {
    let server = &Server::builder().durable().start().expect("PostgreSQL is installed");
    let proxy = Proxy::to(server);
    proxy.delay(Duration::from_millis(1));
    let routes = [
        Route { name: "loopback", server: Some(server), proxy: None },
        Route { name: "1 ms away", server: Some(server), proxy: Some(&proxy) },
    ];
    distance(routes);
    ceilings(routes);

    let subjects = [Route { name: "SQLite", server: None, proxy: None }, routes[0], routes[1]];
    real_tasks(subjects);
    real_heartbeats(subjects);
    large_files(routes[0]);
    live_runs(routes[0]);
}

fn distance(routes: [Route<'_>; 2]) {
    let [near, far] = routes.map(|route| {
        let mut host = StandIn::new(&route.board(), 1, SEATS, Span::hours(1));
        let looks: Vec<_> = (0..300).map(|_| seconds(|| host.board.read(|_| Ok(())).unwrap())).collect();
        quantile(&looks, 0.5) * 1e3
    });
    table(&["Median, in ms", routes[0].name, routes[1].name, "added by the proxy"]);
    row("a read of one round trip", [near, far, far - near].map(|ms| format!("{ms:.2}")));
}

/// With many hosts somebody always waits for the lock, so the time for each transaction is how long it is held.
fn ceilings(routes: [Route<'_>; 2]) {
    table(&[
        "Hosts, 8 seats each",
        "claims a second",
        "ms a tick",
        "round trips a tick",
        "heartbeats a second, singly",
        "a host's 8 together",
    ]);
    for (route, count) in routes.into_iter().flat_map(|route| [1, 4, 16].map(|count| (route, count))) {
        const TASKS: usize = 4800;
        let url = route.board();
        let mut hosts: Vec<_> = (1..=count).map(|id| StandIn::new(&url, id, SEATS, Span::hours(1))).collect();
        hosts.iter_mut().for_each(|host| drop(host.tick()));
        hosts[0].publish(TASKS);
        let work_off = |host: &mut StandIn| {
            let mut ticks = 1;
            while !host.tick().is_empty() {
                host.finish_runs();
                ticks += 1;
            }
            ticks
        };
        let (ticks, ticking, tick_trips) = route.count(|| together(&mut hosts, work_off).into_iter().sum());
        assert_eq!(hosts[0].board.read(|tx| tx.census()).unwrap().count(TaskState::Done), TASKS as u64);

        hosts[0].publish(count as usize * SEATS as usize);
        let runs: Vec<Vec<Run>> = hosts.iter_mut().map(StandIn::tick).collect();
        let [singly, in_batches] = [1, SEATS as usize].map(|batch| {
            let until = Instant::now() + Duration::from_secs(2);
            let beat = |(host, runs): (&mut StandIn, &Vec<Run>)| {
                let runs = Vec::from_iter(runs);
                let batches = runs.chunks(batch).cycle().take_while(|_| Instant::now() < until);
                batches.inspect(|runs| host.heartbeats(runs).unwrap()).map(<[_]>::len).sum::<usize>()
            };
            let (beats, seconds, _) =
                route.count(|| together(hosts.iter_mut().zip(&runs), beat).into_iter().sum());
            format!("{:.0}", beats / seconds)
        });
        row(
            &format!("{count}, {}", route.name),
            [
                format!("{:.0}", TASKS as f64 / ticking),
                format!("{:.2}", ticking * 1e3 / ticks),
                tick_trips,
                singly,
                in_batches,
            ],
        );
    }
}

fn live_runs(route: Route<'_>) {
    const RUNS: usize = 100_000;
    const HOSTS: usize = 16;
    const EVERY: Duration = Duration::from_secs(30);
    // So tight that a heartbeat some seconds late would cost its run, and watched for longer than that.
    const LEASE: Span = Span::seconds(45);
    const WATCHED: Duration = Duration::from_secs(50);
    table(&["100,000 live runs", "heartbeats a second", "late by p50 ms", "p99 ms", "worst ms", "expiries"]);
    let url = route.board();
    let connect = |nth: usize| StandIn::new(&url, nth as u64, (RUNS / HOSTS) as u32, LEASE);
    let [mut hosts, mut relays] = [0; 2].map(|_| Vec::from_iter((0..HOSTS).map(connect)));
    let fill = |host: &mut StandIn| {
        host.publish(RUNS / HOSTS);
        std::iter::repeat_with(|| host.tick()).take_while(|runs| !runs.is_empty()).flatten().collect()
    };
    let runs: Vec<Vec<Run>> = hosts.iter_mut().map(fill).collect();
    // Filling them all takes longer than a lease.
    hosts.iter_mut().for_each(|host| drop(host.tick_after(Some(Disruption::Stall))));
    let began = Instant::now();
    let tick = |(nth, host): (u32, &mut StandIn)| {
        for second in (0..WATCHED.as_secs()).take_while(|_| began.elapsed() < WATCHED) {
            sleep_until(began + Duration::from_secs(second) + Duration::from_secs(1) * nth / HOSTS as u32);
            host.tick();
        }
    };
    let beat = |(relay, runs): (&mut StandIn, &Vec<Run>)| {
        let (due, mut late) = (|nth: usize| EVERY * nth as u32 / runs.len() as u32, Vec::new());
        while began.elapsed() < WATCHED {
            sleep_until(began + due(late.len()));
            let waiting: Vec<_> =
                (late.len()..).take(64).take_while(|&nth| due(nth) <= began.elapsed()).collect();
            let _ = relay.heartbeats(&Vec::from_iter(waiting.iter().map(|nth| &runs[nth % runs.len()])));
            late.extend(waiting.into_iter().map(|nth| (began.elapsed() - due(nth)).as_secs_f64() * 1e3));
        }
        late
    };
    let late = thread::scope(|scope| {
        scope.spawn(|| together((0..).zip(&mut hosts), tick));
        together(relays.iter_mut().zip(&runs), beat).concat()
    });
    let rate = late.len() as f64 / began.elapsed().as_secs_f64();
    let open = hosts[0].board.read(|tx| tx.runs(&RunQuery::Open)).unwrap();
    let expiries = RUNS - open.iter().filter(|run| run.state.is_live() && run.attempt == 1).count();
    let quantiles = [0.5, 0.99, 1.0].map(|share| format!("{:.1}", quantile(&late, share)));
    row(route.name, [format!("{rate:.0}")].into_iter().chain(quantiles).chain([expiries.to_string()]));
}

fn large_files(route: Route<'_>) {
    table(&["100,000 tasks, on loopback", "`add --from`, in s", "then a search that finds nothing, in ms"]);
    for (name, key) in [("without keys", ""), ("with keys", r#","key":"kNTH""#)] {
        let sandbox = home(route);
        let line = |nth: usize| {
            format!("{{\"command\":[\"echo\",\"NTH\"]{key}}}\n").replace("NTH", &nth.to_string())
        };
        sandbox.write("tasks.jsonl", (0..100_000).map(line).collect::<String>());
        let adding = seconds(|| sandbox.ok(&["add", "--from", "tasks.jsonl"]));
        let web = Web::start(&sandbox);
        let search =
            || assert_eq!(web.call("GET /tasks?search=absent", &[], &serde_json::Value::Null).status, 200);
        let searches = Vec::from_iter((0..21).map(|_| seconds(search) * 1e3));
        row(name, [adding, quantile(&searches, 0.5)].map(|figure| format!("{figure:.1}")));
    }
}

fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}

fn real_tasks(subjects: [Route<'_>; 3]) {
    let rates = interleave(5, &subjects, |&route| Queue::start_in(home(route), Peer::Drover, 8).drain(1000));
    table(&["One daemon, 8 at once", "`/bin/true` tasks a second", "÷ SQLite"]);
    for (route, rate) in subjects.iter().zip(&rates) {
        row(route.name, [format!("{rate:.0}"), format!("{:.2}", rate / rates[0])]);
    }
}

fn real_heartbeats(subjects: [Route<'_>; 3]) {
    table(&["`drover heartbeat`", "median ms", "round trips", "a second, 8 at once"]);
    for route in subjects {
        let sandbox = home(route);
        sandbox.worker("beater", "echo $DROVER_TOKEN > \"$HOME/token\"; exec sleep 600", "");
        sandbox.add(&["beat", "--profile", "beater"]);
        sandbox.start();
        let token = sandbox.until_written("token");
        let beats = |_| {
            Vec::from_iter((0..25).map(|_| seconds(|| sandbox.ok(&["heartbeat", "--token", token.trim()]))))
        };
        let mut alone = Vec::new();
        let (_, _, trips) = route.count(|| {
            alone = beats(0);
            alone.len()
        });
        let rate = (8 * alone.len()) as f64 / seconds(|| together(0..8, beats));
        let cells = [format!("{:.1}", quantile(&alone, 0.5) * 1e3), trips, format!("{rate:.0}")];
        row(route.name, cells);
        sandbox.ok(&["stop", "--kill"]);
    }
}
