//! `make test-full`: checks that need more than tmux, or more time.

mod completion;
mod faults;
mod room_instructions;
mod room_load;
mod unicode;
mod world;
