//! What connections may rely on among others.

use std::time::Duration;

use board::store::{EventQuery, RecordQuery, Shelf};
use board::{Code, TaskId, TaskState};

use crate::cases::{add, all_events};
use crate::rows::{event, record, task};
use crate::{Connect, read, write};

pub fn follower_sees_every_event_of_concurrent_writers(connect: Connect<'_>) {
    const WRITERS: u64 = 6;
    const TURNS: u64 = 50;
    let writer = || {
        let store = &*connect();
        let publish = || {
            let id = store.next_task_id()?.0;
            add(store, &task(id))?;
            store.append(&event(Some(id), ""))?;
            // This sends what has been written, well ahead of the commit.
            store.ids_in(TaskState::Review)
        };
        for _ in 0..TURNS {
            store.begin_write(None).and_then(|()| publish()).unwrap();
            store.rollback();
            write(store, publish);
        }
    };
    let (store, mut seen) = (&*connect(), Vec::new());
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..WRITERS).map(|_| scope.spawn(writer)).collect();
        loop {
            let finished = writers.iter().all(|writer| writer.is_finished());
            let after = seen.last().map_or(0, |&(seq, _)| seq);
            let events = read(store, || store.events(&EventQuery { after, task: None, limit: usize::MAX }));
            seen.extend(events.iter().map(|event| (event.seq, event.task)));
            if finished {
                break;
            }
        }
    });
    assert_eq!(seen, Vec::from_iter((1..=WRITERS * TURNS).map(|nth| (nth, Some(TaskId(nth))))));
    assert_eq!(read(store, || store.census()).count(TaskState::Ready), WRITERS * TURNS);
}

pub fn reader_keeps_its_state_and_delays_no_writer(connect: Connect<'_>) {
    let (reader, writer) = (&*connect(), &*connect());
    let note = |doc| writer.put_record(Shelf::Comment, "key", Some(&record(doc)));
    write(writer, || note(1));
    reader.begin_read().unwrap();
    write(writer, || note(2).and_then(|()| writer.append(&event(None, ""))));
    assert_eq!(reader.documents(Shelf::Comment, RecordQuery::Key("key")).unwrap(), ["1"]);
    assert_eq!(all_events(reader).unwrap(), []);
    reader.rollback();
    writer.begin_write(None).and_then(|()| note(3)).unwrap();
    assert_eq!(read(reader, || reader.documents(Shelf::Comment, RecordQuery::Key("key"))), ["2"]);
}

pub fn writer_that_cannot_have_its_turn_is_told_that_the_board_is_busy(connect: Connect<'_>) {
    let (first, second) = (&*connect(), &*connect());
    first.begin_write(None).unwrap();
    for timeout in [0, 50].map(Duration::from_millis) {
        assert_eq!(second.begin_write(Some(timeout)).unwrap_err().code, Code::BoardBusy);
        assert!(!second.was_disconnected());
    }
    // Though it wrote nothing, its commit ends its turn.
    first.commit().unwrap();
    write(second, || second.append(&event(None, "")));
    assert_eq!(read(first, || first.last_seq()), 1);
}
