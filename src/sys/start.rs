//! The start of the process, without what a run of a millisecond or two cannot afford.
//!
//! Rust's own start-up reads `/proc/self/maps` and maps a second stack, only to word a stack
//! overflow better. Of the rest of its work, the two things that matter are done here.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

// Nothing here unwinds. With the unwinder linked in, the loader has one library less to map.
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// Makes a function from the command line to an exit status the entry point of a `no_main` crate.
#[macro_export]
macro_rules! entry_point {
    ($run:path) => {
        // SAFETY: under `no_main`, nothing else has this symbol.
        #[unsafe(no_mangle)]
        extern "C" fn main(
            count: std::ffi::c_int,
            words: *const *const std::ffi::c_char,
        ) -> std::ffi::c_int {
            // SAFETY: these are what the C runtime gave to `main`.
            $run(unsafe { $crate::sys::start::begin(count, words) }).into()
        }
    };
}

/// Readies the process, and gives its command line.
///
/// # Safety
///
/// `words` must point to `count` C strings.
pub unsafe fn begin(count: c_int, words: *const *const c_char) -> Vec<OsString> {
    fill_standard_streams();
    // A closed pipe or a limit on file size is then an error to report, and not a silent death.
    super::signals::handle(libc::SIGPIPE, libc::SIG_IGN);
    super::signals::handle(libc::SIGXFSZ, libc::SIG_IGN);
    let word = |index| {
        // SAFETY: the index is below `count`, as the caller promised.
        OsStr::from_bytes(unsafe { CStr::from_ptr(*words.add(index)) }.to_bytes()).to_owned()
    };
    (0..usize::try_from(count).unwrap_or(0)).map(word).collect()
}

/// If a standard stream is closed, the next file that we opened would take its place and be
/// printed into. What fills the gap cannot be written, so a closed stdout is still an error.
fn fill_standard_streams() {
    for fd in 0..3 {
        // SAFETY: `F_GETFD` only asks, and `open` takes a static string and gives the lowest gap.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) < 0 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY);
            }
        }
    }
}
