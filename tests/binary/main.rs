//! Tests of the real binary, with real processes and a real database. Each is named for the promise that it holds.

mod add;
mod agents;
mod crew;
mod chaos;
mod daemon;
mod demo;
mod dispatch;
mod effects;
mod graph;
mod keepers;
mod locks;
mod logs;
mod messages;
mod onlooker;
mod operator;
mod owners;
mod processes;
mod profiles;
mod questions;
mod reading;
mod results;
mod retries;
mod sqlite;
mod worker;
mod examples;
