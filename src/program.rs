//! What this program is called, in text that tells someone to run it.

/// Our command's name. Where another program owns `tmt`, a build switch leaves only the long one.
pub(crate) const TMT: &str = if cfg!(feature = "long-name-only") { "tmux-team" } else { "tmt" };

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The next step after an operation was denied, where an agent's sandbox is the likely cause.
///
/// Nothing proves that a command is sandboxed, so this is asked only once something was denied.
pub(crate) fn sandbox_hint() -> Option<String> {
    let is_set = |name: &str| std::env::var_os(name).is_some();
    let codex = ["CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_SANDBOX", "CODEX_THREAD_ID"];
    let agent = if codex.into_iter().any(is_set) {
        "Codex"
    } else if is_set("CLAUDECODE") && is_set("SANDBOX_RUNTIME") {
        "Claude Code"
    } else {
        return None;
    };
    Some(format!(
        "{agent}'s sandbox blocks this. Your user can choose to run `{TMT} install --allow`, \
         which lets {TMT} run outside the sandbox."
    ))
}
