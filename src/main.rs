//! Arguments in, exit status out.

#![no_main]

tmt::entry_point!(tmt::cli::run);
