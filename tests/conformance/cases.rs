//! What one connection may rely on.

use board::store::{
    Deletion, EventQuery, RecordQuery, RunQuery, Shelf, Store, Stored, TaskFilter, TaskQuery,
};
use board::{Event, HostId, Result, RunId, Task, TaskId, TaskState};

use crate::rows::{event, noise, record, run, task};
use crate::{Connect, read, write};

pub fn add(store: &dyn Store, task: &Task) -> Result<()> {
    store.put_spec(task, "")?;
    store.put_task(task)
}

pub fn all_events(store: &dyn Store) -> Result<Vec<Event>> {
    store.events(&EventQuery { after: 0, task: None, limit: usize::MAX })
}

fn ids(tasks: Vec<Task>) -> Vec<u64> {
    tasks.iter().map(|task| task.id.0).collect()
}

pub fn any_text_comes_back_exactly_and_can_be_searched(connect: Connect<'_>) {
    let store = &*connect();
    let texts = ["a\0b", "a\x01\x02\x02b", "Été 100%_\\", "été\n'; --", "a\\u0000b"];
    let tasks = (1..).zip(texts).map(|(id, text)| {
        let mut task = task(id);
        (task.spec.title, task.spec.labels) = (format!("T{text}"), vec![text.into(), "all".into()]);
        (task, format!("{text}Z"))
    });
    write(store, || {
        tasks
            .clone()
            .try_for_each(|(task, body)| store.put_spec(&task, &body).and_then(|()| store.put_task(&task)))
    });
    for (task, body) in tasks {
        assert_eq!(read(store, || store.body(task.id)), body);
        assert_eq!(read(store, || store.tasks(&TaskQuery::Id(task.id))), [task]);
    }
    let find = |search: Option<&str>, labels: &[&str]| {
        let (search, labels) =
            (search.map(board::Search::new), labels.iter().map(|&label| label.into()).collect());
        let filter = TaskFilter { search, labels, limit: 10, ..TaskFilter::default() };
        ids(read(store, || store.tasks(&TaskQuery::Newest(&filter))))
    };
    assert_eq!(find(Some("\0Bz"), &[]), [5, 2, 1], "a store looks for the ASCII parts alone");
    assert_eq!(find(Some("100 ÉTé"), &[]), [3]);
    assert_eq!(find(Some("#2"), &[]), [2]);
    assert_eq!(find(Some("%"), &[]), [3]);
    assert_eq!(find(Some("';"), &[]), [4]);
    assert_eq!(find(None, &["all", "a\0b"]), [1]);
    assert_eq!(find(None, &[texts[3]]), [4]);
    assert_eq!(find(None, &["été"]), [0; 0]);
}

pub fn keys_of_any_length_keep_the_order_of_their_bytes(connect: Connect<'_>) {
    let store = &*connect();
    let mut keys: Vec<String> = ["", "\0", "B", "a", "a\0b", "a b", "é"].map(Into::into).into();
    for length in [511, 512, 513, 40_000] {
        keys.extend(["", "\0", "é", "b", "a", "c"].map(|end| noise(length) + end));
    }
    keys.sort();
    keys.dedup();
    let group = noise(40_000) + "\0";
    let stored = |nth: usize| Stored { group: nth.is_multiple_of(2).then(|| group.clone()), ..record(nth) };
    write(store, || {
        (0..keys.len())
            .rev()
            .try_for_each(|nth| store.put_record(Shelf::Lock, &keys[nth], Some(&stored(nth))))
    });
    let docs = |query| read(store, || store.documents(Shelf::Lock, query));
    let all: Vec<String> = (0..keys.len()).map(|nth| nth.to_string()).collect();
    assert_eq!(docs(RecordQuery::All), all);
    assert_eq!(docs(RecordQuery::Group(&group)), Vec::from_iter(all.iter().step_by(2).cloned()));
    for (nth, key) in keys.iter().enumerate() {
        assert_eq!(docs(RecordQuery::Key(key)), all[nth..=nth]);
        assert_eq!(docs(RecordQuery::Page { after: key, limit: 2 }), all[nth + 1..all.len().min(nth + 3)]);
        let previous = nth.checked_sub(1).map(|nth| keys[nth].as_str());
        assert!(
            read(store, || store.stored(Shelf::Lock, previous, 1)) == [(key.clone(), stored(nth))],
            "{nth}"
        );
    }
    write(store, || keys[1..].iter().try_for_each(|key| store.put_record(Shelf::Lock, key, None)));
    assert_eq!(docs(RecordQuery::All), ["0"]);
}

