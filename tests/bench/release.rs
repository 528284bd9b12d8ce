//! The first release, which some budgets are multiples of.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::plan::Plan;
use crate::report::Row;

const COMMIT: &str = "9f6bcc7";

/// `TMT_BENCH_RELEASE`, or a build from git's history. Without either, a row with this label says so.
pub fn binary(plan: &mut Plan, label: &'static str) -> Option<PathBuf> {
    let found = std::env::var_os("TMT_BENCH_RELEASE").map(PathBuf::from).or_else(build);
    if found.is_none() {
        plan.row(move |_| Row::new(label, format!("{COMMIT} is missing")));
    }
    found
}

fn build() -> Option<PathBuf> {
    let tree = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(format!("release-{COMMIT}"));
    let binary = tree.join("target/release/tmt");
    if !binary.exists() {
        eprintln!("Building {COMMIT} in {}", tree.display());
        let script = r#"mkdir -p "$1" && git archive "$0" | tar -xC "$1" && cd "$1" &&
            cargo build --quiet --offline --release --target-dir target"#;
        let mut build = Command::new("sh");
        build.args(["-c", script, COMMIT]).arg(&tree).current_dir(env!("CARGO_MANIFEST_DIR"));
        build.status().ok()?;
    }
    binary.exists().then_some(binary)
}
