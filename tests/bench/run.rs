//! `make bench`: times the program beside its floors and peers, and holds it to its budgets.
//!
//! Each section adds probes and budgets to one [`Plan`], which runs them all interleaved.
//! README.md has the method. Named `main.rs`, this file would be taken for a test as well.

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod ask;
mod board;
mod deadlines;
mod exchange;
mod floors;
mod hcom;
mod history;
mod hosts;
mod mcp;
mod observe;
mod one_off;
mod plan;
mod pool;
mod reads;
mod relay;
mod report;
mod rig;
mod rooms;
mod team;
mod trip;
mod turns;

use std::process::ExitCode;

use plan::Plan;

/// A section's name, and what adds it to the plan.
type Section = (&'static str, fn(&mut Plan));

const SECTIONS: &[Section] = &[
    ("trip", trip::plan),
    ("load", trip::load),
    ("reads", reads::plan),
    ("exchange", exchange::plan),
    ("ask", ask::plan),
    ("mcp", mcp::plan),
    ("turns", turns::plan),
    ("pool", pool::plan),
    ("hosts", hosts::plan),
    ("deadlines", deadlines::plan),
    ("history", history::plan),
    ("agents", agents::plan),
    ("board", board::plan),
    ("relay", relay::plan),
    ("rooms", rooms::plan),
    ("team", team::plan),
    ("run", one_off::plan),
];

fn main() -> ExitCode {
    // `cargo bench` adds an argument of its own.
    let asked: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let names: Vec<&str> = SECTIONS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = asked.iter().find(|it| !names.contains(&it.as_str())) {
        eprintln!("There is no section {unknown}. Choose from: {}.", names.join(", "));
        return ExitCode::from(2);
    }
    hcom::install_and_go_offline();

    let mut plan = Plan::default();
    floors::plan(&mut plan);
    for (name, add) in SECTIONS {
        if asked.is_empty() || asked.iter().any(|it| it == name) {
            eprintln!("Setting up: {name}");
            plan.heading(name);
            add(&mut plan);
        }
    }
    report::print(&plan.run())
}
