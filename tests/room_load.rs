//! Many processes and one turn. `full_room_load` is the long form.

mod room_support;
mod support;

#[test]
fn an_unlocked_counter_stays_exact() {
    room_support::load::take_turns(32, false);
}

#[test]
fn kills_never_make_two_holders_or_lose_an_event() {
    room_support::load::take_turns(48, true);
}