pub fn queue_of_any_length_gives_highest_priority_then_oldest(connect: Connect<'_>) {
    let store = &*connect();
    let queued = |id: u64| {
        let mut task = task(id);
        (task.spec.needs, task.spec.priority) =
            (vec![noise(30_000), (id % 2).to_string()], (id % 3) as i32 - 1);
        task
    };
    write(store, || (1..=60).try_for_each(|id| add(store, &queued(id))));
    let odd = queued(1).queue().unwrap();
    let mut taken = Vec::new();
    write(store, || {
        assert_eq!(store.census()?.queues[&odd], 30);
        while let Some(mut head) = store.tasks(&TaskQuery::Head(&odd))?.pop() {
            taken.push(head.id.0);
            (head.unmet, head.state) = (1, TaskState::Waiting);
            store.put_task(&head)?;
        }
        Ok(())
    });
    assert_eq!(taken, Vec::from_iter([5, 1, 3].into_iter().flat_map(|first| (first..=60).step_by(6))));
    let census = read(store, || store.census());
    assert_eq!((census.queues.len(), census.count(TaskState::Waiting)), (1, 30));
}

pub fn undone_part_leaves_the_rest_of_its_transaction(connect: Connect<'_>) {
    let store = &*connect();
    let publish = |note| {
        let id = store.next_task_id()?.0;
        add(store, &task(id))?;
        store.put_record(Shelf::Fleet, note, Some(&record(id)))?;
        store.append(&event(Some(id), note))
    };
    write(store, || {
        publish("before")?;
        for (note, keep, looked) in [("undone", false, false), ("kept", true, false), ("seen", false, true)] {
            store.begin_savepoint()?;
            publish(note)?;
            if looked {
                assert_eq!(store.ids_in(TaskState::Ready)?.len(), 3);
            }
            store.end_savepoint(keep)?;
        }
        publish("after")
    });
    let told =
        (1..).zip(["before", "kept", "after"]).map(|(seq, note)| Event { seq, ..event(Some(seq), note) });
    assert_eq!(read(store, || all_events(store)), Vec::from_iter(told));
    assert_eq!(read(store, || store.documents(Shelf::Fleet, RecordQuery::All)), ["3", "1", "2"]);
    assert_eq!(read(store, || store.census()).count(TaskState::Ready), 3);
}

pub fn deletion_takes_all_of_a_task_and_frees_no_id(connect: Connect<'_>) {
    let store = &*connect();
    write(store, || {
        for id in 1..=3 {
            add(store, &task(id))?;
            store.put_run(&run(id + 8, id, None))?;
            store.append(&event(Some(id), ""))?;
        }
        store.link(TaskId(3), TaskId(1))?;
        store.link(TaskId(1), TaskId(2))?;
        store.append(&event(None, "the newest"))
    });
    write(store, || [3, 2].into_iter().try_for_each(|id| store.delete(Deletion::Task(TaskId(id)))));
    write(store, || store.delete(Deletion::Event(1)));
    read(store, || {
        assert_eq!((store.next_task_id()?, store.next_run_id()?), (TaskId(4), RunId(12)));
        assert_eq!(ids(store.tasks(&TaskQuery::Page { after: TaskId(0), limit: 9 })?), [1]);
        assert_eq!((store.prerequisites(TaskId(1))?, store.dependents(TaskId(1))?), (vec![], vec![]));
        assert_eq!(store.runs(&RunQuery::Open)?, [run(9, 1, None)]);
        assert_eq!((store.seats(None)?.total(), store.census()?.count(TaskState::Ready)), (1, 1));
        assert_eq!(all_events(store)?, [Event { seq: 4, ..event(None, "the newest") }]);
        Ok(())
    });
}

