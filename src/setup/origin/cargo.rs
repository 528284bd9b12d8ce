//! What `cargo install` recorded about us, turned back into its command line.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use crate::json::Json;
use crate::sys::input;
use crate::text::percent_decoded;

const CRATE: &str = env!("CARGO_PKG_NAME");

pub(crate) struct CargoInstall {
    /// What follows `cargo`.
    pub(crate) arguments: Vec<OsString>,
}

impl CargoInstall {
    pub(crate) fn of(program: &Path) -> Option<CargoInstall> {
        let root = program.parent()?.parent()?;
        let record = input::read_file(&root.join(".crates2.json"), 16 << 20).ok()?;
        let record = Json::parse(std::str::from_utf8(&record).ok()?).ok()?;
        // A key is `NAME VERSION (SOURCE)`.
        let (source, install) =
            record.get("installs")?.as_object()?.iter().find_map(|(key, details)| {
                let (_, source) = key.strip_prefix(CRATE)?.strip_prefix(' ')?.split_once(" (")?;
                Some((source.strip_suffix(')')?, details))
            })?;
        let mut arguments = ["install", "--locked", "--root"].map(OsString::from).to_vec();
        arguments.push(root.into());
        arguments.extend(source_arguments(source)?);
        arguments.extend(build_arguments(install).into_iter().map(OsString::from));
        Some(CargoInstall { arguments })
    }

    /// Whether the source names one commit, so that installing again brings nothing new.
    pub(crate) fn is_pinned(&self) -> bool {
        self.arguments.iter().any(|argument| argument == "--tag" || argument == "--rev")
    }
}

fn source_arguments(source: &str) -> Option<Vec<OsString>> {
    let decoded = |text| OsString::from_vec(percent_decoded(text));
    let (kind, url) = source.split_once('+')?;
    Some(match kind {
        "path" => vec!["--path".into(), decoded(url.strip_prefix("file://")?)],
        "git" => {
            let url = url.split('#').next()?;
            let (url, query) = url.split_once('?').unwrap_or((url, ""));
            let mut arguments = vec!["--git".into(), url.into(), CRATE.into()];
            if let Some((key @ ("branch" | "tag" | "rev"), name)) = query.split_once('=') {
                arguments.extend([format!("--{key}").into(), decoded(name)]);
            }
            arguments
        }
        "registry" => vec!["--index".into(), url.into(), CRATE.into()],
        "sparse" => vec!["--index".into(), source.into(), CRATE.into()],
        _ => return None,
    })
}

fn build_arguments(install: &Json) -> Vec<&str> {
    let mut arguments = Vec::new();
    for (key, flag) in
        [("all_features", "--all-features"), ("no_default_features", "--no-default-features")]
    {
        arguments.extend(install.get(key).and_then(Json::as_bool).filter(|&on| on).map(|_| flag));
    }
    let features = install.get("features").and_then(Json::as_array).unwrap_or_default();
    arguments.extend(
        features.iter().filter_map(Json::as_str).flat_map(|feature| ["--features", feature]),
    );
    for (key, option) in [("profile", "--profile"), ("target", "--target")] {
        let value = install.get(key).and_then(Json::as_str);
        arguments.extend(value.into_iter().flat_map(|argument| [option, argument]));
    }
    arguments
}
