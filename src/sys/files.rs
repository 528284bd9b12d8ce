//! Files that are private under any umask, replaced whole or not at all, and never read without a
//! limit.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) const STICKY: u32 = 0o1000;
const DRAFT_PREFIX: &str = ".tmt-";
/// Of a new file that a person will own, before the umask.
const USUAL_MODE: u32 = 0o644;

pub fn user_id() -> u32 {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

pub(crate) fn is_writable(path: &Path) -> bool {
    // SAFETY: the string outlives the call.
    c_path(path).is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
}

/// Whether everyone who maps a file beside this one sees the same memory. That is not so on a network
/// file system, which other machines may have mounted, and some file systems map nothing.
pub(crate) fn can_share_memory(file: &File) -> bool {
    let (fd, access) = (file.as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: zeroes are a valid `statfs`, and the call writes only to the one that it is given. The
    // mapping is a new one, and is removed untouched.
    unsafe {
        let mut system: libc::statfs = std::mem::zeroed();
        if libc::fstatfs(fd, &mut system) == 0 && is_remote(&system) {
            return false;
        }
        let mapping = libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_SHARED, fd, 0);
        mapping != libc::MAP_FAILED && libc::munmap(mapping, 1) == 0
    }
}

#[cfg(target_os = "macos")]
fn is_remote(system: &libc::statfs) -> bool {
    system.f_flags & libc::MNT_LOCAL as u32 == 0
}

#[cfg(not(target_os = "macos"))]
fn is_remote(system: &libc::statfs) -> bool {
    const REMOTE: [u32; 9] = [
        0x6969,      // NFS
        0x517b,      // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x00c3_6400, // Ceph
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
    ];
    REMOTE.contains(&(system.f_type as u32))
}

/// How long ago it was last changed, following no link. `None` if that seems to be in the future.
pub(crate) fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Whether a draft is so old that its writer must have died. A live one needs far less than a minute.
pub(crate) fn is_abandoned(draft: &Path) -> bool {
    age(draft).is_some_and(|it| it.as_secs() > 60)
}

/// Makes the directory and its parents, for their owner alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    with_private_umask(|| DirBuilder::new().recursive(true).mode(0o700).create(path))
}

/// Makes a directory that a person will own, and its parents. Under no umask may others write there.
pub(crate) fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(path)
}

/// Whether this is a real directory, not a link, that only we can enter. Anything else in a shared
/// place such as `/tmp` may have been planted.
pub(crate) fn is_private_dir(path: &Path) -> bool {
    fs::symlink_metadata(path)
        .is_ok_and(|it| it.is_dir() && it.uid() == user_id() && it.mode() & 0o077 == 0)
}

/// Whether its owner is neither us nor root.
pub(crate) fn is_anothers(found: &Metadata) -> bool {
    found.uid() != user_id() && found.uid() != 0
}

/// Whether this is another user's, in a directory that is shared as `/tmp` is: anyone may write to
/// it, or it is sticky. A checkout that a group works on is not that.
pub(crate) fn is_planted(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| is_anothers(&it))
        && parent(path).metadata().is_ok_and(|it| it.mode() & (STICKY | 0o002) != 0)
}

/// For a file in a folder of its own, such as `.talking-stick`, which may have been planted whole.
pub(crate) fn is_planted_with_folder(path: &Path) -> bool {
    is_planted(path) || is_planted(parent(path))
}

/// The error for a write to what was planted.
pub(crate) fn planted() -> io::Error {
    io::Error::other("it belongs to another user")
}

/// Opens without following a link. A file that this creates is private, as is its directory.
pub(crate) fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    creating_parent(path, || with_private_umask(|| options.open(path)))
}

/// Makes a private FIFO, and its directory if need be.
pub fn create_fifo(path: &Path) -> io::Result<()> {
    let name = c_path(path)?;
    creating_parent(path, || {
        // SAFETY: the string outlives the call.
        with_private_umask(|| match unsafe { libc::mkfifo(name.as_ptr(), 0o600) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        })
    })
}

/// Opens without waiting for the other end of a FIFO, and without following a link.
pub fn open_fifo(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// Makes a file that a person will own, durably. It fails if the name is taken.
pub(crate) fn create_new(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(USUAL_MODE).open(path)?;
    let written = file.write_all(content).and_then(|()| file.sync_all());
    written.and_then(|()| sync_dir(parent(path))).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Replaces a file that a person owns, durably. A link stays a link, and the mode stays as it was.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    if chain(path).any(|it| is_planted(&it)) {
        return Err(planted());
    }
    let path = follow_links(path);
    create_dir(parent(&path))?;
    let mode = fs::metadata(&path).ok().map(|it| it.mode() & 0o7777);
    if mode.is_some() && !is_writable(&path) {
        return Err(io::Error::last_os_error());
    }
    write_then_rename(parent(&path), &path, content, mode)
}

/// Writes or replaces a private file, durably, making its directory if need be.
pub(crate) fn replace_private(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_private_from(parent(path), path, content)
}

/// The same, drafted in another directory. A killed writer's draft is removed by a later write from
/// there, which a directory that is never written again would wait for in vain.
pub(crate) fn replace_private_from(drafts: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    creating_parent(path, || write_then_rename(drafts, path, content, Some(0o600)))
}

/// Makes the names in a directory survive a crash.
pub(crate) fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn write_then_rename(
    drafts: &Path,
    path: &Path,
    content: &[u8],
    mode: Option<u32>,
) -> io::Result<()> {
    remove_abandoned_drafts(drafts);
    let draft = drafts.join(format!("{DRAFT_PREFIX}{}.tmp", super::random::hex::<6>()));
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode.unwrap_or(USUAL_MODE))
        .open(&draft)?;
    let written = mode
        .map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
        .and_then(|()| file.write_all(content))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written?;
    sync_dir(parent(path)).map_err(|error| {
        io::Error::new(error.kind(), format!("it was changed, but a crash may undo that: {error}"))
    })
}

fn remove_abandoned_drafts(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let mark = name.to_str().and_then(|it| it.strip_prefix(DRAFT_PREFIX)?.strip_suffix(".tmp"));
        if mark.is_some_and(|it| it.len() == 12) && is_abandoned(&entry.path()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Where a chain of links ends, even if nothing is there yet.
pub(crate) fn follow_links(path: &Path) -> PathBuf {
    chain(path).last().unwrap_or_default()
}

/// The path, and each that a link leads on to.
fn chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |link: &PathBuf| Some(parent(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(41)
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn creating_parent<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            create_private_dir(parent(path))?;
            create()
        }
        other => other,
    }
}

/// A umask can take away even the owner's access, which would lock us out of our own files.
fn with_private_umask<T>(create: impl FnOnce() -> T) -> T {
    // SAFETY: `umask` cannot fail, and no other thread can see the change.
    let set = |mask| unsafe { libc::umask(mask) };
    let previous = set(0o077);
    let created = create();
    set(previous);
    created
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
