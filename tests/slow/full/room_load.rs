//! Many processes and one turn. `room::load` among the quick tests is the short form.

use crate::support;

#[test]
#[ignore = "make test-full"]
fn an_unlocked_counter_stays_exact() {
    support::rooms::load::take_turns(1000, false);
}

#[test]
#[ignore = "make test-full"]
fn kills_never_make_two_holders_or_lose_an_event() {
    support::rooms::load::take_turns(1000, true);
}
