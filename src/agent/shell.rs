//! Telling a shell at its prompt by its name and its arguments.

const NAMES: &str = "sh bash rbash zsh rzsh fish dash ash hush ksh rksh mksh oksh loksh pdksh yash \
    posh osh ysh csh bsd-csh tcsh nu elvish xonsh murex pwsh";
const VALUE_OPTIONS: [&str; 5] = ["--rcfile", "--init-file", "--init-command", "--emulate", "-C"];

/// Also with a version or a build after the name: `bash-5.2`, `ksh93`, `zsh-static`.
pub(super) fn is_named(program: &str) -> bool {
    let name = program.strip_suffix("-static").unwrap_or(program);
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    NAMES.split(' ').any(|shell| shell == name)
}

/// Whether this is a shell that is given neither a command nor a script.
pub(super) fn prompts(program: &str, arguments: &[&str]) -> bool {
    if !is_named(program) {
        return false;
    }
    let mut arguments = arguments.iter();
    while let Some(&argument) = arguments.next() {
        if VALUE_OPTIONS.contains(&argument) {
            arguments.next();
        } else if !argument.starts_with("--") {
            let Some(letters) = argument.strip_prefix(['-', '+']) else { return false };
            if letters.contains('c') {
                return false;
            }
            // With `-s` the shell reads its input, and the operands are only parameters.
            if letters.contains('s') {
                return true;
            }
            if letters.ends_with(['o', 'O']) {
                arguments.next();
            }
        }
    }
    true
}
