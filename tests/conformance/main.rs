//! What every `Store` must do. Each case runs on SQLite and on PostgreSQL, and random operations must get the
//! same answers from both.

mod cases;
mod differential;
mod heartbeats;
mod indexes;
mod outages;
mod round_trips;
mod rows;
mod schema;
#[path = "../benches/stand_in.rs"]
mod stand_in;
mod writers;

use std::time::Duration;

use board::store::Store;
use drover_tests::postgres::Server;
use stores::postgres::{Address, Postgres, Timeouts};
use stores::sqlite::{Role, Sqlite};

/// Opens another connection to one board.
type Connect<'a> = &'a (dyn Fn() -> Box<dyn Store> + Sync);

const MINUTE: Duration = Duration::from_secs(60);
const PATIENT: Timeouts = Timeouts { connect: MINUTE, reconnect: MINUTE, lock: MINUTE, idle: MINUTE };

fn open(url: &str, timeouts: Timeouts) -> board::Result<Postgres> {
    Postgres::open(Address::parse(url)?, timeouts)
}

fn write<T>(store: &dyn Store, change: impl FnOnce() -> board::Result<T>) -> T {
    store.begin_write(None).unwrap();
    let value = change().unwrap();
    store.commit().unwrap();
    value
}

fn read<T>(store: &dyn Store, look: impl FnOnce() -> board::Result<T>) -> T {
    store.begin_read().unwrap();
    let value = look().unwrap();
    store.rollback();
    value
}

fn on_sqlite(case: fn(Connect<'_>)) {
    let folder = tempfile::tempdir().unwrap();
    case(&|| Box::new(Sqlite::open(&folder.path().join("board.db"), Role::Client).unwrap()));
}

fn on_postgres(case: fn(Connect<'_>)) {
    let Some(server) = Server::start() else { return };
    let url = server.url();
    case(&|| Box::new(open(&url, PATIENT).unwrap()));
}

macro_rules! on_both {
    ($($module:ident::$case:ident,)*) => {
        mod sqlite {
            $(#[test] fn $case() { crate::on_sqlite(crate::$module::$case) })*
        }
        mod postgres {
            $(#[test] fn $case() { crate::on_postgres(crate::$module::$case) })*
        }
    };
}

on_both! {
    cases::any_text_comes_back_exactly_and_can_be_searched,
    cases::keys_of_any_length_keep_the_order_of_their_bytes,
    cases::queue_of_any_length_gives_highest_priority_then_oldest,
    cases::undone_part_leaves_the_rest_of_its_transaction,
    cases::deletion_takes_all_of_a_task_and_frees_no_id,
    cases::run_is_swapped_only_if_it_is_as_it_was,
    cases::rows_can_be_copied_in_any_order,
    cases::transaction_too_large_to_hold_is_still_whole_or_nothing,
    indexes::search_finds_the_same_through_the_text_index,
    indexes::statistics_are_the_same_from_stored_sums,
    writers::follower_sees_every_event_of_concurrent_writers,
    writers::reader_keeps_its_state_and_delays_no_writer,
    writers::writer_that_cannot_have_its_turn_is_told_that_the_board_is_busy,
}
