//! Files that are private under any umask, replaced whole or not at all, and never read without a
//! limit.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) const STICKY: u32 = 0o1000;
const DRAFT_PREFIX: &str = ".tmt-";
/// The mode of a new file that a person will own, before the umask.
const USUAL_MODE: u32 = 0o644;

pub fn user_id() -> u32 {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

pub(crate) fn is_writable(path: &Path) -> bool {
    // SAFETY: the string outlives the call.
    c_path(path).is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0)
}

/// Whether everyone who maps a file beside this one sees the same memory. Some file systems map
/// nothing.
pub(crate) fn can_share_memory(file: &File) -> bool {
    let (fd, access) = (file.as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the mapping is a new one, and is removed untouched.
    let can_map = || unsafe {
        let mapping = libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_SHARED, fd, 0);
        mapping != libc::MAP_FAILED && libc::munmap(mapping, 1) == 0
    };
    is_local(file) && can_map()
}

/// False on a file system that another kernel may have mounted too: a network's, or one that a host
/// shares with its containers and virtual machines.
pub(crate) fn is_local(file: &File) -> bool {
    // SAFETY: zeroes are a valid `statfs`, and the call writes only to the one that it is given.
    unsafe {
        let mut system: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut system) != 0 || !is_remote(&system)
    }
}

#[cfg(target_os = "macos")]
fn is_remote(system: &libc::statfs) -> bool {
    let name = system.f_fstypename.map(|letter| letter as u8);
    let name = String::from_utf8_lossy(&name).to_lowercase();
    system.f_flags & libc::MNT_LOCAL as u32 == 0 || name.contains("fuse") || name.contains("virtio")
}

#[cfg(not(target_os = "macos"))]
fn is_remote(system: &libc::statfs) -> bool {
    const REMOTE: [u32; 12] = [
        0x6969,      // NFS
        0x517b,      // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x00c3_6400, // Ceph
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x6573_5546, // FUSE and virtiofs
        0x0102_1997, // 9p
        0x786f_4256, // vboxsf
    ];
    REMOTE.contains(&(system.f_type as u32))
}

/// How long ago it was last changed, following no link. `None` if that seems to be in the future.
pub(crate) fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// When a file was made, where its file system records that.
#[cfg(not(target_env = "musl"))]
pub(crate) fn created(file: &File) -> Option<std::time::SystemTime> {
    file.metadata().ok()?.created().ok()
}

/// When a file was made. With musl the standard library does not ask, and `libc` has no `statx`.
#[cfg(target_env = "musl")]
pub(crate) fn created(file: &File) -> Option<std::time::SystemTime> {
    const STATX_BTIME: u32 = 0x800;
    #[repr(C)]
    #[derive(Default)]
    struct Statx {
        mask: u32,
        _before: [u32; 19],
        seconds: u64,
        nanoseconds: u32,
        _after: [u64; 20],
    }
    let (mut found, fd) = (Statx::default(), file.as_raw_fd());
    // SAFETY: the path is a C string, and `found` has the 256 bytes of the kernel's structure.
    let status = unsafe {
        libc::syscall(
            libc::SYS_statx,
            fd,
            c"".as_ptr(),
            libc::AT_EMPTY_PATH,
            STATX_BTIME,
            &raw mut found,
        )
    };
    let since_epoch = Duration::from_secs(found.seconds)
        .checked_add(Duration::from_nanos(found.nanoseconds.into()))?;
    std::time::UNIX_EPOCH
        .checked_add(since_epoch)
        .filter(|_| status == 0 && found.mask & STATX_BTIME != 0)
}

/// Whether a draft is so old that its writer must have died. A live one needs far less than a minute.
pub(crate) fn is_abandoned(draft: &Path) -> bool {
    age(draft).is_some_and(|elapsed| elapsed.as_secs() > 60)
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
    fs::symlink_metadata(path).is_ok_and(|metadata| {
        metadata.is_dir() && metadata.uid() == user_id() && metadata.mode() & 0o077 == 0
    })
}

/// Whether the file's owner is neither us nor root.
pub(crate) fn is_anothers(found: &Metadata) -> bool {
    found.uid() != user_id() && found.uid() != 0
}

/// Whether this is another user's, in a directory that is shared as `/tmp` is: anyone may write to
/// it, or it is sticky. A checkout that a group works on is not that.
pub(crate) fn is_planted(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| is_anothers(&metadata))
        && parent(path).metadata().is_ok_and(|metadata| metadata.mode() & (STICKY | 0o002) != 0)
}

/// For a file in a folder of its own, such as `.talking-stick`, which may have been planted whole.
pub(crate) fn is_planted_with_folder(path: &Path) -> bool {
    is_planted(path) || is_planted(parent(path))
}

/// The error for a write to another user's file in a shared directory.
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
    let written = file.write_all(content).and_then(|()| sync_all(&file));
    written.and_then(|()| sync_dir(parent(path))).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Replaces a file that a person owns, durably. Links of either kind stay, and the mode stays as it was.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    if chain(path).any(|candidate| is_planted(&candidate)) {
        return Err(planted());
    }
    let path = follow_links(path);
    create_dir(parent(&path))?;
    let found = fs::metadata(&path).ok();
    let mode = found.as_ref().map(|found| found.mode() & 0o7777);
    if mode.is_some() && !is_writable(&path) {
        return Err(io::Error::last_os_error());
    }
    if found.is_some_and(|found| found.is_file() && found.nlink() > 1) {
        return overwrite(&path, content);
    }
    write_then_rename(parent(&path), &path, content, mode)
}

/// Writes in place, for a file with hard links, which a rename would separate. The file grows
/// first, so that a full disk leaves its text as it was.
fn overwrite(path: &Path, content: &[u8]) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(path)?;
    let length = file.metadata()?.len();
    let added = usize::try_from(length).ok().and_then(|length| content.get(length..));
    file.write_all_at(added.unwrap_or_default(), length)
        .inspect_err(|_| drop(file.set_len(length)))?;
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    sync_all(&file)
}

/// Writes or replaces a private file, durably, making its directory if need be.
pub(crate) fn replace_private(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_private_from(parent(path), path, content)
}

/// As [`replace_private`], with the draft in `drafts`. Later writes remove a killed writer's draft,
/// so choose a directory that is written again.
pub(crate) fn replace_private_from(drafts: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    creating_parent(path, || write_then_rename(drafts, path, content, Some(0o600)))
}

/// Makes a file's content and metadata survive a crash.
pub(crate) fn sync_all(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| sync_plainly(file, error))
}

/// As [`sync_all`], without the file's times.
pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| sync_plainly(file, error))
}

/// On macOS the standard library syncs by `F_FULLFSYNC`, which SMB and some others do not have.
fn sync_plainly(file: &File, error: io::Error) -> io::Result<()> {
    let is_lacking =
        matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL));
    if !cfg!(target_os = "macos") || !is_lacking {
        return Err(error);
    }
    // SAFETY: the descriptor is open for as long as the file is borrowed.
    match unsafe { libc::fsync(file.as_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Makes the names in a directory survive a crash.
pub(crate) fn sync_dir(path: &Path) -> io::Result<()> {
    sync_all(&File::open(path)?)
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
        .and_then(|()| sync_all(&file))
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
        let mark =
            name.to_str().and_then(|text| text.strip_prefix(DRAFT_PREFIX)?.strip_suffix(".tmp"));
        if mark.is_some_and(|digits| digits.len() == 12) && is_abandoned(&entry.path()) {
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
    path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."))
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
