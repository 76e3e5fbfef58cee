//! Approving results, and sending them back.

mod by_a_person;
mod by_a_profile;
mod plans;
