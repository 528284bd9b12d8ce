//! How this program was installed, and so how it is upgraded.

mod cargo;

use std::path::Path;
use std::process::Command;

use super::{programs, skill};
use crate::sys::clock::Deadline;
use crate::sys::{environment, files, input, spawn};
use crate::text::shell_word;
pub(crate) use cargo::CargoInstall;

pub(crate) enum InstalledBy {
    Cargo(CargoInstall),
    /// The user upgrades it, since that may take root or touch other software.
    Manual {
        installed_by: &'static str,
        command: String,
    },
    Unknown,
}

/// A package manager, the query that names the package of a file, and what upgrades that package.
type Manager = (&'static str, &'static [&'static str], &'static str);

const MANAGERS: [Manager; 5] = [
    ("apt", &["dpkg-query", "-S"], "sudo apt update && sudo apt install --only-upgrade"),
    ("zypper", &["rpm", "-qf", "--queryformat", "%{NAME}"], "sudo zypper update"),
    ("dnf", &["rpm", "-qf", "--queryformat", "%{NAME}"], "sudo dnf upgrade"),
    ("pacman", &["pacman", "-Qqo"], "sudo pacman -Syu"),
    ("apk", &["apk", "info", "-qW"], "sudo apk add -U --upgrade"),
];

pub(crate) fn find() -> InstalledBy {
    let program = programs::own_path();
    CargoInstall::of(&program)
        .map(InstalledBy::Cargo)
        .or_else(|| made(&program))
        .or_else(|| in_checkout(&program))
        .or_else(|| by_location(&program))
        .or_else(|| MANAGERS.iter().find_map(|manager| packaged(&program, manager)))
        .unwrap_or(InstalledBy::Unknown)
}

/// `make install` leaves the source directory on one line, then a line for each switch.
fn made(program: &Path) -> Option<InstalledBy> {
    let record = input::read_file(&skill::data_beside(program)?.join("built-from"), 64 << 10);
    let record = String::from_utf8(record.ok()?).ok()?;
    let mut lines = record.lines();
    let build = rebuild(lines.next()?.as_ref());
    let names = lines.filter_map(|line| line.trim().strip_suffix("=1"));
    let switches: String = names.map(|name| format!(" {}=1", shell_word(name))).collect();
    let bin = program.parent()?;
    let sudo = if files::is_writable(bin) { "" } else { "sudo " };
    let prefix = word(bin.parent()?);
    let command = format!("{build}{switches} && {sudo}make install PREFIX={prefix}");
    Some(InstalledBy::Manual { installed_by: "make install", command })
}

fn in_checkout(program: &Path) -> Option<InstalledBy> {
    let source = program.ancestors().find(|directory| directory.ends_with("target"))?.parent()?;
    let is_ours = source.join("skills").join(skill::NAME).is_dir();
    is_ours.then(|| InstalledBy::Manual { installed_by: "make", command: rebuild(source) })
}

fn rebuild(source: &Path) -> String {
    if source.join(".git").exists() {
        format!("cd {} && git pull && make", word(source))
    } else {
        "tar xf tmt-NEW.tar.gz && cd tmt-NEW && make".into()
    }
}

fn by_location(program: &Path) -> Option<InstalledBy> {
    if program.starts_with("/nix/store") {
        return Some(InstalledBy::Manual {
            installed_by: "Nix",
            command: "nix profile upgrade tmt".into(),
        });
    }
    let formula = program.iter().skip_while(|&part| part != "Cellar").nth(1)?;
    let command = format!("brew upgrade {}", word(formula.as_ref()));
    Some(InstalledBy::Manual { installed_by: "Homebrew", command })
}

fn packaged(program: &Path, &(manager, query, upgrade): &Manager) -> Option<InstalledBy> {
    environment::on_path(manager)?;
    let (tool, options) = query.split_first()?;
    let running = spawn::start(Command::new(tool).args(options).arg(program)).ok()?;
    let answer = running.finish(&[], 1 << 16, Deadline::after_ms(20_000)).ok()?;
    if !answer.success {
        return None;
    }
    let names = String::from_utf8(answer.stdout).ok()?;
    let package = names.lines().last()?.split(':').next()?.trim();
    let command = format!("{upgrade} {}", shell_word(package));
    Some(InstalledBy::Manual { installed_by: manager, command })
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
