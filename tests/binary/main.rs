//! Tests of the real binary, with real processes and a real database. Each is named for the promise that it holds.

mod add;
mod daemon;
mod demo;
mod dispatch;
mod graph;
mod keepers;
mod logs;
mod onlooker;
mod operator;
mod processes;
mod profiles;
mod reading;
mod retries;
mod sqlite;
mod worker;
