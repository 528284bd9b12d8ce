//! Our lines in a file that is not JSON: one block between two comments.

pub(crate) struct Style {
    /// What starts a comment.
    comment: &'static str,
    /// The option of `install` that writes the block.
    option: &'static str,
}

pub(crate) const RULES: Style = Style { comment: "#", option: "--allow" };
pub(crate) const JAVASCRIPT_HOOKS: Style = Style { comment: "//", option: "--hooks" };

/// The text with our block holding `content`, or with no block if that is empty.
pub(crate) fn replace(text: &str, content: &str, style: &Style) -> Result<String, String> {
    let Style { comment, option } = style;
    let (begin, end) = (format!("{comment} BEGIN tmux-team"), format!("{comment} END tmux-team"));
    let explanation =
        format!("`install {option}` rewrites this block, and `uninstall` removes it.");
    let newline = if text.contains('\r') { "\r\n" } else { "\n" };
    let block = match content {
        "" => String::new(),
        _ => format!("{begin}: {explanation}\n{content}{end}\n").replace('\n', newline),
    };
    let Some((head, rest)) = text.split_once(&begin) else {
        let is_open = !(text.is_empty() || text.ends_with('\n') || block.is_empty());
        return Ok([text, if is_open { newline } else { "" }, &block].concat());
    };
    let (_, tail) = rest.split_once(&end).ok_or(format!("`{begin}` has no `{end}` after it"))?;
    let tail = tail.split_once('\n').map_or("", |(_, next_line)| next_line);
    Ok([head, &block, tail].concat())
}
