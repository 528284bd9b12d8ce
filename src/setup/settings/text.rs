//! A settings file's text with our part put in, and with it taken out. Nothing here writes.

use super::{Addition, Content, History};
use crate::agent::setup::{Approval, HookFormat, Patterns, RuleFormat};
use crate::agent::tools::{ServerApproval, ServerFormat};
use crate::error::{Error, Result};
use crate::json::{Document, Json};
use crate::setup::allow::{self, AllowLevel};
use crate::setup::rules::{self, ListedRule};
use crate::setup::unusable;
use crate::setup::{approval, hooks};

impl Addition {
    /// The text with our part put in.
    pub(super) fn with(&self, text: &str, history: &History, level: AllowLevel) -> Result<String> {
        let agent = self.agent;
        match self.content {
            Content::Hooks(wanted) => match wanted.format {
                HookFormat::Json => self.edit_json(text, |document| {
                    wanted.events.iter().try_for_each(|(moment, event)| {
                        hooks::json::add(document, agent, event, None, moment.word())
                    })
                }),
                HookFormat::Toml => {
                    hooks::toml::add(text, agent, wanted).map_err(|problem| self.unusable(&problem))
                }
                HookFormat::PiExtension => self.edit_block(text, &hooks::pi::module(agent, wanted)),
            },
            Content::Rules(RuleFormat::Json(Approval { event, tool }, patterns)) => {
                let names: Vec<_> = allow::installed()?.iter().map(|it| it.name).collect();
                let before = self.value(&history.before);
                self.edit_json(text, |document| {
                    if patterns == Patterns::Loose {
                        rules::set(document, &[], &self.patterns_in(text), &Json::Null)?;
                    } else {
                        let wanted = ListedRule::all(patterns, &names, level);
                        rules::set(document, &wanted, &history.server_and_commands().1, &before)?;
                    }
                    hooks::json::add(document, agent, event, tool, approval::hook_word(level))?;
                    for other in AllowLevel::BOTH.into_iter().filter(|other| *other != level) {
                        let word = approval::hook_word(other);
                        hooks::json::remove(document, agent, event, word, &before);
                    }
                    Ok(())
                })
            }
            Content::Rules(RuleFormat::PrefixRules) => {
                self.edit_block(text, &rules::prefix_rules(&allow::installed()?, level))
            }
            Content::Rules(RuleFormat::Policy) => {
                self.edit_block(text, &rules::policy(&allow::installed()?, level))
            }
            Content::Server(tools) => self.with_server(tools, text),
            Content::Approval(ServerApproval::Rule) => self.edit_json(text, |document| {
                rules::set(document, &[ListedRule::for_server()], &[], &Json::Null)
            }),
            Content::Approval(ServerApproval::Hook(_)) => self.edit_json(text, |document| {
                hooks::json::add(
                    document,
                    agent,
                    Approval::ON_REQUEST.event,
                    None,
                    approval::TOOLS_WORD,
                )
            }),
        }
    }

    /// The text with our part taken out.
    pub(super) fn without(&self, text: &str, history: &History) -> Result<String> {
        let (agent, before) = (self.agent, self.value(&history.before));
        match self.content {
            Content::Hooks(ours) => match ours.format {
                HookFormat::Json => self.edit_json(text, |document| {
                    for (moment, event) in ours.events {
                        hooks::json::remove(document, agent, event, moment.word(), &before);
                    }
                    Ok(())
                }),
                HookFormat::Toml => Ok(hooks::toml::remove(text, agent, ours)),
                HookFormat::PiExtension => self.edit_block(text, ""),
            },
            Content::Rules(RuleFormat::Json(Approval { event, .. }, _)) => {
                self.edit_json(text, |document| {
                    for word in AllowLevel::BOTH.map(approval::hook_word) {
                        hooks::json::remove(document, agent, event, word, &before);
                    }
                    rules::set(document, &[], &history.server_and_commands().1, &before)
                })
            }
            Content::Rules(RuleFormat::PrefixRules | RuleFormat::Policy) => {
                self.edit_block(text, "")
            }
            Content::Server(tools) => self.without_server(tools, text, history),
            Content::Approval(ServerApproval::Rule) => self.edit_json(text, |document| {
                rules::set(document, &[], &history.server_and_commands().0, &before)
            }),
            Content::Approval(ServerApproval::Hook(_)) => self.edit_json(text, |document| {
                hooks::json::remove(
                    document,
                    agent,
                    Approval::ON_REQUEST.event,
                    approval::TOOLS_WORD,
                    &before,
                );
                Ok(())
            }),
        }
    }

    fn parse(&self, text: &str) -> Result<Document> {
        let parsed = if matches!(self.content, Content::Server(tools) if tools.format == ServerFormat::OpenCode)
        {
            Document::parse_relaxed(text)
        } else if self.agent.setup.json_comments {
            Document::parse_with_comments(text)
        } else {
            Document::parse(text)
        };
        parsed.map_err(|error| self.unusable(&format!("it is not valid JSON: {error}")))
    }

    pub(super) fn value(&self, text: &str) -> Json {
        self.parse(text).map_or(Json::Null, |document| document.value())
    }

    pub(super) fn edit_json(
        &self,
        text: &str,
        change: impl FnOnce(&mut Document) -> Result<(), String>,
    ) -> Result<String> {
        let mut document = self.parse(text)?;
        let unchanged = document.text().to_owned();
        change(&mut document).map_err(|problem| self.unusable(&problem))?;
        Ok(if document.text() == unchanged { text } else { document.text() }.to_owned())
    }

    fn edit_block(&self, text: &str, content: &str) -> Result<String> {
        let style = match self.content {
            Content::Hooks(_) => &JAVASCRIPT_BLOCK,
            _ => &RULES_BLOCK,
        };
        replace_block(text, content, style).map_err(|problem| self.unusable(&problem))
    }

    pub(super) fn unusable(&self, problem: &str) -> Error {
        unusable(&self.path, problem)
    }
}

/// How our lines are marked in a file that is not JSON: as one block between two comments.
struct BlockSyntax {
    /// What starts a comment.
    comment: &'static str,
    /// The option of `install` that writes the block.
    option: &'static str,
}

const RULES_BLOCK: BlockSyntax = BlockSyntax { comment: "#", option: "--allow" };
const JAVASCRIPT_BLOCK: BlockSyntax = BlockSyntax { comment: "//", option: "--hooks" };

/// The text with our block holding `content`, or with no block if that is empty.
fn replace_block(text: &str, content: &str, style: &BlockSyntax) -> Result<String, String> {
    let BlockSyntax { comment, option } = style;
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
