//! `status --watch`, in a real pane.

use super::named;
use crate::support::{Frame, MODES, Pane, Process, World, eventually, until};

/// The view at 80 by 24, under a shell that reports how it ended and whether the terminal was restored.
fn open(world: &World, variables: &str) -> Pane {
    let script = format!(
        "{MODES}; echo earlier; was=$(modes); sh -c 'echo $$ > pid; {variables} exec tmt status -w'; \
         status=$?; [ \"$was\" = \"$(modes)\" ] && echo restored $status; exec cat"
    );
    let pane = world.open(&["new-session", "-x80", "-y24"], &["sh", "-c", &script]);
    world.until_shown(&pane, "q quit");
    pane
}

fn press(world: &World, view: &Pane, keys: &[&str]) {
    world.tmux([&["send-keys", "-t", &view.id], keys].concat());
}

#[test]
fn it_follows_changes_keeps_the_selection_and_asks_without_touching_a_dialog() {
    let world = World::new();
    let (_first, second) = (named(&world, "first", "idle"), named(&world, "second", "idle"));
    let view = open(&world, "");
    press(&world, &view, &["Down"]);
    world.until_shown(&view, "> second claude idle");
    second.set("dialog");
    world.until_shown(&view, ">!second claude dialog");
    world.until_shown(&view, "│  Do you want to proceed?");

    press(&world, &view, &["a", "Why stop?", "Enter"]);
    world.until_shown(&view, "second is asked.");
    world.until_shown(&view, "(queued): Why stop?");
    assert!(second.raw().is_empty());
    second.set("idle");
    let message = second.message(0);
    assert!(message.contains("\nWhy stop?\n"), "{message}");
    world.answer(&Frame::of(&message), "No reason.");
    world.until_shown(&view, "To your question:\nNo reason.");
}

#[test]
fn a_hundred_agents_with_wide_names_fit_any_size() {
    let world = World::new();
    let _agent = named(&world, &"審査".repeat(12), "idle");
    for index in 1..100 {
        let pane = world.open(&["new-window", "-t=main:"], &["cat"]);
        world.line("add --agent codex").arg(&pane.id).arg(format!("a{index}")).ok();
    }
    let view = open(&world, "");
    world.until_shown(&view, "(1 of 100)");
    press(&world, &view, &["End"]);
    world.until_shown(&view, "(100 of 100)");
    for (columns, rows) in [(1, 1), (20, 5), (150, 50), (80, 24)] {
        let (x, y) = (columns.to_string(), rows.to_string());
        world.tmux(["resize-window", "-t", &view.id, "-x", &x, "-y", &y]);
        until("it fills the pane", || {
            let screen = world.screen(&view);
            let last = screen.lines().nth(rows - 1).unwrap_or_default();
            columns < 80 || (screen.starts_with("  NAME") && last.ends_with("q quit"))
        });
    }
    let screen = world.screen(&view);
    let column_of = |start: &str, word: &str| {
        let line = screen.lines().find(|it| it.contains(start)).expect(&screen);
        line[..line.find(word).unwrap()].chars().map(tmt::text::unicode::width).sum::<usize>()
    };
    assert_eq!(column_of("審査", "claude"), column_of("NAME", "AGENT"), "{screen}");
}

#[test]
fn no_color_leaves_only_plain_styles() {
    let world = World::new();
    let _agents = [named(&world, "one", "dialog"), named(&world, "two", "work")];
    let has_colour = |variables| {
        let view = open(&world, variables);
        let screen = world.tmux(["capture-pane", "-e", "-p", "-t", &view.id]);
        (31..=37).any(|code| screen.contains(&format!("[{code}m")))
    };
    assert!(has_colour("") && !has_colour("NO_COLOR=1"));
}

#[test]
fn every_way_out_restores_the_terminal() {
    let world = World::new();
    let by_key = ["q", "Escape", "C-c"].map(Ok);
    for way in by_key.into_iter().chain([libc::SIGTERM, libc::SIGHUP, libc::SIGINT].map(Err)) {
        let view = open(&world, "");
        match way {
            Ok(key) => press(&world, &view, &[key]),
            Err(signal) => {
                let read =
                    || std::fs::read_to_string(world.work.join("pid")).ok()?.trim().parse().ok();
                Process::of(eventually("the view runs", read)).signal(signal);
            }
        }
        world.until_shown(&view, "earlier\nrestored ");
        assert_eq!(world.format(&view, "#{alternate_on} #{cursor_flag}"), "0 1", "{way:?}");
    }
}
