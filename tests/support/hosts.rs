//! A second world as a host of the first, reached by a script that the test can break.

use std::fs;
use std::path::PathBuf;

use tmt::object;
use tmt::sys::process_table;

use super::{Json, Process, Sshd, World};

pub struct Host {
    pub world: World,
    /// A line for each time that a link was opened.
    opened: PathBuf,
    /// While this file exists, the command fails as ssh does.
    down: PathBuf,
}

impl std::ops::Deref for Host {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl World {
    pub fn host(&self, name: &str) -> Host {
        self.host_after(name, "")
    }

    /// `prelude` is a shell line that the command runs first.
    pub fn host_after(&self, name: &str, prelude: &str) -> Host {
        let world = World::new();
        let (opened, down) = (world.root.join("opened"), world.root.join("down"));
        let body = format!(
            "echo $$ >>{}\n\
             [ -e {} ] && echo 'connect to {name}: Connection refused' >&2 && exit 255\n\
             {prelude}\n\
             exec env -i {} \"$@\"",
            opened.display(),
            down.display(),
            world.login_variables().join(" "),
        );
        self.add_host(name, &[self.script(&format!("to-{name}"), &body).to_str().unwrap()]);
        Host { world, opened, down }
    }

    pub fn add_host(&self, name: &str, command: &[&str]) {
        let entry = Json::from(object! { "command": command.to_vec() }).compact();
        self.tmt(["config", "set", "--global", &format!("hosts.{name}"), &entry]).ok();
    }

    /// What a login to this world sets, as `NAME=VALUE`.
    pub fn login_variables(&self) -> Vec<String> {
        let command = self.command("true");
        let set = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        set.map(|(name, value)| format!("{}={}", name.display(), value.display())).collect()
    }

    /// This world's processes whose command line ends in `tmt link` and these words.
    pub fn link_ends(&self, words: &str) -> Vec<Process> {
        let (listing, end) =
            (self.run("ps", ["-A", "-ww", "-o", "pid=,args="]).ok(), format!("tmt link {words}"));
        let lines = listing.lines().filter(|line| line.ends_with(&end));
        let pids = lines.map(|line| line.split_whitespace().next().unwrap().parse().unwrap());
        let is_ours =
            |pid: &i32| process_table::argv(*pid).first().is_some_and(|name| name == "tmt");
        pids.filter(is_ours).map(|pid| self.process(pid)).filter(|end| end.is_running()).collect()
    }
}

impl Host {
    pub fn times_opened(&self) -> usize {
        fs::read_to_string(&self.opened).unwrap_or_default().lines().count()
    }

    /// Breaks the link, and refuses new ones.
    pub fn go_down(&self) {
        fs::write(&self.down, "").unwrap();
        self.link_ends("serve").iter().for_each(|end| end.signal(libc::SIGKILL));
    }

    pub fn come_up(&self) {
        fs::remove_file(&self.down).unwrap();
    }
}

/// A second world behind a real `sshd`.
pub struct SshHost {
    pub sshd: Sshd,
    pub world: World,
}

impl SshHost {
    /// `world` has no tmux server yet. One is started through a login, which can then see its panes.
    pub fn start(mut world: World) -> SshHost {
        let sockets = world.root.join(format!("tmux-{}", Sshd::user_of(&world)));
        tmt::sys::files::create_private_dir(&sockets).unwrap();
        world.socket = sockets.join("default");
        let sshd = Sshd::start(&world, &world.home);
        sshd.run(&world, "tmux -f /dev/null new-session -d -s main -x120 -y40 cat").ok();
        SshHost { sshd, world }
    }
}

impl std::ops::Deref for SshHost {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
