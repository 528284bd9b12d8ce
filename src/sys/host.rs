//! Which machine this is, for a home directory that several of them share.

pub fn name() -> String {
    let mut bytes = [0u8; 256];
    // SAFETY: the pointer and length describe one live array.
    unsafe { libc::gethostname(bytes.as_mut_ptr().cast(), bytes.len()) };
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
