//! Pair sessions, on tmux and on the stand-in for cmux.

/// Runs each of these functions as a test on both multiplexers.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::pair::desk::{Desk, Mux};
            use crate::support::World;

            #[test]
            fn tmux() {
                super::$test(&Desk::new(&World::new(), Mux::Tmux));
            }

            #[test]
            fn cmux() {
                super::$test(&Desk::new(&World::new(), Mux::Cmux));
            }
        }
    )*};
}

mod cmux;
mod desk;
mod formats;
mod pitfalls;
mod session;
mod tmux;
