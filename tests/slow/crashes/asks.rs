//! `ask` and what follows it: nothing acknowledged is lost, and nothing is typed twice.

use tmt::mux::Endpoint;
use tmt::sys::lock::{self, Patience};

use super::{Scenario, Sweep};
use crate::support::{Chat, Dig, Frame, World, eventually, until};

pub const ALL: &[Scenario] = &[
    ("ask, of an idle agent", |sweep| ask(sweep, "idle", "")),
    ("ask, of a working agent, to be fetched", |sweep| ask(sweep, "work", "\t")),
    ("ask's reply --progress", |sweep| note(sweep, "--progress")),
    ("ask's reply --failed", |sweep| note(sweep, "--failed")),
    ("ask's cancel", cancel),
    ("ask's helper, capturing and bringing a notice", helper),
    ("ask --fresh's helper", fresh),
    ("ask's helper, judging the form of an answer", wrong_form),
    ("ask, of an inbox", ask_inbox),
    ("pending --wait, reading an inbox", read_inbox),
    ("ask's await, taking a question", question),
];

struct Two<'w> {
    world: &'w World,
    lead: Chat<'w>,
    peer: Chat<'w>,
}

impl<'w> Two<'w> {
    fn new(world: &'w World) -> Two<'w> {
        let (lead, peer) = (world.chat("lead"), world.chat("peer"));
        lead.set("work");
        Two { world, lead, peer }
    }

    /// A request whose turn has begun.
    fn begin(&self, token: &str) -> Frame {
        let asked = self.lead.line("ask peer --now --detach").arg(token).json();
        let message = self.received(&self.peer, asked.text("requestId"));
        self.peer.prompt(&message);
        Frame::of(&message)
    }

    fn received(&self, by: &Chat, text: &str) -> String {
        eventually(&format!("{text} arrives"), || {
            by.messages().into_iter().find(|it| it.contains(text))
        })
    }

    /// Closes every request, and lets the panes take all that is held for them.
    fn settle(&self) {
        let store = self.world.store();
        let sql =
            "SELECT id FROM requests WHERE state IN ('held', 'awaiting-lock', 'typing', 'working')";
        let mut open = store.prepare(sql).unwrap();
        let open: Vec<String> = open.query_map([], |it| it.get(0)).unwrap().flatten().collect();
        open.iter().for_each(|id| drop(self.lead.line("cancel").arg(id).ok()));
        until("nothing is held or watched", || {
            self.lead.line("whoami").ok();
            let is_quiet = self.world.rows("queue WHERE settled_at IS NULL") == 0
                && self.world.rows("requests WHERE watched") == 0;
            // As their users would, they clear what a killed sender left without its Enter.
            for agent in [&self.lead, &self.peer] {
                agent.set("idle");
                if self.world.rows("queue WHERE state = 'sending'") == 0 {
                    agent.set("draft");
                }
            }
            is_quiet && self.world.helpers().is_empty()
        });
        self.lead.set("work");
    }

    fn copies(&self, by: &Chat, text: &str) -> usize {
        by.messages().iter().filter(|it| it.contains(text)).count()
    }
}

/// While this is held, no helper runs for the peer's pane.
fn keep_helper_out(world: &World) -> (Endpoint, std::fs::File) {
    let sql = "SELECT endpoint FROM bindings, identities ON key = identity WHERE name = 'peer'";
    let pane: Endpoint = world.store().query_row(sql, [], |it| it.get(0)).unwrap();
    let format: i64 = world.store().query_row("PRAGMA user_version", [], |it| it.get(0)).unwrap();
    let path = world.state.join("run/queues").join(format!("{}.{format}", pane.key()));
    (pane, eventually("no helper runs", || lock::claim(&path, Patience::None).unwrap()))
}

fn ask(sweep: &Sweep, state: &str, suffix: &str) {
    let world = World::new();
    let two = Two::new(&world);
    sweep.over(&world, |trial| {
        two.peer.set(state);
        // Ends the pause that follows a send, in which the pane does not count as idle.
        let _ = std::fs::remove_dir_all(world.state.join("run/panes"));
        let text = format!("{}{suffix}", trial.token);
        let acked = trial.run(two.lead.line("ask peer --detach").arg(&text));
        let sql = "SELECT id FROM requests, prompts ON key = request WHERE text = ?";
        let id: Option<String> = world.store().query_row(sql, [&text], |it| it.get(0)).ok();
        assert!(!acked || id.is_some(), "it was lost");
        let command = format!("reply {}", id.as_deref().unwrap_or("none"));
        if acked {
            two.peer.set("idle");
            two.lead.line("whoami").ok();
            let frame = Frame::of(&two.received(&two.peer, &command));
            let fetch = ["pending", &frame.id, "--receipt", &frame.receipt];
            assert!(world.tmt(fetch).ok().contains(&text));
        }
        two.settle();
        assert!(two.copies(&two.peer, &command) <= usize::from(!trial.denied_sending()));
    });
}

fn note(sweep: &Sweep, option: &str) {
    let world = World::new();
    let two = Two::new(&world);
    sweep.over(&world, |trial| {
        let frame = two.begin("question");
        let acked = trial.run(world.reply(&frame, &[option, "--message", &trial.token]));
        let told = two.lead.line("await --timeout 1ms").arg(&frame.id).output();
        trial.assert_whole(acked, told.stderr.contains(&trial.token), [false, true]);
        world.answer(&frame, "after all");
        assert_eq!(two.lead.line("await").arg(&frame.id).ok(), "after all\n");
        two.settle();
    });
}

/// The recipient is told exactly if the request is cancelled.
fn cancel(sweep: &Sweep) {
    let world = World::new();
    let two = Two::new(&world);
    sweep.over(&world, |trial| {
        two.peer.conclude("An earlier turn ends.");
        let id = two.begin(&trial.token).id;
        let acked = trial.run(two.lead.line("cancel").arg(&id));
        let is_cancelled =
            world.rows(&format!("requests WHERE id = '{id}' AND state = 'cancelled'"));
        let news = world.rows(&format!("queue WHERE summary LIKE '%{}%'", &id[..30]));
        trial.assert_whole(acked, (is_cancelled, news), [(0, 0), (1, 1)]);
        two.settle();
        assert!(two.copies(&two.peer, &format!("{id} from")) <= 1);
    });
}

/// The notice comes once, or is said to be uncertain; either way the ending can still be read.
fn helper(sweep: &Sweep) {
    let world = World::new();
    let two = Two::new(&world);
    sweep.over(&world, |trial| {
        let (pane, no_helper) = keep_helper_out(&world);
        let id = two.begin("question").id;
        two.peer.say(&trial.token);
        two.lead.set("idle");
        drop(no_helper);
        trial.run(world.line("queue deliver").arg(pane.to_string()));
        until("it is captured", || {
            two.lead.line("whoami").ok();
            world.rows("requests WHERE state IN ('typing', 'working')") == 0
        });
        two.settle();
        let newest = "SELECT state FROM queue WHERE kind = 'notice' ORDER BY key DESC";
        let fate: String = world.store().query_row(newest, [], |it| it.get(0)).unwrap();
        let copies = two.copies(&two.lead, &id);
        assert!(copies == 1 || (copies == 0 && fate == "uncertain"), "{copies} copies, {fate}");
        assert_eq!(world.line("await").arg(&id).ok().trim_end(), trial.token);
    });
}

/// The request is typed once, straight after the command. Only a helper that died in the request's
/// own paste leaves it untyped, and then its asker is told that.
fn fresh(sweep: &Sweep) {
    let world = World::new();
    let peer = world.turn_taker();
    world.name(&peer.pane, "peer");
    sweep.over(&world, |trial| {
        let (pane, no_helper) = keep_helper_out(&world);
        let _ = std::fs::remove_dir_all(world.state.join("run/panes"));
        let asked = world.line("ask peer --fresh --detach").arg(&trial.token).json();
        let id = asked.text("requestId");
        until("its own helper has given up", || world.helpers().is_empty());
        drop(no_helper);
        trial.run(world.line("queue deliver").arg(pane.to_string()));
        let is_answered = world.line("await").arg(id).output().status == 0;

        let messages = peer.messages();
        let places: Vec<usize> =
            (0..messages.len()).filter(|&n| messages[n].contains(id)).collect();
        match places[..] {
            [place] => assert!(is_answered && messages[place - 1] == "/clear", "{messages:?}"),
            [] => assert!(!is_answered),
            _ => panic!("it was typed twice"),
        }
        let fate = if is_answered {
            "previous_conversation IS NOT NULL"
        } else {
            "delivery = 'uncertain'"
        };
        assert_eq!(world.rows(&format!("requests WHERE id = '{id}' AND {fate}")), 1);
        until("the helpers have gone", || world.helpers().is_empty());
        if !is_answered {
            peer.set("draft");
        }
    });
}

/// A text in the wrong form is never the answer, and draws one reminder.
fn wrong_form(sweep: &Sweep) {
    let world = World::new();
    let (agent, onlooker) = (world.turn_taker(), world.idle_pane());
    world.name(&agent.pane, "peer");
    agent.set("answer chat");
    sweep.over(&world, |trial| {
        let (pane, no_helper) = keep_helper_out(&world);
        let asked = world.line("ask peer --now --detach --expect json question").json();
        let id = asked.text("requestId");
        until("its own helper has given up", || world.helpers().is_empty());
        drop(no_helper);
        trial.run(world.line("queue deliver").arg(pane.to_string()));
        let count = |clause: &str| world.rows(&format!("requests WHERE id = '{id}' AND {clause}"));
        let reminders = format!("queue WHERE kind = 'reminder' AND subject = '{id}'");
        let is_lost = || world.rows(&format!("{reminders} AND state = 'uncertain'")) == 1;
        until("it has failed, or its reminder is lost", || {
            world.line("panes").from(&onlooker).ok();
            count("state = 'wrong-form'") == 1 || is_lost()
        });
        assert_eq!((count("state = 'captured'"), world.rows(&reminders)), (0, 1));
        assert!(agent.messages().iter().filter(|it| it.contains(id)).count() <= 2);
        world.reply(&agent.frame_of(&asked), &["--message", "1"]).ok();
        until("its helper has gone", || {
            world.line("panes").from(&onlooker).ok();
            // As its user would, it clears what a killed helper left without its Enter.
            agent.set("draft");
            world.rows("requests WHERE watched") == 0 && world.helpers().is_empty()
        });
    });
}

/// An editor that has asked the lead, and so may be asked by it.
fn with_editor(world: &World) -> Chat<'_> {
    let lead = world.chat("lead");
    world.line("identity create editor").ok();
    world.line("ask lead hello --detach --identity editor").ok();
    world.answer(&lead.begin(0), "Hello.");
    lead.say("I have replied.");
    lead.prompt("Ask the editor.");
    lead.set("work");
    lead
}

