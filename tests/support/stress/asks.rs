//! Requests that end in every way, with stalls, deaths, and killed waiters and helpers.

use std::time::Duration;

use crate::support::{Chat, Dig, Frame, Outcome, Rng, World, until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Reply,
    Chat,
    ApiError,
    Interrupt,
    Reported,
    Cancel,
    Death,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Asker {
    Waits,
    IsKilled,
    Detaches,
}

/// Each of `teams` askers makes its share of the requests, one at a time, of an agent of its own.
pub fn run(teams: usize, requests: usize) {
    let world = World::new();
    world.idle_pane();
    let names: Vec<String> = std::thread::scope(|scope| {
        let mut running = Vec::new();
        for team in 0..teams {
            let (world, share) = (&world, (requests + team) / teams);
            running.push(scope.spawn(move || run_team(world, team, share)));
        }
        running.into_iter().flat_map(|team| team.join().unwrap()).collect()
    });
    assert_eq!(world.rows("requests"), requests as i64);
    world.line("list").ok();
    // A helper stays by a pane whose agent a person may start again.
    for name in names {
        world.line("stop --force --forget").arg(name).ok();
    }
    world.until_rows("requests WHERE watched", 0);
    world.until_rows("queue WHERE settled_at IS NULL", 0);
    until("the helpers have gone", || world.helpers().is_empty());
    super::assert_intact(&world);
}

/// Gives the names of its agents, the asker's first.
fn run_team(world: &World, team: usize, requests: usize) -> Vec<String> {
    use End::*;
    let mut random = Rng::new(team as u64 + 1);
    let mut names = vec![format!("lead{team}"), format!("peer{team}")];
    let (lead, mut peer, mut ids) = (world.chat(&names[0]), world.chat(&names[1]), Vec::new());
    for round in 0..requests {
        let token = format!("t{team}r{round}z");
        let end = *random
            .pick(&[Reply, Reply, Chat, Chat, Chat, ApiError, Interrupt, Reported, Cancel, Death]);
        let asker = *random.pick(&[Asker::Waits, Asker::IsKilled, Asker::Detaches]);
        let case = format!("{token}: {end:?}, {asker:?}");
        lead.set("work");
        let is_held = random.one_in(3);
        if is_held {
            peer.set("work");
            peer.prompt("its user's earlier work");
        }

        let wait = if asker == Asker::Detaches { "--detach" } else { "--timeout=10m" };
        let asking = lead.line("ask --json").arg(wait).arg(peer.id()).arg(&token).spawn();
        until("the id is printed", || asking.stderr_so_far().contains("req_"));
        if is_held {
            stall(&mut random);
            peer.say("a decoy from before");
        }
        let frame = Frame::of(&open_turn(&peer, &token));
        let mut waiting = Some(asking);
        match asker {
            Asker::Waits => {}
            Asker::IsKilled => drop(waiting.take()),
            Asker::Detaches => drop(waiting.take().unwrap().wait().ok()),
        }
        stall(&mut random);
        if random.one_in(3) {
            kill_helper(world, &peer);
        }
        finish(world, &peer, &frame, end, &token, &mut random);

        match waiting.map(|it| it.wait()) {
            // Its helper was killed between the Enter and the record of it.
            Some(outcome) if outcome.stdout.contains("DELIVERY_UNCERTAIN") => {
                check(lead.line("await --json").arg(&frame.id).output(), end, &token, &case)
            }
            Some(outcome) => check(outcome, end, &token, &case),
            None if random.one_in(2) => {
                check(lead.line("await --json").arg(&frame.id).output(), end, &token, &case)
            }
            None => check_notice(&lead, &frame, end, &token, &case),
        }
        ids.push(frame.id.clone());
        match end {
            Death => {
                let name = format!("peer{team}x{round}");
                peer = world.chat(&name);
                names.push(name);
            }
            Cancel => {
                peer.say("Stopping.");
                open_turn(&peer, &format!("{} from", frame.id));
                peer.say("Stopped.");
            }
            _ => peer.set("idle"),
        }
    }
    lead.set("idle");
    let notices = lead.messages().concat();
    assert!(!notices.contains("decoy"));
    for id in ids {
        let count = lead.messages().iter().filter(|it| it.contains(&id)).count();
        assert!(count <= 1, "{id} was in {count} notices");
    }
    names
}

fn stall(random: &mut Rng) {
    let longest = if random.one_in(10) { 3000 } else { 300 };
    std::thread::sleep(Duration::from_millis(random.below(longest) as u64));
}

/// Waits for the message with this text, and records it as a prompt.
fn open_turn(peer: &Chat, text: &str) -> String {
    let find = || peer.messages().into_iter().find(|it| it.contains(text));
    let message = crate::support::eventually(&format!("{text} arrives"), find);
    peer.prompt(&message);
    message
}

fn kill_helper(world: &World, peer: &Chat) {
    for pid in world.helpers() {
        let is_its = |word: &String| word.starts_with(&format!("{} ", peer.id()));
        if tmt::sys::process_table::argv(pid).iter().any(is_its) {
            world.process(pid).signal(libc::SIGKILL);
        }
    }
}

fn finish(world: &World, peer: &Chat, frame: &Frame, end: End, token: &str, random: &mut Rng) {
    match end {
        End::Reply => {
            world.answer(frame, token);
            peer.conclude("a decoy after the reply");
        }
        End::Reported => {
            world.reply(frame, &["--failed", "--message", token]).ok();
            peer.conclude("a decoy after the failure");
        }
        End::Chat => peer.conclude(token),
        End::ApiError => return peer.fail("server_error", token),
        End::Interrupt => peer.prompt("[Request interrupted by user]"),
        End::Cancel => return drop(world.line("cancel").arg(&frame.id).ok()),
        End::Death => return peer.exit(),
    }
    if random.one_in(2) {
        peer.prompt("its user's next work");
        peer.conclude("a decoy from afterwards");
    }
    peer.set("idle");
}

fn code(end: End) -> Option<&'static str> {
    match end {
        End::Reply | End::Chat => None,
        End::ApiError | End::Interrupt | End::Reported => Some("RECIPIENT_FAILED"),
        End::Cancel => Some("CANCELLED"),
        End::Death => Some("RECIPIENT_GONE"),
    }
}

fn check(outcome: Outcome, end: End, token: &str, case: &str) {
    let document = outcome.json();
    let text = |path| document.find(path).and_then(|it| it.as_str());
    let found = (
        text("error.code"),
        text("error.cause").or(text("status")),
        text("response").or(text("results.0.response")),
    );
    assert_eq!(found.0, code(end), "{case}: {outcome:?}");
    let (word, response) = match end {
        End::Reply => ("completed", Some(token)),
        End::Chat => ("captured", Some(token)),
        End::ApiError => ("api-error", None),
        End::Interrupt => ("interrupted", None),
        End::Reported => ("reported", None),
        End::Cancel | End::Death => return,
    };
    assert_eq!((found.1, found.2), (Some(word), response), "{case}: {outcome:?}");
}

fn check_notice(lead: &Chat, frame: &Frame, end: End, token: &str, case: &str) {
    lead.set("idle");
    let notice = crate::support::eventually(&format!("{case}: the notice comes"), || {
        // A killed helper is replaced by the next command.
        lead.line("whoami").ok();
        std::thread::sleep(Duration::from_millis(200));
        lead.messages().into_iter().find(|it| it.contains(&frame.id))
    });
    let expected = code(end).map_or(format!(":\n{token}\n"), String::from);
    assert!(notice.contains(&expected), "{case}: {notice}");
}
