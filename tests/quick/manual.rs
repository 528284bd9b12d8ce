//! The manual, the README and the skills are held to the program: nothing is undocumented, and
//! every command that they show is one that the real parser takes.

use std::fs;
use std::path::{Path, PathBuf};

use tmt::cli::{self, NATIVE, dialect, parse::parse};
use tmt::cmd::table::Command;

fn files_under(path: impl AsRef<Path>) -> Vec<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn read(path: impl AsRef<Path>) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn pages() -> Vec<PathBuf> {
    let is_page = |it: &PathBuf| it.extension().is_some_and(|section| section.len() == 1);
    files_under("man").into_iter().filter(is_page).collect()
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).any(|it| it == word)
}

/// A command is in the page that lists its name. A subcommand with none is in its command's.
fn find_gaps(command: &Command, name: String, outer_page: Option<&str>, gaps: &mut Vec<String>) {
    let is_named =
        |line: &str| line.strip_prefix(".Nm ").is_some_and(|it| it.trim_end_matches(" ,") == name);
    let own_page = pages().iter().map(read).find(|page| page.lines().any(is_named));
    let Some(page) = own_page.as_deref().or(outer_page) else { return gaps.push(name) };
    let page = page.replace("\\-", "-");
    let words = command.aliases.iter().chain([&command.name]).filter(|it| !has_word(&page, it));
    gaps.extend(words.map(|word| format!("{name}: {word}")));
    for option in command.options {
        if !has_word(&page, &format!("-{}", option.long))
            && !has_word(&page, &format!("--{}", option.long))
        {
            gaps.push(format!("{name}: --{}", option.long));
        }
    }
    if own_page.is_some() && !page.contains(".Bd -literal") && !page.contains(".Dl ") {
        gaps.push(format!("{name}: examples"));
    }
    for subcommand in command.subcommands.iter().filter(|it| !it.hidden) {
        find_gaps(subcommand, format!("{name}-{}", subcommand.name), Some(&page), gaps);
    }
}

#[test]
fn every_command_and_option_is_in_its_page_and_every_page_in_the_overview() {
    let mut gaps = Vec::new();
    for command in NATIVE.commands().filter(|it| !it.hidden) {
        find_gaps(command, format!("tmt-{}", command.name), None, &mut gaps);
    }
    let overview = read("man/tmt.1");
    for page in pages().iter().filter(|it| !it.ends_with("tmt.1")) {
        let reference = page.file_name().unwrap().to_str().unwrap().replace('.', " ");
        if !overview.contains(&format!("Xr {reference}")) {
            gaps.push(format!("tmt: {reference}"));
        }
    }
    assert_eq!(gaps, [""; 0]);
}

/// The pages that may document the codes declared in a source file.
fn pages_for(source: &Path) -> Vec<PathBuf> {
    let source = source.to_str().unwrap().rsplit_once("/src/").unwrap().1;
    let family = ["room", "pair"].into_iter().find(|it| source.contains(it));
    let mut pages = pages();
    pages.retain(|page| {
        let name = page.file_name().unwrap().to_str().unwrap();
        !name.starts_with("tmt-from-")
            && family.is_none_or(|it| name.starts_with(&format!("tmt-{it}")))
    });
    pages
}

/// Codes are declared one at a time, as in `Code::failure("NAME")`, or listed in `codes! { }`.
fn codes_in(source: &str) -> Vec<&str> {
    let mut codes = Vec::new();
    for kind in ["failure", "missing", "timeout", "conflict"] {
        let start = format!("Code::{kind}(");
        for declaration in source.split(start.as_str()).skip(1) {
            let name = declaration.split('"').nth(1);
            codes.push(name.expect("a code is declared by its name in quotes"));
        }
    }
    for list in source.split("\ncodes! {").skip(1) {
        let words = list.split('}').next().unwrap().split([' ', '\n', ';']);
        codes.extend(words.filter(|it| !it.is_empty() && !it.ends_with(':')));
    }
    codes
}

