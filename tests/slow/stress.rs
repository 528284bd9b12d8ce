//! Faults, load and scale at full size, one at a time so that each has the machine to itself.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::crashes::sweep::Fault;
use crate::crashes::sweep_all;
use crate::support::stress::load::Load;
use crate::support::stress::scale;

fn alone() -> MutexGuard<'static, ()> {
    static MACHINE: Mutex<()> = Mutex::new(());
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
#[ignore = "make stress"]
fn a_kill_at_every_call() {
    let _alone = alone();
    let enough = if std::env::var_os("TMT_STRESS_ONLY").is_some() { 1 } else { 2000 };
    let mut kills = 0;
    while kills < enough {
        kills += sweep_all(Fault::Kill, usize::MAX, 0);
    }
}

#[test]
#[ignore = "make stress"]
fn a_disk_that_fails_at_every_call() {
    let _alone = alone();
    for fault in [Fault::FullDisk, Fault::FailingSync] {
        assert!(sweep_all(fault, usize::MAX, 0) > 0);
    }
}

#[test]
#[ignore = "make stress"]
fn load() {
    let _alone = alone();
    Load { senders: 64, exchanges: 10_000, panes: 16 }.run();
}

#[test]
#[ignore = "make stress"]
fn scale() {
    let _alone = alone();
    scale::crowd(50);
    scale::history(100_000);
    scale::waiters(200);
}

#[test]
#[ignore = "make stress"]
fn a_thousand_asks() {
    let _alone = alone();
    crate::support::stress::asks::run(16, 1000);
}

#[test]
#[ignore = "make stress"]
fn two_hundred_pooled_requests() {
    let _alone = alone();
    crate::support::stress::pool::run(5, 200);
}

#[test]
#[ignore = "make stress"]
fn five_hundred_requests_over_a_declared_agents_link() {
    let _alone = alone();
    crate::support::stress::declared::run(
        crate::support::count_from("TMT_STRESS_REQUESTS", 500) as usize
    );
}

#[test]
#[ignore = "make stress"]
fn five_hundred_requests_to_a_host() {
    let _alone = alone();
    crate::support::stress::hosts::run(8, 500);
}

#[test]
#[ignore = "make stress"]
fn a_random_walk() {
    let _alone = alone();
    for seed in 1..=crate::support::count_from("TMT_STRESS_WALKS", 20) {
        eprintln!("walk {seed}");
        crate::support::stress::walk::run(seed, 300);
    }
}
