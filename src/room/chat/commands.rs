//! What Enter does: send the draft, or run its command. A line that fails stays in the draft.

use super::console::{Console, Flow};
use super::members::ChatMember;
use super::mentions::{self, Addressed};
use super::slash::{self, ChatLine, Slash, Verb, first_word};
use crate::error::{Error, Result, USAGE_ERROR};
use crate::room::codes::{AMBIGUOUS_RECIPIENT, UNKNOWN_RECIPIENT};
use crate::room::instructions::sections::agent_named;
use crate::room::instructions::{Instructions, Paths};
use crate::room::membership::{self, Kick};
use crate::room::message::{self, Draft};
use crate::room::roles::assign::RoleChange;
use crate::tui::Style;

impl Console<'_> {
    pub(crate) fn submit(&mut self) -> Result<Flow> {
        let draft = self.editor.text().to_owned();
        if draft.trim().is_empty() && self.images.is_empty() {
            return Ok(Flow::Stay);
        }
        // A mention must be read against who is here now.
        self.read(|room_tx, members, feed| feed.read_newer(room_tx, members))?;
        let flow = match slash::read(&draft).map_err(|problem| USAGE_ERROR.error(problem))? {
            ChatLine::Message(text) => self.send(&self.addressed(text)?).map(|()| Flow::Stay),
            ChatLine::Command(slash, rest) => self.run_command(slash, rest),
        }?;
        self.editor.accept();
        Ok(flow)
    }

    fn run_command(&mut self, slash: &Slash, rest: &str) -> Result<Flow> {
        let takes_images =
            matches!(slash.verb, Verb::All | Verb::Interrupt) && !self.images.is_empty();
        if rest.is_empty()
            && !matches!(slash.verb, Verb::Roles)
            && !slash.operands.is_empty()
            && !takes_images
        {
            return Err(usage(slash));
        }
        match slash.verb {
            Verb::All => self.send(&Addressed { body: rest.into(), ..Addressed::default() })?,
            Verb::To => {
                let (name, body) = first_word(rest);
                let name = name.trim_start_matches('@');
                let to =
                    if mentions::is_everyone(name) { Vec::new() } else { self.selected(name)? };
                self.send(&Addressed { to, interrupt: false, body: body.into() })?;
            }
            Verb::Interrupt => {
                self.send(&Addressed { interrupt: true, ..self.addressed(rest)? })?
            }
            Verb::Attach => self.attach(rest)?,
            Verb::Who => self.list_present(),
            Verb::Members => self.list_members()?,
            Verb::Kick => self.kick(slash, rest)?,
            Verb::Roles => self.roles(slash, rest)?,
            Verb::Events => {
                self.read(|room_tx, members, feed| feed.toggle_detail(room_tx, members))?;
                let state = if self.feed.detailed { "shown" } else { "hidden" };
                self.hint = Some(format!("Claims and whole handoffs are {state}."));
            }
            Verb::Older => self.scroll_up()?,
            Verb::Bottom => self.feed.transcript.follow(),
            Verb::Rooms => self.list_rooms()?,
            Verb::Go => self.go(rest)?,
            Verb::Help => self.list_commands(),
            Verb::Quit => return Ok(Flow::Quit),
        }
        Ok(Flow::Stay)
    }

    pub(crate) fn send(&mut self, addressed: &Addressed) -> Result<()> {
        let to: Vec<&str> = addressed.to.iter().map(String::as_str).collect();
        let draft = Draft {
            to: &to,
            body: &addressed.body,
            interrupt: addressed.interrupt,
            attachments: &self.images,
        };
        let sent = message::send(self.store, &self.members.room, &self.me, &draft)?;
        self.images.clear();
        self.feed.transcript.follow();
        // The message is sent, even if reading it back fails.
        let _ = self.read(|room_tx, members, feed| feed.read_newer(room_tx, members));
        if sent.deliveries.is_empty() {
            self.feed.say(Style::WARNING, "No agent is in the room, so none got that.");
        }
        Ok(())
    }

    fn addressed(&self, text: &str) -> Result<Addressed> {
        mentions::address(text, &self.members.addressees()).map_err(|name| {
            self.nobody(name).and("Nothing was sent. Put it in `backticks` if it is no mention.")
        })
    }

    fn selected(&self, name: &str) -> Result<Vec<String>> {
        let ids = mentions::select(name, &self.members.addressees());
        if ids.is_empty() {
            Err(self.nobody(name))
        } else {
            Ok(ids.into_iter().map(String::from).collect())
        }
    }

    /// The one member that a name means. A whole name wins over names that only start with it.
    fn only(&self, name: &str) -> Result<String> {
        let name = name.trim_start_matches('@');
        let mut ids = self.selected(name)?;
        let is_exact =
            |id: &String| id == name || self.members.name(id).text().eq_ignore_ascii_case(name);
        if ids.iter().any(is_exact) {
            ids.retain(is_exact);
        }
        match ids.as_slice() {
            [id] => Ok(id.clone()),
            _ => Err(AMBIGUOUS_RECIPIENT
                .error(format!("'{name}' could mean {}. Give one.", ids.join(" or ")))),
        }
    }

    fn nobody(&self, name: &str) -> Error {
        let mention = |person: &ChatMember| format!("@{}", self.members.mention(&person.member.id));
        let here: Vec<String> = self.members.others.iter().map(mention).collect();
        let here = if here.is_empty() { "only you".into() } else { here.join(", ") };
        UNKNOWN_RECIPIENT.error(format!("Nobody here is @{name} (here: {here})."))
    }

    fn kick(&mut self, slash: &Slash, rest: &str) -> Result<()> {
        let mut words: Vec<&str> = rest.split_whitespace().collect();
        let force = words.extract_if(.., |word| *word == "--force").count() > 0;
        let (name, reason) = words.split_first().ok_or_else(|| usage(slash))?;
        let (target, reason) = (self.only(name)?, reason.join(" "));
        let reason = if reason.is_empty() { None } else { Some(reason.as_str()) };
        let kick = Kick { target: &target, reason, force };
        membership::kick(self.store, &self.members.room, &self.me, &kick).map(drop)
    }

    fn roles(&mut self, slash: &Slash, rest: &str) -> Result<()> {
        let (verb, after_verb) = first_word(rest);
        let (subject, roles) =
            first_word(if matches!(verb, "set" | "default" | "show") { after_verb } else { rest });
        let paths = Paths::new(self.store.home(), &self.locator.checkout, Some(&self.members.room));
        let instructions = Instructions::load(&paths, None, &self.locator.program)?;
        if !matches!(rest, "" | "show") {
            if roles.is_empty() || verb == "show" {
                return Err(usage(slash));
            }
            let subject = match agent_named(subject.trim_start_matches('@')) {
                Some(agent) => agent.to_owned(),
                None if verb == "default" => subject.to_owned(),
                None => self.only(subject)?,
            };

            let request = RoleChange {
                caller: &self.me,
                subject: &subject,
                roles,
                instructions: &instructions,
            };
            match verb {
                "default" => request.set_default(self.store)?,
                _ => request.set(self.store, &self.members.room)?,
            };
            self.read(|room_tx, members, feed| feed.read_newer(room_tx, members))?;
        }
        self.list_roles(&instructions)
    }
}

fn usage(slash: &Slash) -> Error {
    USAGE_ERROR.error(format!("Type it as: {}", slash.usage()))
}
