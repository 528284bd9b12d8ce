//! A real container with its own home, `/tmp` and PID namespace, which programs enter as they would
//! with `docker exec`.

use std::path::Path;

use super::{Dig, Json, Running, World, eventually};

pub struct Container {
    /// Shell words that run a program inside.
    pub enter: String,
    _keeper: Running,
}

/// Words for `bwrap`: a `/tmp` that ends with it. The world is still there, and so is the build,
/// which may be under `/tmp` too.
pub(super) fn own_tmp(world: &World) -> String {
    let build = Path::new(env!("CARGO_BIN_EXE_tmt")).parent().unwrap().display();
    format!("--tmpfs /tmp --ro-bind {build} {build} --bind {0} {0}", world.root.display())
}

impl Container {
    /// It sees neither the world's store nor its tmux. It may write to `home`, and to the world's
    /// root, where stand-ins keep their logs.
    pub fn start(world: &World, home: &Path) -> Container {
        tmt::sys::files::create_private_dir(home).unwrap();
        let (own_tmp, home, info) = (own_tmp(world), home.display(), world.root.join("info"));
        let (own_home, sockets) = (world.home.display(), world.socket.parent().unwrap().display());
        // With --dev there would be two user namespaces, and only root could enter.
        let line = format!(
            "exec bwrap --die-with-parent --unshare-user --unshare-pid --ro-bind / / \
             --dev-bind /dev /dev --proc /proc {own_tmp} --tmpfs {own_home} \
             --tmpfs {sockets} --bind {home} {home} --info-fd 3 \
             sh -c 'echo ready; exec sleep 86400' 3>{}",
            info.display()
        );
        let mut keeper = world.run("sh", ["-c", &line]).spawn();
        let pid = eventually("the container runs", || {
            assert!(keeper.is_running(), "{}", keeper.stderr_so_far());
            let info = Json::parse(&std::fs::read_to_string(&info).ok()?).ok()?;
            keeper.stdout_so_far().contains("ready").then(|| info.int("child-pid"))
        });
        let enter = format!(
            "nsenter -t {pid} -U -m -p --preserve-credentials \
             env -i -C {home} HOME={home} PATH={}:\"$PATH\" TERM=\"$TERM\" LANG=C.UTF-8",
            world.bin.display()
        );
        Container { enter, _keeper: keeper }
    }
}