/// Answers what the editor owes, and gives how many of those have this message.
fn empty_inbox(world: &World, lead: &Chat, message: &str) -> usize {
    let listed = world.line("pending --identity editor").json();
    let owed = listed.dig("requests").as_array().unwrap();
    for request in owed {
        let (id, receipt) = (request.text("requestId"), request.text("receipt"));
        world.tmt(["reply", id, "--receipt", receipt, "--message", "done"]).ok();
        assert_eq!(lead.line("await").arg(id).ok(), "done\n");
    }
    until("the helpers have gone", || {
        std::fs::read_dir(world.state.join("run/queues")).unwrap().next().is_none()
    });
    owed.iter().filter(|request| request.text("message") == message).count()
}

fn ask_inbox(sweep: &Sweep) {
    let world = World::new();
    let lead = with_editor(&world);
    sweep.over(&world, |trial| {
        let acked = trial.run(lead.line("ask editor --detach").arg(&trial.token));
        trial.assert_whole(acked, empty_inbox(&world, &lead, &trial.token), [0, 1]);
    });
}

/// However a listener ends, the next one is given the request.
fn read_inbox(sweep: &Sweep) {
    let world = World::new();
    let lead = with_editor(&world);
    sweep.over(&world, |trial| {
        lead.line("ask editor --detach").arg(&trial.token).ok();
        trial.run(world.line("pending --identity editor --wait"));
        assert!(world.line("pending --identity editor --wait").ok().contains(&trial.token));
        assert_eq!(empty_inbox(&world, &lead, &trial.token), 1);
    });
}

/// A question that was printed can be answered, and is never typed.
fn question(sweep: &Sweep) {
    let world = World::new();
    let two = Two::new(&world);
    sweep.over(&world, |trial| {
        let id = two.begin("question").id;
        let back = two.peer.line("ask lead --detach").arg(&trial.token).json();
        trial.run_to(5, two.lead.line("await --timeout 20s").arg(&id), |it| it);
        let back = back.text("requestId");
        let is_held =
            world.rows(&format!("queue WHERE subject = '{back}' AND state = 'waiting'")) == 1;
        let is_owed = two.lead.line("pending").ok().contains(&trial.token);
        assert!(is_held != is_owed, "held: {is_held}, owed: {is_owed}");
        two.settle();
        assert_eq!(two.copies(&two.lead, &trial.token), 0);
    });
}
