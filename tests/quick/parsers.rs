//! Seeded property tests of what reads outside text. `make stress` makes them longer.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use tmt::cli::{NATIVE, parse::parse};
use tmt::exchange::Receipt;
use tmt::json::{Document, Json, Object};
use tmt::link::message::Incoming;
use tmt::peer::address::{PaneAddress, Window, is_pane_shaped};
use tmt::peer::identity::Name;
use tmt::rpc::{self, LineDecoder, RpcMessage};
use tmt::text::{duration, sanitize, timestamp};

use crate::support::{self, Rng, Team};

const KEYS: &[&str] = &["a", "b", "$config", "é\"", ""];

/// Each round has its number as its seed, and a failure names it.
fn rounds(property: impl Fn(&mut Rng)) {
    for seed in 0..support::rounds(1000) {
        let round = std::panic::AssertUnwindSafe(|| property(&mut Rng::new(seed)));
        assert!(std::panic::catch_unwind(round).is_ok(), "in round {seed}");
    }
}

fn any_json(rng: &mut Rng, depth: usize) -> Json {
    match rng.below(if depth == 0 { 4 } else { 6 }) {
        0 => Json::Null,
        1 => rng.one_in(2).into(),
        2 => Json::Number((*rng.pick(&["0", "-1.50", "1E+400", "12345678901234567890123"])).into()),
        3 => rng.text(5).into(),
        4 => Json::array((0..rng.below(4)).map(|_| any_json(rng, depth - 1))),
        _ => any_object(rng, depth - 1),
    }
}

fn any_object(rng: &mut Rng, depth: usize) -> Json {
    let members = 0..rng.below(4);
    members.fold(Object::new(), |it, _| it.with(*rng.pick(KEYS), any_json(rng, depth))).into()
}

fn as_a_person_saves(rng: &mut Rng, value: &Json) -> String {
    let text = if rng.one_in(4) { value.compact() } else { value.pretty() };
    let newline = *rng.pick(&["\n", "\r\n", " \n\n"]);
    let indent = *rng.pick(&["", "\t", "  "]);
    let lines = text.lines().map(|line| {
        let content = line.trim_start_matches(' ');
        indent.repeat(line.len() - content.len()) + content
    });
    format!("{}{}\n", rng.pick(&["", "\u{feff}", " "]), lines.collect::<Vec<_>>().join(newline))
}

