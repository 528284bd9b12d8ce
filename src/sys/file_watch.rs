//! A descriptor that becomes readable when one of a few files is written: inotify, or kqueue.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub(crate) struct FileWatch {
    queue: OwnedFd,
    files: Vec<(FileId, os::Handle)>,
}

/// A device and an inode. A file that is replaced under the same name is another file.
type FileId = (u64, u64);

/// What [`FileWatch::set`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WatchChange {
    AsBefore,
    /// A file is new to the watch, which has missed whatever was written to it until now.
    Anew,
    /// Some file is not watched, because the system's limit on watches is reached.
    NotAll,
}

impl FileWatch {
    /// `None` where the system's limit on watches is reached.
    pub(crate) fn new() -> Option<FileWatch> {
        Some(FileWatch { queue: os::open()?, files: Vec::new() })
    }

    /// From now on it watches those of these files that exist, and no others.
    pub(crate) fn set(&mut self, paths: &[PathBuf]) -> WatchChange {
        let mut earlier = std::mem::take(&mut self.files);
        let mut outcome = WatchChange::AsBefore;
        for path in paths {
            let Some(file) = path.metadata().ok().filter(|file| file.is_file()) else { continue };
            let id = (file.dev(), file.ino());
            let known = earlier.iter().position(|(known, _)| *known == id);
            let known = known.map(|place| earlier.swap_remove(place).1);
            match os::add(self.queue.as_fd(), path, known) {
                Some((handle, is_new)) => {
                    self.files.push((id, handle));
                    if is_new && outcome == WatchChange::AsBefore {
                        outcome = WatchChange::Anew;
                    }
                }
                None => outcome = WatchChange::NotAll,
            }
        }
        for (_, handle) in earlier {
            os::remove(self.queue.as_fd(), handle);
        }
        outcome
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    /// Empties the queue, and says whether anything was in it.
    pub(crate) fn drain(&self) -> bool {
        os::drain(self.queue.as_fd())
    }
}

#[cfg(not(target_os = "macos"))]
mod os {
    use std::ffi::CString;
    use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    pub(super) type Handle = libc::c_int;

    pub(super) fn open() -> Option<OwnedFd> {
        // SAFETY: the call takes no pointer, and nothing else owns the descriptor that it gives.
        unsafe {
            let queue = libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC);
            (queue >= 0).then(|| OwnedFd::from_raw_fd(queue))
        }
    }

    /// A known file is added again, since its inode may have gone to a new file meanwhile.
    pub(super) fn add(
        queue: BorrowedFd,
        path: &Path,
        known: Option<Handle>,
    ) -> Option<(Handle, bool)> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // Replacing a file lowers its count of links, which inotify reports as IN_ATTRIB.
        let events = libc::IN_MODIFY | libc::IN_ATTRIB | libc::IN_MOVE_SELF;
        // SAFETY: the path is a C string that outlives the call.
        let handle = unsafe { libc::inotify_add_watch(queue.as_raw_fd(), path.as_ptr(), events) };
        (handle >= 0).then_some((handle, known != Some(handle)))
    }

    pub(super) fn remove(queue: BorrowedFd, handle: Handle) {
        // SAFETY: the call takes no pointer, and fails harmlessly for a watch that is gone.
        unsafe { libc::inotify_rm_watch(queue.as_raw_fd(), handle) };
    }

    pub(super) fn drain(queue: BorrowedFd) -> bool {
        let mut events = [0u8; 4096];
        // SAFETY: the pointer and length describe one live array.
        unsafe { libc::read(queue.as_raw_fd(), events.as_mut_ptr().cast(), events.len()) > 0 }
    }
}

#[cfg(target_os = "macos")]
mod os {
    use std::fs::File;
    use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;
    use std::ptr::{null, null_mut};

    /// A file is watched for as long as it is open.
    pub(super) type Handle = File;

    pub(super) fn open() -> Option<OwnedFd> {
        // SAFETY: the call takes no pointer, and nothing else owns the descriptor that it gives.
        unsafe {
            let queue = libc::kqueue();
            (queue >= 0).then(|| OwnedFd::from_raw_fd(queue))
        }
    }

    pub(super) fn add(
        queue: BorrowedFd,
        path: &Path,
        known: Option<Handle>,
    ) -> Option<(Handle, bool)> {
        if let Some(file) = known {
            return Some((file, false));
        }
        let flags = libc::O_EVTONLY | libc::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
        let change = libc::kevent {
            ident: file.as_raw_fd() as libc::uintptr_t,
            filter: libc::EVFILT_VNODE,
            flags: libc::EV_ADD | libc::EV_CLEAR,
            fflags: libc::NOTE_WRITE | libc::NOTE_EXTEND | libc::NOTE_DELETE | libc::NOTE_RENAME,
            data: 0,
            udata: null_mut(),
        };
        // SAFETY: the one change outlives the call, and no events are asked for.
        let status = unsafe { libc::kevent(queue.as_raw_fd(), &change, 1, null_mut(), 0, null()) };
        (status >= 0).then_some((file, true))
    }

    pub(super) fn remove(_: BorrowedFd, _closed: Handle) {}

    pub(super) fn drain(queue: BorrowedFd) -> bool {
        const ROOM: usize = 8;
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: zeroes are valid events, and the pointer and count describe one live array.
        unsafe {
            let mut events: [libc::kevent; ROOM] = std::mem::zeroed();
            libc::kevent(queue.as_raw_fd(), null(), 0, events.as_mut_ptr(), ROOM as _, &at_once) > 0
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn it_sees_writes_and_follows_a_file_that_is_replaced() {
        let name = format!("tmt-file-watch-{}", crate::sys::random::hex::<8>());
        let path = std::env::temp_dir().join(name);
        let (paths, next) = ([path.clone()], path.with_extension("new"));
        let mut watch = FileWatch::new().unwrap();
        assert_eq!((watch.set(&paths), watch.is_empty()), (WatchChange::AsBefore, true));
        fs::write(&path, "a").unwrap();
        assert_eq!(
            [watch.set(&paths), watch.set(&paths)],
            [WatchChange::Anew, WatchChange::AsBefore]
        );
        assert!(!watch.drain());
        fs::write(&path, "b").unwrap();
        assert_eq!([watch.drain(), watch.drain()], [true, false]);

        fs::write(&next, "c").unwrap();
        fs::rename(&next, &path).unwrap();
        assert!(watch.drain());
        assert_eq!(watch.set(&paths), WatchChange::Anew);
        watch.drain();
        fs::write(&path, "d").unwrap();
        assert!(watch.drain());
        fs::remove_file(&path).unwrap();
    }
}
