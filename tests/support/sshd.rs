//! A real `sshd` on loopback, with keys of its own.
//!
//! It runs under `bwrap` as a made-up user who is really us. So it needs no root, and a login never
//! reads the machine's accounts or our own home, and leaves nothing in `/tmp` or the logs.
//! A login cannot look into processes that were started outside, so a host's tmux server must be
//! started through [`Sshd::run`].

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use super::container::own_tmp;
use super::{Run, Running, World, until};

/// Any but root, whose `sshd` would want a directory in `/run` and further users.
const STAND_IN_FOR_ROOT: u32 = 54321;

pub struct Sshd {
    /// The client's settings, which have the one host `far`.
    config: PathBuf,
    server: Running,
}

impl Sshd {
    /// A login gets this home, and the programs and the tmux server of this world.
    pub fn start(world: &World, home: &Path) -> Sshd {
        let directory = world.root.join("ssh");
        let file = |name: &str| directory.join(name).display().to_string();
        let user = Sshd::user_of(world);
        world.write(file("passwd"), format!("far:*:{user}:{user}::{}:/bin/sh\n", home.display()));
        world.write(file("group"), format!("far:x:{user}:\n"));
        for key in ["host", "user"] {
            world.run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", &file(key)]).ok();
        }
        let (root, path) = (world.root.display(), std::env::var("PATH").unwrap());
        let settings = format!(
            "ListenAddress 127.0.0.1\nHostKey {}\nAuthorizedKeysFile {}\nPidFile none\nUsePAM no\n\
             StrictModes no\nPasswordAuthentication no\nMaxStartups 100\n\
             SetEnv \"PATH={}:{path}\" TMUX_TMPDIR={root} LANG=C.UTF-8\n",
            file("host"),
            file("user.pub"),
            world.bin.display(),
        );
        world.write(file("sshd_config"), settings);
        let sshd =
            ["/usr/sbin/sshd", "/usr/bin/sshd"].into_iter().find(|it| Path::new(it).exists());
        // The benchmark links these to other places, which may be under `/tmp`.
        let linked = [world.bin.join("tmt"), home.join(".config")].map(fs::canonicalize);
        let linked = linked.iter().flatten().map(|path| format!(" --bind {0} {0}", path.display()));
        let words = format!(
            "--die-with-parent --dev-bind / / --dev /dev {} --tmpfs /var/log \
             --unshare-user --uid {user} --gid {user} \
             --ro-bind {} /etc/passwd --ro-bind {} /etc/group --bind {} {root}/tmux-{user} \
             {} -D -e -f {}",
            own_tmp(world) + &linked.collect::<String>(),
            file("passwd"),
            file("group"),
            world.socket.parent().unwrap().display(),
            sshd.expect("this test needs sshd"),
            file("sshd_config"),
        );
        let (server, port) = listen(world, &words);
        let key = fs::read_to_string(file("host.pub")).unwrap();
        world.write(file("known_hosts"), format!("[127.0.0.1]:{port} {key}"));
        let config = format!(
            "Host far\nHostName 127.0.0.1\nPort {port}\nUser far\nIdentityFile {}\n\
             IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {}\n\
             GlobalKnownHostsFile none\nKexAlgorithms curve25519-sha256\nEscapeChar none\n",
            file("user"),
            file("known_hosts"),
        );
        Sshd { config: world.write(file("config"), config), server }
    }

    /// Who a login is.
    pub fn user_of(world: &World) -> u32 {
        if world.user == 0 { STAND_IN_FOR_ROOT } else { world.user }
    }

    /// `ssh` with its settings. Options and then the host `far` may follow.
    pub fn client(&self) -> String {
        format!("ssh -F {}", self.config.display())
    }

    /// A host's command.
    pub fn command(&self) -> [&str; 4] {
        ["ssh", "-F", self.config.to_str().unwrap(), "far"]
    }

    /// A shell line over there.
    pub fn run(&self, world: &World, line: &str) -> Run {
        world.run("ssh", &self.command()[1..]).arg(line)
    }
}

/// Another test may take a free port before the server does.
fn listen(world: &World, words: &str) -> (Running, u16) {
    for _ in 0..5 {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server =
            world.run("bwrap", format!("{words} -p {port}").split_whitespace()).spawn();
        until("sshd listens or ends", || {
            server.stderr_so_far().contains("Server listening") || !server.is_running()
        });
        if server.is_running() {
            return (server, port);
        }
        let failure = server.wait();
        assert!(failure.stderr.contains("in use"), "{failure:?}");
    }
    panic!("sshd found no port");
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.server.process.kill_tree();
    }
}