#[test]
fn every_error_code_is_in_the_manual() {
    let (mut found, mut gaps) = (Vec::new(), Vec::new());
    for source in
        files_under("src").into_iter().filter(|it| it.extension().is_some_and(|it| it == "rs"))
    {
        let text = read(&source);
        let codes = codes_in(&text);
        if codes.is_empty() {
            assert!(!text.contains("Code::$"), "{} declares codes unseen", source.display());
            continue;
        }
        let manual: String = pages_for(&source).iter().map(read).collect();
        for code in codes {
            if !has_word(&manual, code) {
                gaps.push(format!("{code} of {}", source.display()));
            }
            found.push(code.to_owned());
        }
    }
    assert!(
        found.len() > 115 && found.iter().any(|it| it == "STALE_LEASE"),
        "only {} codes were found: has their declaration changed?",
        found.len()
    );
    assert_eq!(gaps, [""; 0]);
}

/// The lines that are shown as code: of literal blocks in a page, and of fences and spans in Markdown.
fn code_in(path: &Path) -> Vec<String> {
    let text = read(path);
    let mut code: Vec<String> = Vec::new();
    if path.extension().is_some_and(|it| it == "md") {
        for (n, part) in text.split("```").enumerate() {
            if n % 2 == 1 {
                code.extend(part.lines().map(String::from));
            } else {
                code.extend(
                    part.split('`').skip(1).step_by(2).map(|it| it.replace('\n', " ") + " …"),
                );
            }
        }
    } else {
        let text =
            text.replace("\\e\n", " ").replace("\\-", "-").replace("\\&", "").replace("\\(aq", "'");
        for block in text.split(".Bd -literal").skip(1) {
            code.extend(block.split(".Ed").next().unwrap().lines().map(String::from));
        }
        code.extend(text.lines().filter_map(|it| it.strip_prefix(".Dl ")).map(String::from));
        let mentions = text.lines().filter_map(|it| it.strip_prefix(".Ic "));
        code.extend(
            mentions
                .map(|it| it.trim_end_matches([' ', '.', ',', ':', ';', ')']).to_owned() + " …"),
        );
    }
    code
}

/// A line's simple commands, split into words as a shell would. A column of a table ends one too.
fn commands_in(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut word, mut quote) = (vec![Vec::new()], None::<String>, None);
    let line = line.replace("<text>", "TEXT").replace("<message...>", "TEXT") + " ";
    let mut previous = '\0';
    for c in line.chars() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => (quote, word) = (Some(c), Some(word.unwrap_or_default())),
            (None, '#') if word.is_none() => break,
            (None, ' ' | '|' | '&' | ';' | '<' | '>' | '(' | ')') => {
                commands.last_mut().unwrap().extend(word.take());
                if c != ' ' || previous == ' ' {
                    commands.push(Vec::new());
                }
            }
            _ => word.get_or_insert_default().push(c),
        }
        previous = c;
    }
    commands.last_mut().unwrap().extend(word);
    commands
}

/// Why the parser refuses this, if it is one of our commands and it does.
fn refusal(words: &[String]) -> Option<Option<String>> {
    let words = words.strip_prefix(&["$".to_owned()]).unwrap_or(words);
    let (program, rest) = words.split_first()?;
    let spelling =
        dialect::named(program.as_ref()).or((program == "tmt").then_some(&cli::NATIVE))?;
    // A mention in a sentence may stop short, or stand for any command.
    let (mention, rest) =
        rest.strip_suffix(&["…".to_owned()]).map_or((false, rest), |it| (true, it));
    let is_placeholder = |it: &&String| ["COMMAND", "VERB", "..."].contains(&it.as_str());
    let rest: Vec<&String> = rest.iter().take_while(|it| !is_placeholder(it)).collect();
    let error = parse(spelling, rest).line.err().map(|it| it.to_string());
    Some(error.filter(|it| !(mention && it.contains(" needs "))))
}

#[test]
fn every_command_that_is_shown_parses() {
    let (mut count, mut faults) = (0, Vec::new());
    for path in [pages(), files_under("skills"), files_under("README.md")].concat() {
        for words in code_in(&path).iter().flat_map(|line| commands_in(line)) {
            let Some(refusal) = refusal(&words) else { continue };
            count += 1;
            faults.extend(
                refusal.map(|why| format!("{}: {}: {why}", path.display(), words.join(" "))),
            );
        }
    }
    assert!(count > 150, "only {count} commands were found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_wrong_command_would_be_caught() {
    for wrong in ["$ git diff | tmt talk reviewer --stdn", "tmt tlak x y  # comment", "tmt add %3"]
    {
        assert!(
            commands_in(wrong).iter().any(|it| matches!(refusal(it), Some(Some(_)))),
            "{wrong}"
        );
    }
}
