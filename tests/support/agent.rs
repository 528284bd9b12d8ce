//! A pane running the scripted agent, and what it has received.

use std::path::PathBuf;

use super::{Pane, Run, World, eventually, example};

pub struct Agent {
    pub pane: Pane,
    pub log: PathBuf,
}

/// The reply instructions in a received message.
#[derive(Clone, Debug)]
pub struct Frame {
    pub id: String,
    pub receipt: String,
}

impl World {
    /// An agent that only records what it receives.
    pub fn agent(&self) -> Agent {
        self.agent_with(&[], |program| self.pane(program))
    }

    /// An agent that replies to each request with `echo: ` and the text before the instructions.
    pub fn answering_agent(&self) -> Agent {
        self.agent_with(&["--answer"], |program| self.pane(program))
    }

    /// The scripted agent with any options, in a pane that `open` makes for its command line.
    pub fn agent_with(&self, options: &[&str], open: impl FnOnce(&[&str]) -> Pane) -> Agent {
        let log = self.root.join(format!("agent-{}.log", tmt::sys::random::hex::<4>()));
        let program = self.within_reach(&example("scripted-agent"));
        let pane = open(&[&[program.to_str().unwrap(), log.to_str().unwrap()], options].concat());
        // Once tmux shows this, it has also seen the request for bracketed pastes.
        let socket = pane.tmux_variable.split(',').next().unwrap();
        super::until("the agent is ready", || {
            self.tmux_at(socket.as_ref(), ["capture-pane", "-p", "-t", &pane.id]).contains("ready")
        });
        Agent { pane, log }
    }

    /// `tmt reply` for that request, still needing a body.
    pub fn reply(&self, frame: &Frame, body: &[&str]) -> Run {
        self.tmt([&["reply", &frame.id, "--receipt", &frame.receipt], body].concat())
    }
}

impl Agent {
    pub fn id(&self) -> &str {
        &self.pane.id
    }

    /// Every message submitted so far.
    pub fn messages(&self) -> Vec<String> {
        let log =
            String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| super::json(line).as_str().unwrap().to_owned()).collect()
    }

    /// Waits for the message with this index.
    #[track_caller]
    pub fn message(&self, index: usize) -> String {
        eventually(&format!("message {index} arrives"), || self.messages().into_iter().nth(index))
    }

    #[track_caller]
    pub fn frame(&self, index: usize) -> Frame {
        Frame::of(&self.message(index))
    }

    /// Every byte that the pane's program has read.
    pub fn raw(&self) -> Vec<u8> {
        std::fs::read(self.log.with_extension("raw")).unwrap_or_default()
    }
}

impl Frame {
    #[track_caller]
    pub fn of(message: &str) -> Frame {
        let (_, instructions) = message.rsplit_once("<tmt-reply>\n").expect("reply instructions");
        let words: Vec<&str> = instructions.split_whitespace().collect();
        Frame { id: words[2].into(), receipt: words[4].into() }
    }
}
