//! The tests that `make test` leaves out. Each is `#[ignore]`d, and the Makefile picks them by
//! module: `full::`, `agents::` or `stress::`.

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod crashes;
mod full;
mod stress;
