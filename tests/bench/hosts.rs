//! Hosts: what a link adds to an `ask`, and that hosts are asked all at once.

use std::fs;
use std::os::unix::fs::symlink;
use std::rc::Rc;
use std::time::Duration;

use crate::observe::run;
use crate::plan::{Budget, Plan, median, ms};
use crate::rig::{self, Rig};
use crate::support::{SshHost, World};
use crate::trip::with_worker;

const LOCAL: &str = "`ask` to an agent here";
const FIRST_ASKS: usize = 9;
const HOSTS: usize = 20;
const LATENCY: &str = "0.5";

pub fn plan(plan: &mut Plan) {
    let near = with_worker(Rig::unconfigured(&rig::binary()), &[]);
    let (far, sshd) = behind_ssh(&near);
    near.world.add_host("big", &sshd.command());
    // A request that is never answered keeps the link open.
    let ear = far.add_ear("ear");
    run(&mut near.tmt(&["ask", "ear@big", "ping", "--detach"]), "req_");
    ear.hear();

    let (mut firsts, mut logins) = (Vec::new(), Vec::new());
    for index in 0..FIRST_ASKS {
        // Each name has a link of its own, which has never been open.
        near.world.add_host(&format!("new{index}"), &sshd.command());
        let first = run(&mut near.tmt(&["ask", &format!("worker@new{index}"), "ping"]), "ping");
        logins.push(ms(run(&mut sshd.run(&far.world, "true").command, "")));
        let later = run(&mut near.tmt(&["ask", "worker@big", "ping"]), "ping");
        firsts.push(ms(first) - ms(later));
    }
    plan.reference(LOCAL, near.timing(&["ask", "worker", "ping"], "ping"));
    let over_link = near.timing(&["ask", "worker@big", "ping"], "ping");
    plan.time("`ask` over an open link", Budget::Times(1.5, LOCAL.into()), over_link);
    plan.count(
        "... what opening it adds",
        Some(middle(firsts) / middle(logins)),
        1.0,
        " `ssh true`",
    );
    plan.count("`status --hosts` with 20 hosts", Some(many_hosts()), 2.0, " times the slowest");
    plan.keep((far, sshd, ear));
}

fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    median(&values)
}

/// A rig like any other, whose tmux server is started through a login.
fn behind_ssh(near: &Rig) -> (Rc<Rig>, crate::support::Sshd) {
    let (world, disk) = (World::new(), near.disk.join("far"));
    fs::create_dir(&disk).unwrap();
    symlink(&disk, world.home.join(".config")).unwrap();
    fs::remove_file(world.bin.join("tmt")).unwrap();
    symlink(rig::binary(), world.bin.join("tmt")).unwrap();
    let SshHost { world, sshd } = SshHost::start(world);
    let caller = world.idle_pane();
    (with_worker(Rc::new(Rig { world, caller, disk }), &[]), sshd)
}

/// All the hosts are one world, each behind the same delay.
fn many_hosts() -> f64 {
    let (near, far) = (Rig::new(), with_worker(Rig::unconfigured(&rig::binary()), &[]));
    let (delay, variables) = (format!("sleep {LATENCY}; exec \"$@\""), far.world.login_variables());
    let mut command = vec!["sh", "-c", &delay, "sh", "env", "-i"];
    command.extend(variables.iter().map(String::as_str));
    let time = |count: usize| -> Duration {
        (0..count).for_each(|index| near.world.add_host(&format!("h{index}"), &command));
        let last = format!("worker@h{}", count - 1);
        (0..3).map(|_| run(&mut near.tmt(&["status", "--hosts"]), &last)).max().unwrap()
    };
    let one = time(1);
    time(HOSTS).div_duration_f64(one)
}
