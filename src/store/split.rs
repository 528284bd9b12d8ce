//! Noticing that the panes of one server use different stores, and so cannot see each other.
//!
//! They share no store to find that out from, and a tmux call would cost too much. So each pane
//! leaves a link to its store's directory under `/tmp`, in a directory for the server. The link's
//! name says enough that, while all agree, a command only lists that directory.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::home::{Home, STORE_FILE};
use super::sandbox::{self, hashed};
use crate::order;
use crate::sys::files;
use crate::sys::process_table::{self, Instance, Liveness};

/// Where a command runs, by its environment.
pub(crate) struct ClaimedPane<'a> {
    pub(crate) socket: &'a Path,
    pub(crate) server_pid: i32,
    pub(crate) pane: &'a str,
}

/// A pane whose latest command used another store.
pub(crate) struct Split {
    pane: String,
    directory: PathBuf,
}

/// A link, named `HOME~PANE~PID~START`, where `HOME` is a hash of the home's path.
struct StoreUse {
    path: PathBuf,
    home: String,
    pane: String,
    /// The record is stale once this process has ended.
    process: Instance,
}

const RECENT: Duration = Duration::from_secs(120);

pub(crate) const REMEDY: &str =
    "Give every pane the same HOME, XDG_CONFIG_HOME and TMUX_TEAM_HOME.";

impl Split {
    pub(crate) fn describe(&self, home: &Home) -> String {
        format!(
            "Pane {} last used the store in {}, and this command uses {}. The two share no names, \
             requests or turns.",
            self.pane,
            self.directory.display(),
            home.path().display()
        )
    }
}

/// Records that this pane uses this home, and gives the panes that use another.
pub(crate) fn record_and_find(home: &Home, origin: &ClaimedPane) -> Vec<Split> {
    let ours = hashed(home.path());
    let mut all = records(origin);
    let is_recorded = all.iter().any(|record| record.home == ours && record.pane == origin.pane);
    if !is_recorded && add_record(home, &ours, origin).is_some() {
        // Of two panes that start at once, at least one sees the other.
        all = records(origin);
        for record in &all {
            if has_ended(record, origin) {
                let _ = fs::remove_file(&record.path);
            }
        }
    }
    let splits = splits_among(&all, home, origin);
    for replaced in all.iter().filter(|record| record.home != ours && record.pane == origin.pane) {
        let _ = fs::remove_file(&replaced.path);
    }
    splits
}

/// The panes that use another home. Unlike [`record_and_find`], this records nothing.
pub(crate) fn find(home: &Home, origin: &ClaimedPane) -> Vec<Split> {
    splits_among(&records(origin), home, origin)
}

fn splits_among(records: &[StoreUse], home: &Home, origin: &ClaimedPane) -> Vec<Split> {
    let ours = hashed(home.path());
    let identity = |path: &Path| {
        path.join(STORE_FILE).metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
    };
    let mut splits = Vec::new();
    for record in records.iter().filter(|record| record.home != ours && !has_ended(record, origin))
    {
        let Ok(directory) = fs::read_link(&record.path) else { continue };
        // A home that has no store yet holds nothing that we could miss.
        let theirs = identity(&directory);
        if theirs.is_some() && theirs != identity(home.path()) {
            splits.push(Split { pane: record.pane.clone(), directory });
        }
    }
    order::sort_by(&mut splits, |a, b| a.pane.cmp(&b.pane));
    splits
}

/// A sandbox that hides the server hides its panes too.
fn has_ended(record: &StoreUse, origin: &ClaimedPane) -> bool {
    record.process.liveness() == Liveness::Gone && process_table::get(origin.server_pid).is_some()
}

fn server_directory(origin: &ClaimedPane) -> PathBuf {
    let name = format!("{}~{}", origin.server_pid, hashed(origin.socket));
    sandbox::common_root().join("servers").join(name)
}

fn records(origin: &ClaimedPane) -> Vec<StoreUse> {
    if !files::is_private_dir(&sandbox::common_root()) {
        return Vec::new();
    }
    let entries = fs::read_dir(server_directory(origin)).into_iter().flatten().flatten();
    entries.filter_map(|entry| parse(entry.path())).collect()
}

fn parse(path: PathBuf) -> Option<StoreUse> {
    let mut fields = path.file_name()?.to_str()?.split('~');
    let (home, pane) = (fields.next()?.to_owned(), fields.next()?.to_owned());
    let (pid, start) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some(StoreUse { path, home, pane, process: Instance { pid, start } })
}

fn add_record(home: &Home, hash: &str, origin: &ClaimedPane) -> Option<()> {
    let server = process_table::get(origin.server_pid)?;
    // A command that a daemon runs for an agent does not descend from its pane.
    let pane = process_table::ancestors().find(|process| process.parent == server.pid);
    let Instance { pid, start } = pane.unwrap_or(server).instance();
    sandbox::prepare(&sandbox::common_root()).ok()?;
    let directory = server_directory(origin);
    if !directory.exists() {
        remove_ended_servers(files::parent(&directory));
        files::create_private_dir(&directory).ok()?;
    }
    symlink(home.path(), directory.join(format!("{hash}~{}~{pid}~{start}", origin.pane))).ok()
}

/// A server in another PID namespace looks ended too, so a directory in recent use is left.
fn remove_ended_servers(servers: &Path) {
    for entry in fs::read_dir(servers).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let pid = name.to_str().and_then(|text| text.split_once('~')?.0.parse().ok());
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|elapsed| elapsed > RECENT) && pid.is_some_and(process_table::is_absent)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
