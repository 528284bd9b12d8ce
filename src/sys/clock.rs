//! Two clocks: a monotonic one for every wait, and the wall clock for what is stored.

use std::time::{Duration, Instant, SystemTime};

/// Milliseconds since the Unix epoch.
pub type EpochMs = i64;

pub fn now_ms() -> EpochMs {
    epoch_ms(SystemTime::now())
}

/// Milliseconds on a clock that never jumps, and that goes on while the machine sleeps.
pub fn uptime_ms() -> i64 {
    #[cfg(target_os = "linux")]
    let clock = libc::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    let clock = libc::CLOCK_MONOTONIC;
    // SAFETY: a timespec is plain integers, and the call writes only to the one that it is given.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    millis(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

pub fn epoch_ms(time: SystemTime) -> EpochMs {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis)
}

pub fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

/// How far local time is ahead of UTC at that moment, in milliseconds.
pub fn local_offset_ms(at: EpochMs) -> i64 {
    let seconds = (at / 1000) as _;
    // SAFETY: `tm` is plain data, for which zeroes are valid, and both pointers outlive the call.
    let offset: libc::c_long = unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        libc::localtime_r(&seconds, &mut local);
        local.tm_gmtoff
    };
    offset as i64 * 1000
}

/// When a wait ends. A jump of the wall clock does not move it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deadline {
    At(Instant),
    Never,
}

impl Deadline {
    pub fn after(duration: Duration) -> Deadline {
        Instant::now().checked_add(duration).map_or(Deadline::Never, Deadline::At)
    }

    pub fn after_ms(milliseconds: u64) -> Deadline {
        Deadline::after(Duration::from_millis(milliseconds))
    }

    pub fn remaining(self) -> Duration {
        match self {
            Deadline::At(end) => end.saturating_duration_since(Instant::now()),
            Deadline::Never => Duration::MAX,
        }
    }

    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }
}
