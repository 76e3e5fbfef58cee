//! The dispatcher's promises, one at a time, on a board in memory with a clock that the test moves.

mod capacity;
mod fixture;
mod standstill;
mod tick;
mod why;