pub fn rows_can_be_copied_in_any_order(connect: Connect<'_>) {
    let (store, host) = (&*connect(), Some(HostId(u64::MAX)));
    write(store, || {
        store.link(TaskId(7), TaskId(3))?;
        for id in [7, 3, 5] {
            add(store, &task(id))?;
            store.put_run(&run(id, id, host))?;
        }
        [40, 0, 90, 50].into_iter().try_for_each(|seq| store.append(&Event { seq, ..event(None, "") }))?;
        store.put_record(Shelf::Counter, "task", Some(&record(20)))?;
        store.put_record(Shelf::Counter, "run", Some(&record(2)))
    });
    // Rows that are there already are counted once, though they are written without being read.
    write(store, || store.put_task(&task(3)).and_then(|()| store.put_run(&run(3, 3, host))));
    read(store, || {
        assert_eq!((store.next_task_id()?, store.next_run_id()?), (TaskId(21), RunId(8)));
        assert_eq!(Vec::from_iter(all_events(store)?.iter().map(|event| event.seq)), [40, 41, 90, 91]);
        assert_eq!(store.dependents(TaskId(3))?, [(TaskId(7), TaskState::Ready)]);
        assert_eq!((store.seats(host)?.on(host), store.census()?.count(TaskState::Ready)), (3, 3));
        Ok(())
    });
}

pub fn transaction_too_large_to_hold_is_still_whole_or_nothing(connect: Connect<'_>) {
    const TASKS: u64 = 400;
    let (store, padding) = (&*connect(), "x".repeat(100_000));
    let change = || {
        for id in 1..=TASKS {
            let mut task = task(id);
            task.spec.verify = Some(padding.clone());
            add(store, &task)?;
        }
        assert_eq!(store.census()?.count(TaskState::Ready), TASKS);
        for mut task in (1..=TASKS).step_by(2).map(task) {
            task.archived = true;
            store.put_task(&task)?;
        }
        assert_eq!(store.census()?.count(TaskState::Ready), TASKS / 2);
        Ok(())
    };
    store.begin_write(None).and_then(|()| change()).unwrap();
    store.rollback();
    assert_eq!(read(store, || store.next_task_id()), TaskId(1));
    write(store, change);
    assert_eq!(read(store, || store.census()).count(TaskState::Ready), TASKS / 2);
}

pub fn run_is_swapped_only_if_it_is_as_it_was(connect: Connect<'_>) {
    let (store, host) = (&*connect(), Some(HostId(7)));
    let [was, mut first, mut late] = [0; 3].map(|_| run(1, 1, host));
    (first.lease_expires_at, late.lease_expires_at) = (board::Time(5000), board::Time(9000));
    write(store, || store.put_run(&was).and_then(|()| store.append(&event(None, "claimed"))));
    assert_eq!(store.swap_run(&was, &late, None), Ok(true));
    assert_eq!(store.swap_run(&late, &first, Some(&event(Some(1), "first"))), Ok(true));
    assert_eq!(store.swap_run(&was, &late, Some(&event(Some(1), "late"))), Ok(false));
    write(store, || store.append(&event(None, "after")));
    assert_eq!(read(store, || store.runs(&RunQuery::Id(RunId(1)))), [first]);
    let seats = read(store, || store.seats(host));
    assert_eq!((seats.total(), seats.next_due), (1, Some(board::Time(5000))));
    let told = [(None, "claimed"), (Some(1), "first"), (None, "after")];
    let told: Vec<_> =
        (1..).zip(told).map(|(seq, (task, note))| Event { seq, ..event(task, note) }).collect();
    assert_eq!(read(store, || all_events(store)), told);
}
