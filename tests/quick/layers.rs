//! The map in src/lib.rs is true: imports point down it, no feature imports another, and only
//! `sys` is unsafe.

use std::fs;
use std::path::{Path, PathBuf};

const FEATURES: [&str; 4] = ["pair", "room", "relay", "exchange"];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => [path.with_extension("rs")].into_iter().filter(|it| it.exists()).collect(),
    }
}

#[test]
fn imports_point_down_the_map_and_only_sys_is_unsafe() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let rows: Vec<Vec<&str>> = (lib.lines().filter(|line| line.starts_with("//! |")))
        .map(|line| line.split("[`").skip(1).map(|it| it.split('`').next().unwrap()).collect())
        .collect();
    let modules = lib.matches("\npub mod ").count() + lib.matches("\nmod ").count();
    assert_eq!(rows.concat().len(), modules, "a module is off the map");

    let mut faults = Vec::new();
    for (depth, row) in rows.iter().enumerate() {
        for path in row.iter().flat_map(|module| sources(&src.join(module))) {
            let text = fs::read_to_string(&path).unwrap();
            let mut above = rows[..depth].concat();
            if FEATURES.contains(&row[0]) {
                above.extend(FEATURES.iter().filter(|it| **it != row[0]));
            }
            let above = above.into_iter().map(|it| format!("crate::{it}"));
            let unsafety = ["unsafe {", "unsafe fn"].map(String::from);
            for forbidden in above.chain(unsafety.into_iter().filter(|_| *row != ["sys"])) {
                let is_whole = |rest: &str| !rest.starts_with(|c: char| c.is_alphabetic());
                if text.split(&forbidden).skip(1).any(is_whole) {
                    faults.push(format!("{}: {forbidden}", path.display()));
                }
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn only_the_writer_changes_a_request() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let writes = |path: &PathBuf| {
        let text = fs::read_to_string(path).unwrap();
        ["UPDATE requests", "INTO requests", "DELETE FROM requests"]
            .iter()
            .any(|sql| text.contains(sql))
    };
    let writers: Vec<PathBuf> = sources(&src).into_iter().filter(writes).collect();
    assert_eq!(writers, [src.join("exchange/writer.rs")]);
}
