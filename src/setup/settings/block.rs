//! Our lines in a file of rules that is not JSON: one block between two comments.

const BEGIN: &str = "# BEGIN tmux-team";
const END: &str = "# END tmux-team";
const EXPLANATION: &str = ": `install --allow` rewrites this block, and `uninstall` removes it.";

/// The text with our block holding `content`, or with no block if that is empty.
pub fn replace(text: &str, content: &str) -> Result<String, String> {
    let newline = if text.contains('\r') { "\r\n" } else { "\n" };
    let block = match content {
        "" => String::new(),
        _ => format!("{BEGIN}{EXPLANATION}\n{content}{END}\n").replace('\n', newline),
    };
    let Some((head, rest)) = text.split_once(BEGIN) else {
        let is_open = !(text.is_empty() || text.ends_with('\n') || block.is_empty());
        return Ok([text, if is_open { newline } else { "" }, &block].concat());
    };
    let (_, tail) = rest.split_once(END).ok_or(format!("`{BEGIN}` has no `{END}` after it"))?;
    let tail = tail.split_once('\n').map_or("", |(_, next_line)| next_line);
    Ok([head, &block, tail].concat())
}