/// What setting a value, or removing it with `None`, should leave. `None` where it cannot be done.
fn edited(root: &Json, path: &[&'static str], value: Option<&Json>) -> Option<Json> {
    let (mut object, (key, rest)) = (root.as_object()?.clone(), path.split_first()?);
    match (rest, value) {
        ([], Some(value)) => object.set(*key, value.clone()),
        ([], None) => object.get(key).is_some().then(|| object.remove(key))?,
        _ => {
            let inner = object.get(key).cloned().unwrap_or(Object::new().into());
            object.set(*key, edited(&inner, rest, value)?);
        }
    }
    Some(object.into())
}

#[test]
fn any_command_line_gives_a_command_that_fits_or_a_clear_error() {
    let samples = [
        "--timeout 5 -vf talk a b --identity=c --json",
        "reply id --receipt r --message -- --json",
        "x --identity a ack id --revision 1",
        "config set -g key value",
        "preamble set a -- b -c",
        "help role set -h",
    ];
    rounds(|rng| {
        let sample = rng.pick(&samples).as_bytes();
        let line = rng.mutate_bytes(sample);
        let words = line.split(|&it| it == b' ').map(|it| OsString::from_vec(it.into()));
        match parse(&NATIVE, words).line {
            Ok(parsed) => {
                let Some(command) = parsed.path.last() else { return };
                let takes = |long| command.all_options().any(|it| it.long == long);
                assert!(parsed.args.options.iter().all(|(long, _)| takes(*long)));
            }
            Err(error) => assert!(error.code.status == 1 && error.message.contains("--help")),
        }
    });
}

#[test]
fn text_in_a_value_or_after_two_hyphens_is_never_an_option() {
    rounds(|rng| {
        let text = format!("{}{}", rng.pick(&["", "--json", "-h", "-", "="]), rng.text(2));
        let joined = format!("--message={text}");
        for words in [&["talk", "a", "--"][..], &["reply", "a", "--message"], &["reply", "a"]] {
            let last = if words.len() == 3 { &text } else { &joined };
            let parsed = parse(&NATIVE, words.iter().copied().chain([last.as_str()]));
            let was_left_out = words[words.len() - 1] == "--message"
                && matches!(text.split('=').next(), Some("--json" | "-h"))
                && !text.contains(char::is_whitespace);
            if was_left_out {
                assert!(!parsed.json && parsed.line.is_err());
                continue;
            }
            let args = parsed.line.unwrap().args;
            let values = args.operands.iter().skip(1).chain(args.options.iter().map(|it| &it.1));
            assert!(!parsed.json && values.eq([text.as_str()]));
        }
    });
}

#[test]
fn an_address_reads_back_and_is_never_also_a_name() {
    rounds(|rng| {
        let (window, pane) = (rng.next() as u32, rng.below(100) as u32);
        let session = *rng.pick(&["work", "a.b", "7", "%1", "漢"]);
        let full = format!("{session}:{window}.{pane}");
        let (session, window) = (Some(session), Window::Index(window));
        assert_eq!(
            PaneAddress::parse(&full),
            Some(PaneAddress::Window { session, window, pane: Some(pane) })
        );
        assert!(is_pane_shaped(&full));

        let sample = *rng.pick(&[full.as_str(), "%12", "1.2", ":2", "Ａnn"]);
        let text = rng.mutate(sample);
        if let Some(PaneAddress::Id(id)) = PaneAddress::parse(&text) {
            assert_eq!(text[1..].parse::<u64>().ok(), id.to_string()[1..].parse().ok());
        }
        if let Ok(name) = Name::parse(&text) {
            assert!(!is_pane_shaped(&name.display) && !is_pane_shaped(&name.canonical));
            assert_eq!(Name::parse(&name.display).unwrap().canonical, name.canonical);
        }
    });
}

#[test]
fn a_duration_is_exact_and_has_only_the_documented_form() {
    rounds(|rng| {
        let units = [("", 1000), ("ms", 1), ("S", 1000), ("m", 60_000), ("H", 3_600_000)];
        let ((unit, ms), thousandths) = (*rng.pick(&units), rng.below(10_000_000) as u64);
        let text = format!("{}.{:03}{unit}", thousandths / 1000, thousandths % 1000);
        assert_eq!(duration::parse(&text), Some(Duration::from_micros(thousandths * ms)));

        let mutant = rng.mutate(&text).to_ascii_lowercase();
        if duration::parse(&mutant).is_some() {
            let number = ["ms", "s", "m", "h", ""].iter().find_map(|it| mutant.strip_suffix(it));
            let parts: Vec<_> = number.unwrap().split('.').collect();
            assert!(parts.len() <= 2 && parts.into_iter().all(tmt::text::is_digits), "{mutant}");
        }
    });
}

#[test]
fn timestamps_agree_with_sqlite_and_read_back() {
    let sqlite = rusqlite::Connection::open_in_memory().unwrap();
    rounds(|rng| {
        let ms = (rng.next() % 250_000_000_000_000) as i64;
        let sql = "SELECT strftime('%Y-%m-%dT%H:%M:%S', ?, 'unixepoch')";
        let seconds: String = sqlite.query_row(sql, [ms / 1000], |row| row.get(0)).unwrap();
        let text = timestamp::iso(ms);
        assert_eq!(text, format!("{seconds}.{:03}Z", ms % 1000));
        assert_eq!(timestamp::parse_iso(&text), Some(ms));
        assert_eq!(timestamp::parse_iso(&text.replace('Z', "-01:30")), Some(ms + 5_400_000));
        let mutant = timestamp::parse_iso(&rng.mutate(&text));
        assert!(mutant.is_none_or(|it| it.abs() < 260_000_000_000_000));
    });
}

#[test]
fn json_reads_back_and_is_accepted_just_where_sqlite_accepts_it() {
    let sqlite = rusqlite::Connection::open_in_memory().unwrap();
    rounds(|rng| {
        let value = any_json(rng, 3);
        let text = as_a_person_saves(rng, &value);
        assert_eq!(Json::parse(&text), Ok(value));

        // SQLite stops at a NUL, and takes no byte-order mark.
        let mutant = rng.mutate(&text).replace(['\0', '\u{feff}'], "");
        let valid = sqlite.query_row("SELECT json_valid(?)", [&mutant], |row| row.get(0)).unwrap();
        match Json::parse(&mutant) {
            Ok(value) => assert!(valid && Json::parse(&value.compact()) == Ok(value), "{mutant}"),
            Err(error) => assert!(!valid || error.problem.contains("deep"), "{mutant}"),
        }
    });
    assert!(Json::parse(&"[".repeat(1 << 20)).is_err());
}

#[test]
fn an_edit_in_place_changes_its_key_and_nothing_else() {
    rounds(|rng| {
        let mut value = any_object(rng, 2);
        let mut document = Document::parse(&as_a_person_saves(rng, &value)).unwrap();
        for _ in 0..4 {
            let path: Vec<_> = (0..=rng.below(3)).map(|_| *rng.pick(KEYS)).collect();
            let new = Some(any_json(rng, 1)).filter(|_| !rng.one_in(3));
            let (before, expected) =
                (document.text().to_owned(), edited(&value, &path, new.as_ref()));
            if value.at(&path).is_none_or(|it| it.as_array().is_none()) {
                assert!(!document.remove_items(&path, |_| true), "{path:?} in {before}");
            }
            let done = match &new {
                Some(new) => document.set(&path, new),
                None => document.remove(&path),
            };
            assert_eq!(done, expected.is_some(), "{path:?} in {before}");
            assert!(done || document.text() == before);
            // Adding a key beside others and removing it again leaves every byte as it was.
            let had_siblings = value.at(&path[..path.len() - 1]).and_then(Json::as_object);
            if done && value.at(&path).is_none() && had_siblings.is_some_and(|it| !it.is_empty()) {
                let mut undone = Document::parse(document.text()).unwrap();
                assert!(undone.remove(&path) && undone.text() == before, "{path:?} in {before}");
            }
            value = expected.unwrap_or(value);
            assert_eq!(Json::parse(document.text()).as_ref(), Ok(&value));
        }
    });
}

#[test]
fn a_mangled_file_with_comments_is_refused_or_stays_editable() {
    let sample =
        "// top\n{ /* a */ \"a\": [1, // one\n 2], \"b\": { // none\n }, // b\n \"a\": {} }";
    rounds(|rng| {
        let Ok(mut document) = Document::parse_with_comments(&rng.mutate(sample)) else { return };
        let path = [*rng.pick(KEYS), *rng.pick(KEYS)];
        if document.set(&path, &Json::Null) {
            assert_eq!(document.value().at(&path), Some(&Json::Null));
        }
        document.remove(&path[..1]);
        assert_eq!(document.value().get(path[0]), None, "{}", document.text());
    });
}

#[test]
fn a_mistyped_receipt_is_never_taken_for_the_right_one() {
    rounds(|rng| {
        let id = format!("req_{}", rng.next());
        let receipt = Receipt::new(&id);
        let typed = rng.mutate(receipt.as_str());
        assert_eq!(
            Receipt::parse(&typed, &id).is_ok_and(|it| it == receipt),
            typed == receipt.as_str()
        );
    });
}

#[test]
fn harmless_text_has_no_controls_and_plain_text_is_unchanged() {
    rounds(|rng| {
        let text = sanitize::lines(&rng.text(12));
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        assert_eq!(sanitize::lines(&text), text);
    });
}

#[test]
fn a_mangled_answer_from_tmux_gives_a_document_and_never_a_crash() {
    let team = Team::new();
    let splice = "head -c $FROM answer; cat junk; tail -c +$TO answer";
    team.before_tmux("*", &format!("\"$tmux\" \"$@\" >answer; {splice}; exit"));
    for seed in 0..support::rounds(20) {
        let mut rng = Rng::new(seed);
        let from = 1 + rng.below(1500);
        team.write("junk", rng.mutate_bytes(b"%1 7\n"));
        let line = *rng.pick(&["list --json", "whoami --json", "check %1 --json"]);
        let to = from + rng.below(60);
        let outcome =
            team.lead(line).env("FROM", from.to_string()).env("TO", to.to_string()).output();
        let failed = outcome.json().get("error").is_some();
        assert_eq!(failed, [1, 3].contains(&outcome.status), "in round {seed}: {outcome:?}");
    }
}

#[test]
fn rpc_lines_read_alike_however_they_are_cut_and_a_bad_one_costs_no_other() {
    const LIMIT: usize = 400;
    let samples = [
        r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"ask"}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"é"}}"#,
        r#"{"jsonrpc":"2.0","id":"a","error":{"code":-1,"message":"no","data":[1]}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{}}"#,
    ];
    rounds(|rng| {
        let sample = rng.pick(&samples).as_bytes();
        let mut bytes = rng.mutate_bytes(sample).repeat(*rng.pick(&[1, 1, 1, 9]));
        let params = Json::from(rng.text(2));
        let last = RpcMessage::Call { id: rng.next().into(), method: "m".into(), params };
        bytes.extend(format!("\n{}", last.clone().into_line()).bytes());
        let whole = LineDecoder::new(LIMIT).feed(&bytes);

        let (mut decoder, mut pieces) = (LineDecoder::new(LIMIT), Vec::new());
        bytes.chunks(1 + rng.below(90)).for_each(|piece| pieces.extend(decoder.feed(piece)));
        assert_eq!(pieces, whole);
        assert_eq!(whole.last(), Some(&Ok(last)));
        for line in whole {
            match line {
                Ok(message) => {
                    assert_eq!(
                        RpcMessage::parse(message.clone().into_line().as_bytes()),
                        Ok(message)
                    )
                }
                Err(bad) => {
                    assert!([rpc::PARSE_ERROR, rpc::INVALID_REQUEST].contains(&bad.fault.code))
                }
            }
        }
    });
}

