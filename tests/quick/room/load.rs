//! Many processes and one turn. `full::room_load` is the long form.

use crate::support;

#[test]
fn an_unlocked_counter_stays_exact() {
    support::rooms::load::take_turns(32, false);
}

#[test]
fn kills_never_make_two_holders_or_lose_an_event() {
    support::rooms::load::take_turns(48, true);
}
