//! Completion in the real shells: text is typed into a pane, Tab is pressed, and the line is read.

use crate::support::{self, Pane, World};

const HOSTILE: &str = "o'brien $(: >ran) \"x\"";

struct Shell {
    world: World,
    pane: Pane,
}

impl Shell {
    fn start(prepare: fn(&World), program: &[&str]) -> Shell {
        let world = World::new();
        for name in ["reviewer", "re:mote", HOSTILE] {
            world.name(&world.idle_pane(), name);
        }
        let gone = world.idle_pane();
        world.name(&gone, "revoked");
        world.tmt(["unbind"]).from(&gone).ok();
        world.write("notes.md", "");
        world.write("nook/file", "");
        prepare(&world);
        let pane = world.pane(program);
        world.until_shown(&pane, "ready>");
        Shell { world, pane }
    }

    /// The words of the line after Tab, as the shell itself reads them.
    fn completed(&self, typed: &str) -> String {
        let send =
            |keys: &[&str]| self.world.tmux([&["send-keys", "-t", &self.pane.id], keys].concat());
        let file = self.world.root.join("words");
        let _ = std::fs::remove_file(&file);
        send(&["-l", typed]);
        send(&["Tab", "C-a"]);
        send(&["-l", &format!("printf '%s|' >{} ", file.display())]);
        send(&["C-e", "Space", "DONE", "Enter"]);
        support::eventually(&format!("{typed:?} is completed"), || {
            let words = std::fs::read_to_string(&file).ok()?;
            Some(words.strip_suffix("|DONE|")?.replace("/|", "|").trim_end_matches('/').to_owned())
        })
    }

    fn completes_everything(&self) {
        for (typed, expected) in [
            ("tmt unin", "tmt|uninstall"),
            ("tmux-team whoa", "tmux-team|whoami"),
            ("tmt config cl", "tmt|config|clear"),
            ("tmt config set --glo", "tmt|config|set|--global"),
            ("tmt config set sub", "tmt|config|set|submit"),
            ("tmt help config sh", "tmt|help|config|show"),
            ("tmt install gem", "tmt|install|gemini"),
            ("tmt hoo", "tmt|hoo"),
            ("tmt --lines 5 check rev", "tmt|--lines|5|check|reviewer"),
            ("tmux-team read re:", "tmux-team|read|re:mote"),
            ("tmt check o", &format!("tmt|check|{HOSTILE}")),
            ("tmt check 'revi", "tmt|check|reviewer"),
            ("tmt check reviewer not", "tmt|check|reviewer|not"),
            ("tmt install --dir no", "tmt|install|--dir|nook"),
            ("tmt install --dir=no", "tmt|install|--dir=nook"),
        ] {
            assert_eq!(self.completed(typed), expected, "{}", self.world.screen(&self.pane));
        }
        assert!(!self.world.work.join("ran").exists());
    }
}

#[test]
#[ignore = "make test-full"]
fn bash() {
    let prepare = |world: &World| {
        world.write(world.at("rc"), "eval \"$(tmt completion bash)\"; PS1='ready> '");
    };
    Shell::start(prepare, &["bash", "--rcfile", "../rc"]).completes_everything();
}

#[test]
#[ignore = "make test-full"]
fn zsh_from_its_start_up_file() {
    let prepare = |world: &World| {
        let rc = "bindkey -e; autoload compinit; compinit -u; eval \"$(tmt completion zsh)\"";
        world.write(world.at(".zshrc"), format!("{rc}; PS1='ready> '"));
    };
    Shell::start(prepare, &["zsh", "-d"]).completes_everything();
}

#[test]
#[ignore = "make test-full"]
fn zsh_from_fpath() {
    let prepare = |world: &World| {
        world.write(world.at("functions/_tmt"), world.tmt(["completion", "zsh"]).ok());
        let rc = "bindkey -e; fpath=(~/functions $fpath); autoload compinit; compinit -u";
        world.write(world.at(".zshrc"), format!("{rc}; PS1='ready> '"));
    };
    Shell::start(prepare, &["zsh", "-d"]).completes_everything();
}

#[test]
#[ignore = "make test-full"]
fn fish() {
    let prepare = |world: &World| {
        // Or fish would start to read every man page on the machine.
        world.write(world.at(".local/share/fish/generated_completions/none"), "");
        world.write(world.at(".cache/fish/generated_completions/none"), "");
        let rc = "tmt completion fish | source; set fish_autosuggestion_enabled 0
            function fish_prompt; echo 'ready> '; end";
        world.write(world.at(".config/fish/config.fish"), rc);
    };
    Shell::start(prepare, &["fish"]).completes_everything();
}
