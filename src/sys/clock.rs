//! The wall clock, for dates, and the time awake, for waits and for whatever expires.

use std::fmt;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

/// Milliseconds since the Unix epoch.
pub(crate) type EpochMs = i64;

pub fn now_ms() -> EpochMs {
    epoch_ms(SystemTime::now())
}

/// Milliseconds on a clock that never jumps, and that goes on while the machine sleeps.
#[cfg(target_os = "linux")]
pub(crate) fn uptime_ms() -> i64 {
    read_ms(libc::CLOCK_BOOTTIME)
}

/// Milliseconds for which the machine has been awake since it booted. [`Deadline`] runs on this.
pub(crate) fn awake_ms() -> i64 {
    #[cfg(target_os = "macos")]
    return read_ms(libc::CLOCK_UPTIME_RAW);
    #[cfg(not(target_os = "macos"))]
    return read_ms(libc::CLOCK_MONOTONIC);
}

fn read_ms(clock: libc::clockid_t) -> i64 {
    // SAFETY: a timespec is plain integers, and the call writes only to the one that it is given.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    millis(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// A point in time that any process can measure from, leaving out the time that the machine slept.
/// It is stored as text: `WALL:AWAKE:BOOT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    wall: EpochMs,
    awake: i64,
    /// Zero where the system does not say.
    boot: u32,
}

impl Moment {
    pub fn now() -> Moment {
        static BOOT: OnceLock<u32> = OnceLock::new();
        let boot = *BOOT.get_or_init(|| boot_id().unwrap_or(0));
        Moment { wall: now_ms(), awake: awake_ms(), boot }
    }

    /// How long the machine has been awake since `earlier`. Across a reboot, only the time since
    /// the boot is known to have been awake.
    pub(crate) fn awake_since(self, earlier: Moment) -> i64 {
        let boots_differ = self.boot != earlier.boot && self.boot != 0 && earlier.boot != 0;
        if boots_differ || self.awake < earlier.awake {
            return self.wall.saturating_sub(earlier.wall).min(self.awake).max(0);
        }
        self.awake.saturating_sub(earlier.awake)
    }

    /// How much further the wall clock has moved since `earlier` than the machine was awake: what
    /// to add to a wall time of back then, so that sleep does not count against it. It is negative
    /// if the clock was set back, and zero for a difference under a second.
    pub(crate) fn asleep_since(self, earlier: Moment) -> i64 {
        let gap = self.wall.saturating_sub(earlier.wall).saturating_sub(self.awake_since(earlier));
        if gap.unsigned_abs() < 1000 { 0 } else { gap }
    }

    /// Whether this moment is after `other`, within the current boot. The wall clock plays no part.
    pub(crate) fn is_later_in_boot_than(self, other: Moment) -> bool {
        self.boot == other.boot && self.awake > other.awake && self.awake <= awake_ms()
    }

    pub(crate) fn parse(text: &str) -> Option<Moment> {
        let (wall, rest) = text.split_once(':')?;
        let (awake, boot) = rest.split_once(':')?;
        let boot = u32::from_str_radix(boot, 16).ok()?;
        Some(Moment { wall: wall.parse().ok()?, awake: awake.parse().ok()?, boot })
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{:x}", self.wall, self.awake, self.boot)
    }
}

/// The first eight digits of the UUID that the kernel draws at each boot.
fn boot_id() -> Option<u32> {
    let mut uuid = [0u8; 40];
    #[cfg(target_os = "macos")]
    // SAFETY: the name is a C string, and the pointer and length describe one live array.
    unsafe {
        let (name, mut length) = (c"kern.bootsessionuuid".as_ptr(), uuid.len());
        libc::sysctlbyname(name, uuid.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0);
    }
    #[cfg(not(target_os = "macos"))]
    std::io::Read::read(
        &mut std::fs::File::open("/proc/sys/kernel/random/boot_id").ok()?,
        &mut uuid,
    )
    .ok()?;
    u32::from_str_radix(str::from_utf8(&uuid[..8]).ok()?, 16).ok()
}

pub(crate) fn epoch_ms(time: SystemTime) -> EpochMs {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis)
}

pub(crate) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

/// How far local time is ahead of UTC at that moment, in milliseconds.
pub(crate) fn local_offset_ms(at: EpochMs) -> i64 {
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
    pub(crate) fn after(duration: Duration) -> Deadline {
        Instant::now().checked_add(duration).map_or(Deadline::Never, Deadline::At)
    }

    pub fn after_ms(milliseconds: u64) -> Deadline {
        Deadline::after(Duration::from_millis(milliseconds))
    }

    pub(crate) fn remaining(self) -> Duration {
        match self {
            Deadline::At(end) => end.saturating_duration_since(Instant::now()),
            Deadline::Never => Duration::MAX,
        }
    }

    pub(crate) fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THEN: Moment = Moment { wall: 1_000_000, awake: 50_000, boot: 7 };

    #[test]
    fn only_time_awake_counts() {
        for (what, wall, awake, boot, expected) in [
            ("awake", 1_005_003, 55_000, 7, (5_000, 0)),
            ("slept", 4_605_000, 55_000, 7, (5_000, 3_600_000)),
            ("clock set back", 905_000, 55_000, 7, (5_000, -100_000)),
            ("rebooted", 9_000_000, 60_000, 8, (60_000, 7_940_000)),
            ("rebooted, unnamed", 9_000_000, 20_000, 0, (20_000, 7_980_000)),
            ("same boot, unnamed", 9_000_000, 60_000, 0, (10_000, 7_990_000)),
            ("another machine", 1_005_000, 900_000_000, 8, (5_000, 0)),
        ] {
            let now = Moment { wall, awake, boot };
            assert_eq!((now.awake_since(THEN), now.asleep_since(THEN)), expected, "{what}");
        }
    }

    #[test]
    fn a_moment_is_stored_as_text() {
        assert_eq!(THEN.to_string(), "1000000:50000:7");
        let now = Moment::now();
        assert_ne!(now.boot, 0);
        assert_eq!(Moment::parse(&now.to_string()), Some(now));
        assert_eq!(Moment::parse("1:2"), None);
    }
}
