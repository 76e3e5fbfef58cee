//! A daemon must understand the keepers that release 0.1.0 left running, and be understood by them.

use board::{LaunchId, RunId, Status};
use dispatcher::Report;
use drover_keeper::protocol::{Message, Order};
use drover_keeper::record::Record;

const LAUNCH: LaunchId = LaunchId { run: RunId(3), nth: 1, tag: 9 };
const ID: &str = r#"{"run":3,"nth":1,"tag":9}"#;
const EXIT: &str = r#"{"status":{"code":7},"at":"2026-01-01T00:00:00Z","timed_out":false,"cpu":"2s","peak_memory":4096,"stdout":"out","complaint":"no","output":"out\nno"}"#;

#[test]
fn record_of_an_earlier_keeper_is_read_whole() {
    let lines = [
        r#"{"keeper":{"version":1,"boot":"b","process":{"pid":40,"start":5},"inode":1}}"#.into(),
        format!(r#"{{"launching":{{"id":{ID},"mark":"DROVER_MARK=m","kill_grace":"10s"}}}}"#),
        r#"{"spawned":{"worker":{"pid":41,"start":6},"workspace":"/w"}}"#.into(),
        r#"{"exited":{"code":7}}"#.into(),
        format!(r#"{{"ended":{EXIT}}}"#),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines.join("\n") + "\n").unwrap();
    let record = Record::read(file.path());
    assert!(!record.damaged);
    assert_eq!((record.launch.unwrap().id, record.worker.unwrap().0.pid), (LAUNCH, 41));
    let exit = record.exit.unwrap();
    assert_eq!((exit.status, exit.stdout, exit.complaint), (Status::Code(7), "out".into(), "no".into()));
}

#[test]
fn messages_of_an_earlier_keeper_are_read() {
    let read = |line: String| serde_json::from_str::<Message>(&line).expect(&line);
    let report = |report: &str| read(format!(r#"{{"report":[{ID},{report}]}}"#));
    let hello = read(format!(r#"{{"hello":{{"holding":{ID}}}}}"#));
    assert!(matches!(hello, Message::Hello { holding: Some(LAUNCH) }));
    for line in [
        r#"{"started":{"pid":41,"workspace":"/w"}}"#,
        r#"{"output":{"ago":"1s"}}"#,
        r#""timed_out""#,
        r#""exited""#,
        r#"{"survivors":[42]}"#,
    ] {
        assert!(matches!(report(line), Message::Report(LAUNCH, _)));
    }
    let ended = report(&format!(r#"{{"ended":{EXIT}}}"#));
    assert!(matches!(ended, Message::Report(LAUNCH, report) if matches!(*report, Report::Ended(_))));
}

#[test]
fn orders_are_written_as_an_earlier_keeper_reads_them() {
    let clock = Order::Clock { launch: LAUNCH, turn: 2, counting: true };
    for (order, line) in [
        (Order::Stop(LAUNCH), format!(r#"{{"stop":{ID}}}"#)),
        (Order::Dismiss, r#""dismiss""#.into()),
        (clock, format!(r#"{{"clock":{{"launch":{ID},"turn":2,"counting":true}}}}"#)),
    ] {
        assert_eq!(serde_json::to_string(&order).unwrap(), line);
    }
}
