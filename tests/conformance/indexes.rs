//! What is kept only to save reading must give the answers that reading everything gives.

use board::rules::tallies;
use board::store::{Deletion, Store, TaskFilter, TaskQuery};
use board::view::stats::{self, Period, Query};
use board::{Board, Fleet, Name, Run, RunState, Search, Seat, Span, Task, TaskId, TaskState, Time};

use crate::rows::{run, task};
use crate::stand_in::Plain;
use crate::{Connect, read, write};

const WORDS: [&str; 13] = [
    "parser",
    "PARSE",
    "Été",
    "日本語の文",
    "a\"b\"c",
    "50%_off",
    "x\0yz",
    "NEAR",
    "tab\tbed",
    "ab",
    "c:\\dir",
    "*or*",
    "ALİCE",
];

fn words(rng: &mut fastrand::Rng, most: usize) -> String {
    Vec::from_iter((0..rng.usize(1..=most)).map(|_| rng.choice(WORDS).unwrap())).join(" ")
}

fn put_random_task(store: &dyn Store, rng: &mut fastrand::Rng, id: u64) -> (Task, String) {
    let (mut task, body) = (task(id), words(rng, 2));
    task.state = rng
        .choice([TaskState::Done, TaskState::Done, TaskState::Ready, TaskState::Ready, TaskState::Blocked])
        .unwrap();
    task.spec.title = format!("{} n{id}n", words(rng, 1));
    task.spec.command = rng.bool().then(|| vec![words(rng, 1), format!("run{id}.sh")]);
    store.put_spec(&task, &body).and_then(|()| store.put_task(&task)).unwrap();
    (task, body)
}

pub fn search_finds_the_same_through_the_text_index(connect: Connect<'_>) {
    let (store, mut rng) = (&*connect(), fastrand::Rng::with_seed(1));
    let mut tasks: Vec<_> =
        write(store, || Ok((1..=900).map(|id| put_random_task(store, &mut rng, id)).collect()));
    write(store, || {
        (1..=900).step_by(7).for_each(|id| tasks[id - 1] = put_random_task(store, &mut rng, id as u64));
        (1..=900).step_by(50).try_for_each(|id| store.delete(Deletion::Task(TaskId(id))))
    });
    tasks.retain(|(task, _)| task.id.0 % 50 != 1);
    // After a gap in the ids, and out of order.
    write(store, || {
        [5000, 5000, 3000].into_iter().try_for_each(|id| {
            tasks.retain(|(task, _)| task.id.0 != id);
            tasks.push(put_random_task(store, &mut rng, id));
            Ok(())
        })
    });
    let mut searches: Vec<String> = (0..40).map(|_| words(&mut rng, 3)).collect();
    searches.extend(tasks.iter().rev().take(2).map(|(task, body)| format!("{} {body}", task.spec.title)));
    searches.extend(
        ["n8n", "N899n", "n51n", "run22.sh", "arse", "本語の", "#3", "#900", "absent", "%"].map(Into::into),
    );
    let mut found_in_all = 0;
    for (typed, is_narrowed) in searches.iter().flat_map(|typed| [(typed, false), (typed, true)]) {
        let search = Search::new(typed);
        let states =
            Vec::from_iter(rng.choice([TaskState::Ready, TaskState::Blocked]).filter(|_| is_narrowed));
        let before = (is_narrowed && rng.bool()).then(|| TaskId(rng.u64(400..1000)));
        let filter =
            TaskFilter { search: Some(search.clone()), states, before, limit: 1000, ..TaskFilter::default() };
        let given: Vec<_> =
            read(store, || store.tasks(&TaskQuery::Newest(&filter))).iter().map(|task| task.id).collect();
        let expected = tasks.iter().filter(|(task, body)| {
            let passes = filter.states.iter().all(|&state| state == task.state)
                && before.is_none_or(|id| task.id < id);
            passes && search.finds(task, body)
        });
        for (task, _) in expected {
            assert!(given.contains(&task.id), "{typed:?} does not find task {}", task.id);
            found_in_all += 1;
        }
        assert!(
            given.is_sorted_by(|a, b| a > b) && given.iter().all(|id| id.0 % 50 != 1),
            "{typed:?}: {given:?}"
        );
    }
    assert!(found_in_all > 1000, "{found_in_all}");
}

fn random_run(rng: &mut fastrand::Rng, id: u64, first: Time) -> Run {
    let mut run = run(id, id, None);
    run.actor = rng.choice(["a", "b"]).unwrap().parse::<Name>().unwrap();
    run.started_at = first + Span::minutes(id as i64);
    (run.waited, run.imported) = (Some(Span::from_millis(rng.i64(0..3000))), rng.u8(..30) == 0);
    run.usage.spent.tokens = rng.u64(..100);
    run.usage.cpu = rng.bool().then(|| Span::from_millis(rng.i64(0..50)));
    if rng.u8(..100) > 0 {
        run.state = rng.choice([RunState::Submitted, RunState::Failed]).unwrap();
        (run.seat, run.ended_at) = (Seat::Free, Some(run.started_at + Span::seconds(1)));
    }
    run
}

pub fn statistics_are_the_same_from_stored_sums(connect: Connect<'_>) {
    let (mut board, mut rng) =
        (Board::new(connect(), Box::new(Plain), Fleet::default()), fastrand::Rng::with_seed(1));
    let first = Time::now() - Span::hours(48);
    let mut runs: Vec<_> = (1..600).chain(790..1200).map(|id| random_run(&mut rng, id, first)).collect();
    board.write(|tx| runs.iter().try_for_each(|run| tx.store.put_run(run))).unwrap();
    let mut writes = 0;
    while let Some(new) = board.read(tallies::sum_up).unwrap() {
        board.write(|tx| tallies::store(tx, &new)).unwrap();
        writes += 1;
    }
    assert!(writes >= 2, "blocks of two sizes are made");
    // A run that was open when its block was made goes on changing.
    for run in runs.iter_mut().filter(|run| run.is_open()).step_by(2) {
        (run.state, run.seat, run.ended_at) = (RunState::Expired, Seat::Free, Some(run.started_at));
        board.write(|tx| tx.store.put_run(run)).unwrap();
    }
    for minutes in [0, 63, 64, 65, 511, 700, 1024, 1199, 1200] {
        let since = first + Span::minutes(minutes);
        let mut expected = board::Tally::default();
        runs.iter().filter(|run| !run.imported && run.started_at >= since).for_each(|run| expected.add(run));
        for by in [None, Some(Period::Hour), Some(Period::Day)] {
            let stats = board.read(|tx| stats::collect(tx, &Query { since, profile: None, by })).unwrap();
            assert_eq!(serde_json::json!(stats.total), serde_json::json!(expected), "{minutes} {by:?}");
            let fits_an_hour = |row: &stats::Row| by != Some(Period::Hour) || row.tally.runs <= 60;
            assert!(stats.rows.iter().all(fits_an_hour));
        }
    }
}
