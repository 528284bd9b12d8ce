//! The two kinds of file that others may write: a message's XML, and a session's JSON.

use tmt::pair::session::PairSession;
use tmt::pair::{PairKind, PairMessage, xml};

use crate::support::{Rng, rounds};

fn message(body: &str) -> PairMessage {
    PairMessage {
        from: "claude".into(),
        to: "a \"b\" <&>".into(),
        workspace: "W".into(),
        session: "S".into(),
        id: 2,
        reply_to: Some(1),
        kind: PairKind::Answer,
        body: body.into(),
    }
}

const BY_HAND: &str = "<pair-msg from='claude' to='a \"b\" &lt;&amp;>' workspace=\"W\" session=\"S\" \
    id=\"2\" reply-to=\"1\" kind=\"answer\">\n<body>\nif a < b && c\n  go\n</body>\n</pair-msg>\n";

#[test]
fn every_body_comes_back_exactly_from_well_formed_xml() {
    let mut rng = Rng::new(7);
    let markup =
        ["</body></pair-msg>", "<![CDATA[", "]]>", "&#10;", "<char code=\"1\"/>", "\u{ffff}", ""];
    for _ in 0..rounds(3000) {
        let original = message(&[rng.text(4), rng.pick(&markup).to_string(), rng.text(4)].concat());
        let written = xml::write(&original);
        assert_eq!(xml::parse(&written).as_ref(), Ok(&original), "{written:?}");

        let forbidden = |c: char| (c < ' ' && !"\n\t".contains(c)) || c == '\u{ffff}';
        assert!(!written.contains(forbidden) && !written.contains("]]>"), "{written:?}");
        assert_eq!(written.matches('<').count(), 4 + written.matches("<char code=").count());
        let references = ["&amp;", "&lt;", "&gt;", "&quot;", "&#10;", "&#13;"];
        let known: usize = references.iter().map(|it| written.matches(it).count()).sum();
        assert_eq!(written.matches('&').count(), known, "{written:?}");
    }
}

#[test]
fn a_message_reads_the_same_however_it_was_saved() {
    for saved in [
        BY_HAND.into(),
        format!("\u{feff}{}", BY_HAND.replace('\n', "\r\n")),
        format!("<?xml version=\"1.0\"?>\n<!-- note -->\n{BY_HAND}\n\n"),
        BY_HAND.replace(" id=", "\n\tunknown=\"1\" id = ").replace("</pair-msg>", "</pair-msg >"),
        BY_HAND.replace("<body>", "  <body>  ").replace("</body>", "  </body>"),
        BY_HAND.replace("a < b && c", "<![CDATA[a < b &&]]> &#x63;"),
    ] {
        assert_eq!(xml::parse(&saved), Ok(message("if a < b && c\n  go")), "{saved:?}");
    }
}

#[test]
fn a_damaged_message_is_refused_by_its_cause() {
    for (from, to, cause) in [
        (" session=\"S\"", "", "no session"),
        ("id=\"2\"", "id=\"2\" id=\"3\"", "malformed"),
        ("id=\"2\"", "id=\"-2\"", "not a number"),
        ("answer", "review", "kind"),
        ("</body>", "", "<body>"),
        ("</pair-msg>", "", "cut short"),
        ("go", "<![CDATA[", "CDATA"),
        ("<pair-msg ", "<!DOCTYPE a><pair-msg ", "not a <pair-msg>"),
    ] {
        let why = xml::parse(&BY_HAND.replace(from, to)).unwrap_err();
        assert!(why.contains(cause), "{why}");
    }
}

#[test]
fn only_short_plain_words_go_inline() {
    assert!(message(&"a".repeat(240)).fits_inline() && !message(&"a".repeat(241)).fits_inline());
    for c in "'\"`$!<>&\\@\n\r\t\x1b\u{200b}".chars() {
        assert!(!message(&format!("a{c}b")).fits_inline(), "{c:?}");
    }
}

#[test]
fn whatever_a_mutated_file_parses_as_survives_being_written_again() {
    let session = r#"{"workspace_uuid": "W", "session_id": "s-1", "cwd": "/", "surfaces":
        {"claude": {"agent": "claude", "surface_id": "A"}, "codex": {"surface_id": "B"}}}"#;
    let (mut rng, mut messages, mut sessions) = (Rng::new(11), 0, 0);
    for _ in 0..rounds(3000) {
        if let Ok(parsed) = xml::parse(&rng.mutate(BY_HAND)) {
            assert_eq!(xml::parse(&xml::write(&parsed)).unwrap().body, parsed.body);
            messages += 1;
        }
        if let Ok(parsed) = PairSession::parse(&rng.mutate(session)) {
            assert!(!parsed.id.contains('/') && !parsed.id.starts_with('.'));
            assert_eq!(PairSession::parse(&parsed.to_file()), Ok(parsed));
            sessions += 1;
        }
    }
    assert!(messages > 50 && sessions > 50, "{messages} {sessions}");
}
