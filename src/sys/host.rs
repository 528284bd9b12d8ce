//! Which machine this is, for a home directory that several of them share.

use crate::text::fingerprint;

/// The hostname. A laptop's changes with its network.
pub fn name() -> String {
    let mut bytes = [0u8; 256];
    // SAFETY: the pointer and length describe one live array.
    unsafe { libc::gethostname(bytes.as_mut_ptr().cast(), bytes.len()) };
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// An id that does not change with the hostname. It is hashed, since the system's own is private.
pub fn id() -> Option<String> {
    Some(format!("{:016x}", fingerprint(&system_id()?)))
}

#[cfg(target_os = "macos")]
fn system_id() -> Option<Vec<u8>> {
    let (mut uuid, timeout) = ([0u8; 16], libc::timespec { tv_sec: 1, tv_nsec: 0 });
    // SAFETY: the call writes 16 bytes to the first pointer and only reads the second.
    let status = unsafe { libc::gethostuuid(uuid.as_mut_ptr(), &timeout) };
    (status == 0).then(|| uuid.to_vec())
}

/// A container often has no machine id. The boot's id then serves until the next boot.
#[cfg(not(target_os = "macos"))]
fn system_id() -> Option<Vec<u8>> {
    let files = ["/etc/machine-id", "/proc/sys/kernel/random/boot_id"];
    files.into_iter().filter_map(|path| std::fs::read(path).ok()).find(|id| id.len() >= 32)
}
