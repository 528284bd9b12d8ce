//! Arguments in, exit status out.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(tmt::cli::run(std::env::args_os()))
}
