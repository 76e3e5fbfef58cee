//! Tests of the real binary, with real processes and a real database. Each is named for the promise that it holds.

mod demo;
