//! What the source may depend on: no files import each other in a circle, and the layers below
//! `cmd` learn who calls from their invocation alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Such as `["peer", "roster"]`.
type Module = Vec<String>;

/// Each module's code, without its comments and unit tests.
fn sources() -> BTreeMap<Module, String> {
    fn read(path: &Path, module: Module, found: &mut BTreeMap<Module, String>) {
        if path.is_dir() {
            for entry in fs::read_dir(path).unwrap() {
                let path = entry.unwrap().path();
                let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
                let own = Some(stem).filter(|stem| stem != "mod" && stem != "lib");
                read(&path, module.iter().cloned().chain(own).collect(), found);
            }
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            found.insert(module, code.join("\n"));
        }
    }
    let mut found = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), &mut found);
    let all = found.clone();
    found.retain(|module, _| {
        let Some((name, parent)) = module.split_last() else { return true };
        !all.get(parent).is_some_and(|code| code.contains(&format!("#[cfg(test)]\nmod {name};")))
    });
    found
}

/// The paths at the start of this text, such as both of `a::{b, c::d}`, and what follows them.
fn paths(text: &str) -> (Vec<Module>, &str) {
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut all = Vec::new();
        while !rest.trim_start().starts_with('}') {
            let (more, after) = paths(rest.trim_start());
            all.extend(more);
            rest = after[after.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return (all, &rest.trim_start()[1..]);
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![Vec::new()], rest), paths);
    (tails.into_iter().map(|tail| [vec![word.to_owned()], tail].concat()).collect(), rest)
}

/// Every path in a module's code that begins with `crate` or `super`, from the crate's root.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
    let starts = starts.filter(|(at, _)| !code[..*at].ends_with(':'));
    let mut found = Vec::new();
    for path in starts.flat_map(|(at, _)| paths(&code[at..]).0) {
        let mut absolute = module.clone();
        for word in path {
            match word.as_str() {
                "crate" => absolute.clear(),
                "super" => drop(absolute.pop()),
                _ => absolute.push(word),
            }
        }
        found.push(absolute);
    }
    found
}

/// The part of a folder that has this name, or from which the folder's `mod.rs` takes it.
fn part_with(sources: &BTreeMap<Module, String>, folder: &[String], name: &str) -> Option<String> {
    let is_part = |name: &str| sources.contains_key(&[folder, &[name.to_owned()]].concat());
    if is_part(name) {
        return Some(name.to_owned());
    }
    let mut used = sources.get(folder)?.split("use ").skip(1).flat_map(|rest| paths(rest).0);
    used.find(|path| is_part(&path[0]) && path.last().unwrap() == name).map(|path| path[0].clone())
}

/// The parts of a folder may not import each other in a circle; a folder inside it is one part.
/// They may all use what its `mod.rs` itself defines.
fn circles(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let mut edges: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
    for (module, code) in sources {
        for path in imports(module, code) {
            let shared = module.iter().zip(&path).take_while(|(one, other)| one == other).count();
            let folder = &module[..shared];
            if shared < module.len()
                && let Some(part) =
                    path.get(shared).and_then(|name| part_with(sources, folder, name))
                && part != module[shared]
            {
                let from = edges.entry(module[..=shared].to_vec()).or_default();
                from.insert([folder, &[part]].concat());
            }
        }
    }
    let mut found = Vec::new();
    for start in edges.keys() {
        // Breadth first, through later parts only: the shortest circle, named once.
        let (mut routes, mut seen, mut next) = (vec![vec![start]], BTreeSet::new(), 0);
        while let Some(route) = routes.get(next).cloned() {
            let onward = edges.get(*route.last().unwrap()).into_iter().flatten();
            if onward.clone().any(|part| part == start) {
                found.push(route.iter().map(|part| part.join("/")).collect::<Vec<_>>().join(" > "));
                break;
            }
            let unseen = onward.filter(|part| *part > start && seen.insert(*part));
            routes.extend(unseen.map(|part| [&route[..], &[part]].concat()));
            next += 1;
        }
    }
    found
}

#[test]
fn a_circle_is_found_through_braces_folders_and_re_exports() {
    let module = |path: &str| path.split('/').map(String::from).collect();
    let sources = [
        ("top", "pub use two::Two;"),
        ("top/one", ""),
        ("top/one/inner", "use crate::top::{Shared, Two as Other};"),
        ("top/two", "fn f() { super::one::inner::g() }"),
        ("top/three", "use super::{one::{self, inner}, Two};"),
    ];
    let sources = sources.map(|(path, code)| (module(path), code.to_owned())).into();
    assert_eq!(circles(&sources), ["top/one > top/two"]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    // These three types hold each other: a spec has a reader, which reads a process of that spec.
    let recursive_types = "agent/reader > agent/running > agent/spec";
    let mut found = circles(&sources());
    found.retain(|circle| circle != recursive_types);
    assert_eq!(found, [""; 0]);
}

#[test]
fn only_the_invocation_asks_the_process_who_is_calling() {
    // What is spelled, and the only places below `cmd` that may spell it.
    let rules: &[(&[&str], &[&str])] = &[
        (&["set_var(", "remove_var(", "Invocation::default", "Variables::default"], &[]),
        (&["set_current_dir("], &["sys/"]),
        (&["env::current_dir"], &["peer/invocation"]),
        // Codex is told which variables to pass on, and a host's command is denied them.
        (
            &["\"TMUX_PANE\"", "\"CMUX_SURFACE_ID\"", "\"CMUX_PANEL_ID\""],
            &["agent/codex", "link/transport", "mux/"],
        ),
        // Those with no comment read where the user's files are, or what the terminal can show.
        (
            &["env::var", "environment::variable", "path_variable", "{variable", " variable}"],
            &[
                "sys/environment",
                "store/home",
                "store/sandbox",
                "setup/",
                "output",
                "tui/screen",
                // A switch for how tmux is run.
                "mux/tmux/client",
                // Whether this process is in a sandbox.
                "program",
                // In place of an agent's own variables, where those cannot be read.
                "agent/running",
                // Whether an agent has a home other than the user's.
                "peer/identity/remembered",
                // What to keep from a child.
                "agent/channel",
                "link/transport",
            ],
        ),
    ];
    let mut faults = Vec::new();
    for (module, code) in sources() {
        let path = module.join("/");
        if path.starts_with("cli") || path.starts_with("cmd") {
            continue;
        }
        for (spellings, places) in rules {
            if !places.iter().any(|place| path.starts_with(place)) {
                let spelled = spellings.iter().filter(|spelling| code.contains(**spelling));
                faults.extend(spelled.map(|spelling| format!("{path}: {spelling}")));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
