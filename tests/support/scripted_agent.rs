//! A stand-in for a coding agent: it reads its terminal raw, takes bracketed pastes, and submits
//! on a carriage return.
//!
//!     scripted-agent LOG [--answer | --takes-turns] [--dialog]
//!     scripted-agent --in-own-terminal PROGRAM...
//!
//! Each submitted message is appended to LOG as a JSON string on one line, and every byte read to
//! LOG's twin with the extension `raw`. With `--answer` it runs each request's reply command.
//! Under the name `claude` or `codex` it also draws that agent's screen: see face.rs. As
//! `claude` it can take turns and keep that agent's files: see turn_taker.rs.

mod claude_files;
mod face;
mod turn_taker;
mod wrapper;

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tmt::json::Json;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

fn main() -> std::io::Result<()> {
    if std::env::args().nth(1).as_deref() == Some("--in-own-terminal") {
        wrapper::run(&std::env::args().skip(2).collect::<Vec<_>>());
    }
    let log = PathBuf::from(std::env::args_os().nth(1).expect("usage: scripted-agent LOG"));
    let answers = std::env::args().any(|argument| argument == "--answer");
    let orders = log.with_extension("orders");
    let (mut raw, mut log) = (File::create(log.with_extension("raw"))?, File::create(log)?);
    enter_raw_mode();
    if let Some(agent) = tmt::agent::recognise(&std::env::args().collect::<Vec<_>>()) {
        face::run(agent.name == "codex", &orders, raw, log, answers);
    }
    print!("\x1b[?2004hready\r\n");

    let (mut composer, mut pasting, mut chunk) = (Vec::new(), false, [0; 65536]);
    loop {
        let count = std::io::stdin().read(&mut chunk)?;
        if count == 0 {
            return Ok(());
        }
        raw.write_all(&chunk[..count])?;
        for &byte in &chunk[..count] {
            if byte == b'\r' && !pasting {
                let message = String::from_utf8_lossy(&std::mem::take(&mut composer)).into_owned();
                log.write_all((Json::from(&message).compact() + "\n").as_bytes())?;
                if answers {
                    answer(&message)?;
                }
                print!("got: {}\r\n", tmt::text::first_line(&message, 100));
                continue;
            }
            composer.push(byte);
            if composer.ends_with(if pasting { PASTE_END } else { PASTE_START }) {
                composer.truncate(composer.len() - PASTE_START.len());
                pasting = !pasting;
            }
        }
    }
}

fn answer(message: &str) -> std::io::Result<()> {
    let Some((question, instructions)) = message.rsplit_once("\n\n<tmt-reply>\n") else {
        return Ok(());
    };
    // The program, `reply`, the id, `--receipt` and the receipt.
    let words: Vec<&str> = instructions.split(' ').take(5).collect();
    let mut reply = Command::new(words[0]);
    reply.args(&words[1..]).arg("--stdin").stdin(Stdio::piped()).stdout(Stdio::null());
    let mut reply = reply.spawn()?;
    let _ = reply.stdin.take().unwrap().write_all(format!("echo: {question}").as_bytes());
    reply.wait().map(drop)
}

fn enter_raw_mode() {
    // SAFETY: `termios` is plain data that `tcgetattr` fills in, and it outlives the calls.
    unsafe {
        let mut settings: libc::termios = std::mem::zeroed();
        libc::tcgetattr(0, &mut settings);
        libc::cfmakeraw(&mut settings);
        libc::tcsetattr(0, libc::TCSANOW, &settings);
    }
}