#[test]
fn what_a_link_takes_from_a_host_is_bounded_and_harmless() {
    let samples = [
        r#"{"jsonrpc":"2.0","method":"tmt/greeting","params":{"protocol":1,"version":"0.3"}}"#,
        r#"{"jsonrpc":"2.0","id":3,"method":"state","params":{"id":"req_1","state":"working"}}"#,
        r#"{"jsonrpc":"2.0","id":4,"error":{"message":"no","data":{"code":"A_B","status":3}}}"#,
    ];
    rounds(|rng| {
        let hostile = Json::from(rng.text(6).repeat(*rng.pick(&[1, 900]))).compact();
        let sample =
            rng.pick(&samples).replace(*rng.pick(&["\"no\"", "\"A_B\"", "\"0.3\""]), &hostile);
        let mut bytes =
            if rng.one_in(2) { rng.mutate_bytes(sample.as_bytes()) } else { sample.into() };
        bytes.push(b'\n');
        let messages = LineDecoder::new(rpc::MAX_LINE_BYTES).feed(&bytes).into_iter().flatten();
        for incoming in messages.filter_map(Incoming::of) {
            let (text, limit) = match incoming {
                Incoming::Greeting(greeting) => (greeting.version, 40),
                Incoming::Answer { result: Err(refusal), .. } => {
                    assert!((1..=5).contains(&refusal.status) && refusal.code.len() <= 40);
                    assert!(refusal.code.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
                    (refusal.message, 2000)
                }
                Incoming::Answer { .. } | Incoming::Call { .. } => continue,
            };
            assert!(text.chars().count() <= limit && !text.contains(char::is_control));
        }
    });
}

#[test]
fn what_is_kept_of_any_copy_of_a_transcript_is_kept_again_unchanged() {
    use tmt::agent::transcript::copy::checked;
    rounds(|rng| {
        let mut event = || {
            let kind = *rng.pick(&["prompt", "tool", "ended", "limit-resets", "api-error", "x"]);
            let at = *rng.pick(&[0, 1_800_000_000_000, -1, i64::MAX]);
            let shaped = Json::Array(vec![kind.into(), any_json(rng, 0), at.into()]);
            if rng.one_in(4) { any_json(rng, 2) } else { shaped }
        };
        let events: Vec<Json> = (0..6).map(|_| event()).collect();
        Json::parse(&checked(&events, *rng.pick(&[i64::MIN, i64::MAX]))).unwrap();
        let kept = checked(&events, 5);
        assert_eq!(checked(Json::parse(&kept).unwrap().as_array().unwrap(), 0), kept);
    });
}
