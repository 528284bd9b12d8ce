//! Marks a stretch of code that others queue behind. In a debug build, starting a program there or
//! waiting on a descriptor fails an assertion.

use std::cell::Cell;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// The stretch lasts until this is dropped.
pub(crate) struct NoWait(());

impl NoWait {
    pub(crate) fn begin() -> NoWait {
        DEPTH.set(DEPTH.get() + 1);
        NoWait(())
    }
}

impl Drop for NoWait {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

#[track_caller]
pub(super) fn assert_outside() {
    debug_assert!(DEPTH.get() == 0, "a program was run or waited for inside a store transaction");
}
