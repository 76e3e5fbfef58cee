//! What each page of the dashboard asks for, on a small board and on large ones.

use drover_tests::web::Web;
use serde_json::Value;

use crate::figures::{from_proc, interleave, row, seconds, table};
use crate::scale::fleet;

/// `ID` stands for the newest task.
const PAGES: [(&str, &[&str]); 8] = [
    ("Overview", &["/status", "/why", "/inbox", "/profiles", "/runs?since=24h&limit=150"]),
    (
        "Board",
        &[
            "/status",
            "/tasks?limit=25&state=waiting",
            "/tasks?limit=25&state=ready",
            "/tasks?limit=25&state=running",
            "/tasks?limit=25&state=blocked",
            "/tasks?limit=25&state=review",
            "/tasks?limit=25&state=done",
        ],
    ),
    (
        "Fleet",
        &[
            "/status",
            "/profiles",
            "/agents",
            "/locks",
            "/schedules",
            "/spending",
            "/events/recent?kind=network_denied&since=7d",
            "/runs?since=24h&limit=500",
        ],
    ),
    ("Task", &["/tasks/ID", "/tasks/ID/why", "/tasks/ID/graph", "/tasks/ID/brief", "/runs/1/screen"]),
    ("A worker's log", &["/workers/shell/log?tail=200"]),
    ("A search that finds nothing", &["/tasks?limit=25&search=absent"]),
    ("A search that finds every task", &["/tasks?limit=25&search=true"]),
    ("Statistics of every run", &["/stats"]),
];

pub fn pages() {
    let boards = [(90, 10), (99_990, 10), (90, 99_910), (999_990, 10)].map(|(finished, ready)| {
        let queue = fleet(finished, ready);
        (Web::start(&queue.sandbox), (finished + ready).to_string(), queue)
    });
    table(&[
        "A page's requests in turn, median in ms",
        "100 tasks",
        "100,000, nearly all done",
        "100,000, nearly all ready",
        "1,000,000, nearly all done",
    ]);
    let print = |name: &str, medians: Vec<f64>| {
        row(name, medians.iter().map(|median| format!("{:.2}", median * 1e3)))
    };
    for (name, requests) in PAGES {
        let load = |(web, newest, _): &(Web, String, _)| {
            let fetch = |path: &&str| {
                let reply = web.call(&format!("GET {}", path.replace("ID", newest)), &[], &Value::Null);
                assert_eq!(reply.status, 200, "{path}");
                reply.bytes();
            };
            seconds(|| requests.iter().for_each(fetch))
        };
        print(name, interleave(21, &boards, load));
    }
    let scrape = |(web, ..): &(Web, String, _)| {
        seconds(|| assert!(web.send("GET /metrics", &[&web.bearer()], b"").text().contains("drover_tasks")))
    };
    print("`/metrics`, the first time", interleave(1, &boards, scrape));
    print("`/metrics`, later", interleave(21, &boards, scrape));
    let peak =
        |(web, ..): &(Web, String, _)| from_proc(&format!("{}/status", web.process.id()), "VmHWM:") / 1024.0;
    row("The server's peak memory, in MiB", boards.iter().map(|board| format!("{:.1}", peak(board))));
}
