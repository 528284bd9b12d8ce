//! Load and scale, in short. `make stress` runs the same at full size.

use crate::support::stress::load::Load;
use crate::support::stress::scale;

#[test]
fn concurrent_senders_each_get_their_own_answer() {
    Load { senders: 12, exchanges: 60, panes: 3 }.run();
}

#[test]
fn asks_end_rightly_through_stalls_deaths_and_kills() {
    crate::support::stress::asks::run(6, 18);
}

#[test]
fn pooled_requests_end_on_workers_that_stall_and_die() {
    crate::support::stress::pool::run(3, 20);
}

#[test]
fn a_random_walk_types_nothing_twice_and_loses_no_ending() {
    crate::support::stress::walk::run(1, 60);
}

#[test]
fn cost_grows_no_faster_than_the_number_of_panes() {
    scale::crowd(3);
}

#[test]
fn cost_does_not_grow_with_the_history() {
    scale::history(1000);
}

#[test]
fn a_reply_wakes_only_its_own_waiter() {
    scale::waiters(8);
}
