//! `doctor`: check the set-up, and say how to fix each problem.

use super::Args;
use super::table::Command;
use crate::config::{Host, Settings};
use crate::error::Result;
use crate::json::Json;
use crate::link::agents::{HostSurvey, Listing};
use crate::link::wire::GREETS_WITHIN;
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::caller::Caller;
use crate::peer::{Invocation, Roster};
use crate::program::TMT;
use crate::setup::doctor::{self, Check, Severity, Subject, panes};
use crate::store::Store;

pub(crate) static DOCTOR: Command = Command {
    name: "doctor",
    summary: "Check the set-up, and print the fix for each problem",
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let tmux = doctor::tmux();
    let has_tmux = tmux.status == Severity::Ok;
    let mut checks = vec![doctor::program(), tmux, doctor::store(&store)];
    checks.extend(doctor::homes::other_stores(store.home(), &args.invocation));
    checks.extend(doctor::homes::helper_failures(store.home()));
    checks.extend(doctor::config(&store, args.invocation.directory()));
    checks.extend(doctor::agents::check());
    checks.extend(hosts(&store));
    if has_tmux {
        checks.extend(
            server(&store, &args.invocation)
                .unwrap_or_else(|error| vec![doctor::TMUX.failed(error)]),
        );
    }
    let problems = checks.iter().filter(|check| check.status == Severity::Problem).count();
    out.status = u8::from(problems > 0);
    let entries = Json::array(checks.iter().map(|Check { subject, status, message, fix }| {
        object! { "subject": *subject, "status": *status, "message": message }
            .with_some("fix", fix.as_ref())
    }));
    out.either(object! { "ok": problems == 0, "checks": entries }, |out| {
        checks.iter().for_each(|check| print(check, out));
        out.line(match problems {
            0 => "\nNo problems.".into(),
            1 => "\n1 problem.".into(),
            _ => format!("\n{problems} problems."),
        });
    });
    Ok(())
}

/// Settings that cannot be read have a check of their own.
fn hosts(store: &Store) -> Vec<Check> {
    const HOST: Subject = Subject("host");
    let settings = Settings::for_directory(store.home(), "/".as_ref());
    let hosts = settings.map(|settings| settings.hosts()).unwrap_or_default();
    let listings = HostSurvey::begin(store.home(), &hosts, GREETS_WITHIN, false).finish();
    let check = |(host, listing): (&Host, Result<Listing>)| match listing {
        Ok(Listing { version, rows }) => {
            HOST.ok(format!("{} answers, with {TMT} {version}; agents: {}", host.name, rows.len()))
        }
        Err(error) => HOST.failed(error),
    };
    hosts.iter().zip(listings).map(check).collect()
}

fn server(store: &Store, invocation: &Invocation) -> Result<Vec<Check>> {
    const CALLER: Subject = Subject("caller");
    // Panes are worth checking even where a broken store cannot name them.
    let roster = Roster::of(store, invocation, Detail::Basic).ok();
    let snapshot = invocation.mux().snapshot(Detail::Full)?;
    let label = |pane: &Pane| match &roster {
        Some(roster) => roster.label(pane),
        None => pane.id().to_string(),
    };
    let mut checks = Vec::from_iter(snapshot.panes.is_empty().then(doctor::no_server));
    checks.push(match Caller::find(invocation, &snapshot, store) {
        Ok(caller) => CALLER.ok(format!("this is {}", label(caller.pane))),
        Err(error) if invocation.claim().is_ok() => CALLER.failed(error),
        Err(_) => CALLER.note(
            "This is not a tmux pane.",
            "Run it in one to check that too. From here, name panes and identities explicitly.",
        ),
    });
    checks.extend(panes::check(invocation, &snapshot, store.home(), label)?);
    Ok(checks)
}

fn print(check: &Check, out: &mut Output) {
    let text = format!("{:8} {}", check.subject, check.message);
    match check.status {
        Severity::Ok => out.success(text),
        Severity::Note => out.info(text),
        Severity::Problem => out.line(format!("✗ {text}")),
    }
    check.fix.iter().for_each(|fix| out.line(format!("{:10} {fix}", "")));
}
