//! A board on PostgreSQL: how much it takes from how many hosts, near and at a distance.

use std::thread;
use std::time::{Duration, Instant};

use board::store::RunQuery;
use board::{Run, Span, TaskState};
use drover_tests::Sandbox;
use drover_tests::postgres::Server;
use drover_tests::proxy::Proxy;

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
    live_runs(routes);
    let subjects = [Route { name: "SQLite", server: None, proxy: None }, routes[0], routes[1]];
    real_tasks(subjects);
    real_heartbeats(subjects);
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
        "heartbeats a second",
        "ms a heartbeat",
        "round trips a heartbeat",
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
        let until = Instant::now() + Duration::from_secs(2);
        let beat = |(host, runs): (&mut StandIn, &Vec<Run>)| {
            let beats = runs.iter().cycle().take_while(|_| Instant::now() < until);
            beats.inspect(|run| host.heartbeat(run).unwrap()).count()
        };
        let (beats, beating, beat_trips) =
            route.count(|| together(hosts.iter_mut().zip(&runs), beat).into_iter().sum());
        row(
            &format!("{count}, {}", route.name),
            [
                format!("{:.0}", TASKS as f64 / ticking),
                format!("{:.2}", ticking * 1e3 / ticks),
                tick_trips,
                format!("{:.0}", beats / beating),
                format!("{:.2}", beating * 1e3 / beats),
                beat_trips,
            ],
        );
    }
}

fn live_runs(routes: [Route<'_>; 2]) {
    const RUNS: usize = 10_000;
    const HOSTS: usize = 16;
    const EVERY: Duration = Duration::from_secs(30);
    // So tight that a heartbeat a few seconds late would cost its run, and watched for longer than that.
    const LEASE: Span = Span::seconds(35);
    const WATCHED: Duration = Duration::from_secs(40);
    table(&[
        "10,000 live runs on 16 hosts, a heartbeat every 30 s, a 35 s lease",
        "heartbeats a second",
        "late by p50 ms",
        "p99 ms",
        "worst ms",
        "expiries",
    ]);
    for route in routes {
        let url = route.board();
        let connect = |nth: usize| StandIn::new(&url, (nth % HOSTS) as u64, (RUNS / HOSTS) as u32, LEASE);
        let (mut hosts, clients) = ((0..HOSTS).map(connect).collect::<Vec<_>>(), (0..HOSTS * 2).map(connect));
        let clients: Vec<_> = clients.collect();
        hosts.iter_mut().for_each(|host| drop(host.tick()));
        hosts[0].publish(RUNS);
        let mut runs = Vec::new();
        while runs.len() < RUNS {
            hosts.iter_mut().for_each(|host| runs.extend(host.tick()));
        }
        hosts.iter_mut().for_each(|host| drop(host.tick()));
        let began = Instant::now();
        let tick = |(nth, host): (u32, &mut StandIn)| {
            for second in (0..WATCHED.as_secs()).take_while(|_| began.elapsed() < WATCHED) {
                sleep_until(
                    began + Duration::from_secs(second) + Duration::from_secs(1) * nth / HOSTS as u32,
                );
                host.tick();
            }
        };
        let beat = |(first, mut client): (usize, StandIn)| {
            let turns = (first..).step_by(HOSTS * 2).map(|nth| (nth, EVERY * nth as u32 / RUNS as u32));
            let lateness =
                turns.take_while(|(_, due)| began.elapsed().max(*due) < WATCHED).filter_map(|(nth, due)| {
                    sleep_until(began + due);
                    client.heartbeat(&runs[nth % RUNS]).ok()?;
                    Some((began.elapsed() - due).as_secs_f64() * 1e3)
                });
            lateness.collect::<Vec<_>>()
        };
        let late = thread::scope(|scope| {
            scope.spawn(|| together((0..).zip(&mut hosts), tick));
            together(clients.into_iter().enumerate(), beat).concat()
        });
        let rate = late.len() as f64 / began.elapsed().as_secs_f64();
        let open = hosts[0].board.read(|tx| tx.runs(&RunQuery::Open)).unwrap();
        let expiries = RUNS - open.iter().filter(|run| run.state.is_live() && run.attempt == 1).count();
        let quantiles = [0.5, 0.99, 1.0].map(|share| format!("{:.1}", quantile(&late, share)));
        row(route.name, [format!("{rate:.0}")].into_iter().chain(quantiles).chain([expiries.to_string()]));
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
    table(&[
        "`drover heartbeat`, a process and a connection each",
        "median ms",
        "round trips",
        "a second, 8 at once",
    ]);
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
