//! How a commit wakes the processes that wait for it, without anyone polling.
//!
//! A waiter holds one FIFO in a shared directory, named for its first topic. For each further topic
//! it has a symbolic link to that: not every file system can hard-link a FIFO.
//! The store stays the truth: register, read, then sleep; and read again now and then, in case the
//! ringer died between its commit and its ring.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::failure::StoreFault;
use super::{Home, failure, sandbox};
use crate::error::{Error, Result, is_denied};
use crate::sys::clock::Deadline;
use crate::sys::poll::{self, Watch, Woken};
use crate::sys::{files, random};

const REREAD: Duration = Duration::from_secs(2);
/// Between a topic and the waiter's own mark, in a link's name.
const SEPARATOR: char = '~';
/// A FIFO has this topic until its waiter has opened it.
const UNOPENED: &str = "new";
const SWEEP_LIMIT: usize = 16;

pub(crate) struct Doorbell {
    fifo: File,
    directory: PathBuf,
    links: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wake {
    /// The bell rang, or it is time to read the store again anyway.
    Look,
    TimedOut,
    Interrupted,
}

impl Doorbell {
    /// Starts listening. A topic is a short word that can be a file's name, such as a request's id.
    pub(crate) fn register(home: &Home, topics: &[impl AsRef<str>]) -> Result<Doorbell> {
        let topics: Vec<&str> = topics.iter().map(AsRef::as_ref).collect();
        match Doorbell::create(home.run("bells"), &topics) {
            Err(error) if is_denied(&error) => sandbox::writable_directory(home)
                .and_then(|sandbox_dir| Doorbell::create(sandbox_dir.join("bells"), &topics)),
            other => other,
        }
        .map_err(|error| cannot_wait(home, error))
    }

    fn create(directory: PathBuf, topics: &[&str]) -> io::Result<Doorbell> {
        let mark = random::hex::<6>();
        let name = |topic: &str| format!("{topic}{SEPARATOR}{mark}");
        let unopened = directory.join(name(UNOPENED));
        files::create_fifo(&unopened)?;
        // Holding the write end too means that a ringer's close is never an end of file.
        let fifo = files::open_fifo(&unopened, OpenOptions::new().read(true).write(true))
            .inspect_err(|_| drop(fs::remove_file(&unopened)))?;
        let mut bell = Doorbell { fifo, directory, links: vec![unopened] };
        let Some((first, others)) = topics.split_first() else { return Ok(bell) };
        let path = bell.directory.join(name(first));
        fs::rename(&bell.links[0], &path)?;
        bell.links[0] = path;
        for topic in others {
            let path = bell.directory.join(name(topic));
            match symlink(name(first), &path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                linked => bell.links.push(linked.map(|()| path)?),
            }
        }
        Ok(bell)
    }

    /// Sleeps until there is a reason to read the store again.
    pub(crate) fn wait(&self, deadline: Deadline) -> Wake {
        self.wait_at_most(REREAD, deadline)
    }

    /// For a waiter that has its own reason to look more often.
    pub(crate) fn wait_at_most(&self, interval: Duration, deadline: Deadline) -> Wake {
        self.wait_beside(None, interval, deadline)
    }

    /// Also gives [`Wake::Look`] while `other` is readable, so the caller must drain that.
    pub(crate) fn wait_beside(
        &self,
        other: Option<BorrowedFd>,
        interval: Duration,
        deadline: Deadline,
    ) -> Wake {
        let watch: Vec<Watch> =
            [self.fifo.as_fd()].into_iter().chain(other).map(Watch::Read).collect();
        let is_last = deadline.remaining() <= interval + interval / 100;
        match if is_last { poll::wait(&watch, deadline) } else { poll::nap(&watch, interval) } {
            Ok(Woken::Interrupted) => return Wake::Interrupted,
            Ok(Woken::Ready(_)) => _ = self.silence(),
            Ok(Woken::TimedOut) => {}
            Err(_) => poll::sleep_through_signals(Deadline::after(interval).min(deadline)),
        }
        if deadline.has_passed() { Wake::TimedOut } else { Wake::Look }
    }

    /// For a waiter that polls other descriptors too. It calls [`Doorbell::silence`] when rung.
    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.fifo.as_fd()
    }

    /// Empties the FIFO, and says whether the bell had been rung.
    pub(crate) fn silence(&self) -> bool {
        let (mut rings, mut was_rung) = ([0; 256], false);
        while let Ok(count) = (&self.fifo).read(&mut rings) {
            was_rung |= count > 0;
            if count < rings.len() {
                break;
            }
        }
        was_rung
    }

    /// Removes some links of waiters that were killed, so that they never pile up.
    fn sweep(&self) {
        let all = links(&self.directory, &|_| true);
        let first = usize::from(u16::from_ne_bytes(random::bytes())) % all.len().max(1);
        for (topic, path) in all.iter().cycle().skip(first).take(all.len().min(SWEEP_LIMIT)) {
            if topic != UNOPENED || files::is_abandoned(path) {
                listener(path);
            }
        }
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        for link in self.links.iter().rev() {
            let _ = fs::remove_file(link);
        }
        self.sweep();
    }
}

/// Wakes everyone who waits on one of these topics, and says how many there were.
pub fn ring(home: &Home, topics: &[impl AsRef<str>]) -> usize {
    let wanted = |topic: &str| topics.iter().any(|rung| rung.as_ref() == topic);
    // A full FIFO has been rung already.
    listeners(home, &wanted).inspect(|(_, fifo)| drop((&*fifo).write(b"!"))).count()
}

/// The topics, of those wanted, on which a live process is waiting; once for each waiter.
pub(crate) fn awaited(home: &Home, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    listeners(home, &|topic| topic != UNOPENED && wanted(topic)).map(|(topic, _)| topic).collect()
}

fn listeners(home: &Home, wanted: &dyn Fn(&str) -> bool) -> impl Iterator<Item = (String, File)> {
    let sandboxed = sandbox::directories(home).into_iter().map(|directory| directory.join("bells"));
    std::iter::once(home.run("bells"))
        .chain(sandboxed)
        .flat_map(move |directory| links(&directory, wanted))
        .filter_map(|(topic, path)| Some((topic, listener(&path)?)))
}

fn links(directory: &Path, wanted: &dyn Fn(&str) -> bool) -> Vec<(String, PathBuf)> {
    let link = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let (topic, _) = name.to_str()?.rsplit_once(SEPARATOR)?;
        let is_bell = wanted(topic)
            && entry.file_type().is_ok_and(|kind| kind.is_fifo() || kind.is_symlink());
        is_bell.then(|| (topic.to_owned(), entry.path()))
    };
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(link).collect()
}

/// Opens a waiter's FIFO, or removes the link if its waiter is gone.
fn listener(path: &Path) -> Option<File> {
    let target = fs::read_link(path).map(|name| files::parent(path).join(name));
    match files::open_fifo(target.as_deref().unwrap_or(path), OpenOptions::new().write(true)) {
        // Only a FIFO is rung: a write to any other file would overwrite its first byte.
        Ok(file) if file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) => {
            Some(file)
        }
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENXIO | libc::ENOENT)) => {
            let _ = fs::remove_file(path);
            None
        }
        _ => None,
    }
}

fn cannot_wait(home: &Home, error: io::Error) -> Error {
    let place = home.run("bells");
    let message = format!("Cannot make a FIFO to wait on in {}: {error}.", place.display());
    failure::failure(StoreFault::Other, message).and("Check that the directory is writable.")
}
