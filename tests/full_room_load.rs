//! Many processes and one turn. `room_load` is the short form.

mod room_support;
mod support;

#[test]
#[ignore = "make test-full"]
fn an_unlocked_counter_stays_exact() {
    room_support::load::take_turns(1000, false);
}

#[test]
#[ignore = "make test-full"]
fn kills_never_make_two_holders_or_lose_an_event() {
    room_support::load::take_turns(1000, true);
}
