//! hcom, the fastest peer that installs from a registry. Its `send` wakes a blocked `listen`.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::observe::{Process, run, wake};
use crate::plan::{Budget, Plan};
use crate::report::Row;
use crate::rig::Rig;

const VERSION: &str = "0.7.31";
const WAKE: &str = "hcom: `send` to the listener's output";
/// Set once the benchmark has started itself again with no network.
const OFFLINE: &str = "TMT_BENCH_OFFLINE";

fn prefix() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(format!("hcom-{VERSION}"))
}

fn program() -> Option<PathBuf> {
    Some(prefix().join("bin/hcom")).filter(|it| it.exists())
}

/// hcom checks for updates and has a relay, so where the system allows it the whole benchmark moves
/// to a network with only loopback. Wrapping hcom alone would add to its times.
pub fn install_and_go_offline() {
    if std::env::var_os(OFFLINE).is_some() {
        return;
    }
    if program().is_none() {
        eprintln!("Installing hcom {VERSION} from PyPI into {}", prefix().display());
        let pip = "-m pip install --only-binary :all: --no-deps --retries 0 --timeout 10 --target";
        let mut python = Command::new("python3");
        succeeds(python.args(pip.split(' ')).arg(prefix()).arg(format!("hcom=={VERSION}")));
    }
    for options in [&["-n"][..], &["-cn", "--keep-caps"]] {
        let offline = || {
            let mut unshare = Command::new("unshare");
            let script = r#"PATH=$PATH:/sbin ip link set lo up && exec "$@""#;
            unshare.args(options).args(["sh", "-c", script, "sh"]).env(OFFLINE, "1");
            unshare
        };
        if program().is_some() && succeeds(offline().arg("true")) {
            panic!("{}", offline().args(std::env::args_os()).exec());
        }
    }
}

fn succeeds(command: &mut Command) -> bool {
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|it| it.success())
}

/// Holds a probe of ours to hcom's time for the same job.
pub fn compare(plan: &mut Plan, probe: &str) {
    const LABEL: &str = "... against hcom";
    let Some(program) = program() else {
        return plan.row(|_| Row::new(LABEL, "hcom is missing".into()));
    };
    if !plan.has(WAKE) {
        let rig = Rig::new();
        let directory = rig.disk.join("hcom");
        rig.world.write(directory.join(".tmp/flags/update_check"), "");
        rig.world.write(directory.join("config.toml"), "[relay]\nenabled = false\n");
        let hcom = move |arguments: &str| {
            let mut command = rig.world.command(&program);
            command.env("HCOM_DIR", &directory).env("HCOM_RELAY_ENABLED", "0");
            command.args(arguments.split(' '));
            command
        };
        run(&mut hcom("start --as luna"), "luna");
        run(&mut hcom("start --as nova"), "nova");
        plan.reference(WAKE, move || {
            let listener = Process::start(&mut hcom("listen --name luna --timeout 10 --json"));
            wake(listener, &mut hcom("send --name nova @luna -- pong"), "pong")
        });
    }
    plan.hold(LABEL, probe, Budget::Times(1.0, WAKE.into()));
}
