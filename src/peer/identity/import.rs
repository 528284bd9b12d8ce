//! Copying identities, roles and preambles out of tmux-team's own database, which is only read.

use std::fs::OpenOptions;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, Row};

use super::Name;
use super::profile::ProfileText;
use crate::error::{Code, Error, Result};
use crate::store::{STORAGE_ERROR, Store, Tx};
use crate::sys::clock::{EpochMs, now_ms};
use crate::sys::{files, input};
use crate::text::timestamp::parse_iso;

const IMPORT_FILE_ERROR: Code = Code::failure("IMPORT_FILE_ERROR");
const IMPORT_VERSION_UNSUPPORTED: Code = Code::failure("IMPORT_VERSION_UNSUPPORTED");

const SCHEMA_VERSION: i64 = 8;

#[derive(Default)]
pub(crate) struct Imported {
    pub(crate) identities: usize,
    pub(crate) roles: usize,
    pub(crate) preambles: usize,
    /// What was not copied, and why.
    pub(crate) skipped: Vec<String>,
}

struct ImportedIdentity {
    id: String,
    name: String,
    /// A role and a preamble, each with when it was set.
    profiles: [Option<(String, String)>; 2],
}

const ORIGINALS: &str =
    "SELECT i.id, name, r.content, r.updated_at, p.content, p.updated_at FROM identities i
     LEFT JOIN role_profiles r ON r.identity_id = i.id
     LEFT JOIN identity_preambles p ON p.identity_id = i.id ORDER BY canonical_name";

impl ImportedIdentity {
    fn from_row(row: &Row) -> rusqlite::Result<ImportedIdentity> {
        let profile =
            |at| Ok::<_, rusqlite::Error>(row.get::<_, Option<_>>(at)?.zip(row.get(at + 1)?));
        Ok(ImportedIdentity {
            id: row.get(0)?,
            name: row.get(1)?,
            profiles: [profile(2)?, profile(4)?],
        })
    }
}

pub(crate) fn default_source(store: &Store) -> PathBuf {
    store.home().path().join("tmux-team.db")
}

/// True the first time that there is a database to import and nothing in ours.
pub(crate) fn should_mention(store: &Store) -> bool {
    let marker = store.home().path().join("tmt.import-mentioned");
    let is_empty = || store.read(|tx| tx.value::<i64>("SELECT 1 FROM identities", &[]));
    let first_time = || {
        let marked = files::open_private(&marker, OpenOptions::new().write(true).create_new(true));
        marked.is_ok() || !marker.exists()
    };
    default_source(store).exists() && matches!(is_empty(), Ok(None)) && first_time()
}

/// What is already here stays as it is, so a second run changes nothing.
pub(crate) fn run(store: &Store, source: &Path) -> Result<Imported> {
    let database = open(source)?;
    let failed = |why| unreadable(source, why);
    let mut query = database.prepare(ORIGINALS).map_err(failed)?;
    store.write(|tx| {
        let (mut imported, now) = (Imported::default(), now_ms());
        for original in query.query_map([], ImportedIdentity::from_row).map_err(failed)? {
            let original = original.map_err(failed)?;
            let copied = copy(tx, &original, now, &mut imported);
            unless_refused(copied, &original, &mut imported.skipped)?;
        }
        Ok(imported)
    })
}

fn copy(tx: &Tx, original: &ImportedIdentity, now: EpochMs, imported: &mut Imported) -> Result<()> {
    let (identity, created) =
        super::create_with_id(tx, &Name::parse(&original.name)?, &original.id)?;
    imported.identities += usize::from(created);
    let counts = [
        (ProfileText::Role, &mut imported.roles),
        (ProfileText::Preamble, &mut imported.preambles),
    ];
    for ((kind, count), profile) in counts.into_iter().zip(&original.profiles) {
        let Some((content, updated_at)) = profile else { continue };
        match kind.get(tx, &identity)? {
            Some(ours) if ours.content == *content => {}
            Some(_) => imported.skipped.push(format!(
                "{}: its {} here differs, and was kept.",
                identity.name,
                kind.word()
            )),
            None => {
                let set = kind.set(tx, &identity, content, parse_iso(updated_at).unwrap_or(now));
                *count += usize::from(unless_refused(set, original, &mut imported.skipped)?);
            }
        }
    }
    Ok(())
}

/// Whether a step was done. One that our rules refuse is noted, and stops nothing else.
fn unless_refused<T>(
    step: Result<T>,
    of: &ImportedIdentity,
    skipped: &mut Vec<String>,
) -> Result<bool> {
    match step {
        Ok(_) => Ok(true),
        Err(error) if error.code == STORAGE_ERROR => Err(error),
        Err(error) => {
            skipped.push(format!("{}: {error}", of.name));
            Ok(false)
        }
    }
}

fn unreadable(source: &Path, why: impl std::fmt::Display) -> Error {
    let source = source.display();
    IMPORT_FILE_ERROR
        .error(format!("Cannot import {source}: {why}. Give the path of a tmux-team.db."))
}

fn open(source: &Path) -> Result<Connection> {
    let failed = |why| unreadable(source, why);
    input::open_regular(source).map_err(|why| unreadable(source, why))?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(uri(source), flags).map_err(failed)?;
    // A view is refused, since reading one may never end.
    let views = "SELECT count(*) FROM sqlite_master WHERE type = 'view' AND lower(name) IN
        ('_migrations', 'identities', 'role_profiles', 'identity_preambles')";
    if database.query_row(views, [], |row| row.get::<_, i64>(0)).map_err(failed)? > 0 {
        return Err(unreadable(source, "it has a view in the place of a table"));
    }
    let version: Option<i64> = database
        .query_row("SELECT max(version) FROM _migrations", [], |row| row.get(0))
        .map_err(failed)?;
    if version != Some(SCHEMA_VERSION) {
        let version = version.unwrap_or(0);
        return Err(IMPORT_VERSION_UNSUPPORTED.error(format!(
            "{} has schema version {version}, and only version {SCHEMA_VERSION} can be imported. \
             Nothing was copied. Set its identities, roles and preambles again by hand.",
            source.display()
        )));
    }
    Ok(database)
}

/// Even a reader of a write-ahead-log database leaves files beside it. With no log there, the file
/// is whole by itself, and is opened as one that cannot change.
fn uri(source: &Path) -> String {
    let path = source.canonicalize().unwrap_or_else(|_| source.to_owned()).into_os_string();
    let escaped: String = path.as_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let mut log = path;
    log.push("-wal");
    let has_log = Path::new(&log).metadata().is_ok_and(|metadata| metadata.len() > 0);
    format!("file:{escaped}?{}", if has_log { "mode=ro" } else { "immutable=1" })
}
