//! What this program is called, in text that tells someone to run it.

/// Our command's name. Where another program owns `tmt`, a build switch leaves only the long one.
pub const TMT: &str = if cfg!(feature = "long-name-only") { "tmux-team" } else { "tmt" };

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The next step after an operation was denied, where Codex's sandbox is the likely cause.
///
/// Nothing proves that a command is sandboxed, so this is asked only once something was denied.
pub fn sandbox_hint() -> Option<String> {
    let under_codex = ["CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_SANDBOX", "CODEX_THREAD_ID"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    under_codex.then(|| {
        format!(
            "Codex's sandbox blocks this. Your user can choose to run `{TMT} install --allow`, \
             which lets {TMT} run outside the sandbox."
        )
    })
}
