//! The tools by name: what a client is told of each, and how its arguments are read.

use super::asking::{self, Ask, AskCall};
use super::client::ToolUser;
use super::waiting::Waiting;
use super::{answering, results};
use crate::agent::tools::ToolLevel;
use crate::error::{Error, Result, USAGE_ERROR};
use crate::exchange::reply::ReplyKind;
use crate::json::{Json, Object};
use crate::object;
use crate::store::Store;

pub(crate) struct Tool {
    pub(crate) name: &'static str,
    level: ToolLevel,
    description: &'static str,
    parameters: &'static [Parameter],
    effect: ToolEffect,
    run: for<'a> fn(&'a Store, &ToolUser, &Arguments) -> Result<Called<'a>>,
}

/// Some clients run a tool unasked on the word of its annotations.
#[derive(Clone, Copy, PartialEq)]
enum ToolEffect {
    Reads,
    /// It notes what it has shown, and may take a question back off the queue.
    Collects,
    /// Its text is typed to another agent, which may do anything that it has the right to.
    Types,
}

struct Parameter {
    name: &'static str,
    shape: ArgumentType,
    is_required: bool,
    description: &'static str,
}

#[derive(Clone, Copy)]
enum ArgumentType {
    Text,
    Names,
    Flag,
    Count,
}

pub(crate) enum Called<'a> {
    Text(String),
    /// [`Waiting::text`] words its outcome.
    Waiting(Box<Waiting<'a>>),
}

const fn required(name: &'static str, description: &'static str) -> Parameter {
    Parameter { name, shape: ArgumentType::Text, is_required: true, description }
}

const fn optional(name: &'static str, shape: ArgumentType, description: &'static str) -> Parameter {
    Parameter { name, shape, is_required: false, description }
}

const REQUEST: Parameter = required("request", "The request's id, req_...");

static TOOLS: [Tool; 7] = [
    Tool {
        name: "ask",
        level: ToolLevel::Ask,
        description: "Ask another agent, and get its answer. It cannot see your conversation, so \
            say all that it needs. If the answer takes long, end your turn: it will be brought to \
            you. Never ask the same again.",
        parameters: &[
            required("to", "The agent's name"),
            required("message", "The question or task"),
            optional(
                "any",
                ArgumentType::Names,
                "Others that may take it; the first that is free does",
            ),
            optional(
                "expect",
                ArgumentType::Text,
                "The answer's form: json, or words such as pass,fail",
            ),
            optional("fresh", ArgumentType::Flag, "Clear its context first; only for a worker"),
            optional("detach", ArgumentType::Flag, "Do not wait, so as to ask several at once"),
        ],
        effect: ToolEffect::Types,
        run: ask,
    },
    Tool {
        name: "reply",
        level: ToolLevel::Reply,
        description: "Answer a request from another agent, which cannot see your chat. A request \
            takes one answer, so send it whole.",
        parameters: &[
            REQUEST,
            required("message", "The answer"),
            optional("failed", ArgumentType::Flag, "The message says why there will be no answer"),
            optional("progress", ArgumentType::Flag, "The message is a note on work that goes on"),
        ],
        effect: ToolEffect::Types,
        run: reply,
    },
    Tool {
        name: "wait",
        level: ToolLevel::Ask,
        description: "Wait for the answer to a request that you made, or outside tmux to be asked.",
        parameters: &[
            optional("request", ArgumentType::Text, "Its id; without one, the next answer"),
            optional("keep_waiting", ArgumentType::Flag, "Wait through a dialog or a usage limit"),
        ],
        effect: ToolEffect::Collects,
        run: |store, client, arguments| {
            let requests = Vec::from_iter(arguments.optional_text("request"));
            Ok(match asking::wait(store, client, &requests)? {
                Some(mut waiting) => {
                    waiting.waiter.keeps_waiting = arguments.has("keep_waiting");
                    Called::Waiting(Box::new(waiting))
                }
                None => Called::Text("Nothing that you asked is still open.".into()),
            })
        },
    },
    Tool {
        name: "cancel",
        level: ToolLevel::Ask,
        description: "Take back a request that you made.",
        parameters: &[REQUEST],
        effect: ToolEffect::Types,
        run: |store, client, arguments| {
            let cancelled = asking::cancel(store, client, arguments.text("request"))?;
            Ok(Called::Text(results::cancelled(&cancelled)))
        },
    },
    Tool {
        name: "team",
        level: ToolLevel::Ask,
        description: "List the agents that you can ask, and what state each is in.",
        parameters: &[],
        effect: ToolEffect::Reads,
        run: |store, client, _| {
            let (rows, own_name) = asking::team(store, client)?;
            Ok(Called::Text(results::team(&rows, own_name.as_deref(), client.result_limit)))
        },
    },
    Tool {
        name: "pending",
        level: ToolLevel::Reply,
        description: "List the requests that you still owe an answer.",
        parameters: &[],
        effect: ToolEffect::Reads,
        run: |store, client, _| {
            Ok(Called::Text(results::owed(&answering::owed(store, client)?, client.result_limit)))
        },
    },
    Tool {
        name: "read",
        level: ToolLevel::Reply,
        description: "Read a request that you were sent, or the answer to one that you made.",
        parameters: &[REQUEST, optional("part", ArgumentType::Count, "Of a long text, from 1")],
        effect: ToolEffect::Collects,
        run: |store, client, arguments| {
            let text = answering::read(store, client, arguments.text("request"))?;
            let number = arguments.0.get("part").and_then(count).unwrap_or(1);
            results::part(&text, number, client.result_limit).map(Called::Text)
        },
    },
];

fn ask<'a>(store: &'a Store, client: &ToolUser, arguments: &Arguments) -> Result<Called<'a>> {
    let ask = Ask {
        to: arguments.text("to"),
        any: arguments.names("any"),
        message: arguments.text("message"),
        expect: arguments.optional_text("expect"),
        is_fresh: arguments.has("fresh"),
        is_detached: arguments.has("detach"),
    };
    Ok(match asking::ask(store, client, &ask)? {
        AskCall::Waiting(waiting) => Called::Waiting(waiting),
        AskCall::Detached { id, status, will_be_noticed } => {
            Called::Text(results::detached(&id, status, will_be_noticed))
        }
    })
}

fn reply<'a>(store: &'a Store, client: &ToolUser, arguments: &Arguments) -> Result<Called<'a>> {
    let (purpose, done) = match (arguments.has("failed"), arguments.has("progress")) {
        (true, true) => return Err(USAGE_ERROR.error("Give failed or progress, not both.")),
        (true, false) => (ReplyKind::Failure, "Its asker is told that it failed."),
        (false, true) => (ReplyKind::Progress, "Noted. It still needs your answer."),
        (false, false) => (ReplyKind::Answer, "Your answer is stored for its asker."),
    };
    answering::reply(store, client, arguments.text("request"), purpose, arguments.text("message"))?;
    Ok(Called::Text(done.into()))
}

impl Tool {
    pub(crate) fn named(name: &str) -> Option<&'static Tool> {
        TOOLS.iter().find(|tool| tool.name == name)
    }

    pub(crate) fn given_to(client: &ToolUser) -> impl Iterator<Item = &'static Tool> {
        TOOLS.iter().filter(|tool| client.require(tool.level_for(client)).is_ok())
    }

    /// A name with no pane must wait for what it is asked, even if it only answers.
    fn level_for(&self, client: &ToolUser) -> ToolLevel {
        if self.name == "wait" && client.has_inbox() { ToolLevel::Reply } else { self.level }
    }

    /// As MCP's `tools/list` has it.
    pub(crate) fn to_json(&self) -> Object {
        let mut properties = Object::new();
        for Parameter { name, shape, description, .. } in self.parameters {
            let items = matches!(shape, ArgumentType::Names).then(|| object! { "type": "string" });
            let property = object! { "type": shape.json_type(), "description": *description };
            properties.set(*name, property.with_some("items", items));
        }
        let required = self.parameters.iter().filter(|it| it.is_required).map(|it| it.name);
        let required: Vec<&str> = required.collect();
        let schema = object! { "type": "object", "properties": properties }
            .with_some("required", Some(required).filter(|names| !names.is_empty()));
        // A hint that is left out has its cautious default.
        let annotations = match self.effect {
            ToolEffect::Reads => object! { "readOnlyHint": true, "openWorldHint": false },
            ToolEffect::Collects => object! { "destructiveHint": false, "openWorldHint": false },
            ToolEffect::Types => object! { "destructiveHint": true, "openWorldHint": true },
        };
        object! {
            "name": self.name,
            "description": self.description,
            "inputSchema": schema,
            "annotations": annotations,
        }
    }

    /// An argument that would be ignored is refused, since its sender meant something by it.
    fn check(&self, arguments: &Json) -> Result<()> {
        let misuse = |problem: String| -> Error {
            let names: Vec<&str> = self.parameters.iter().map(|it| it.name).collect();
            let names = if names.is_empty() { "no arguments".into() } else { names.join(", ") };
            USAGE_ERROR.error(format!("{problem} Nothing was done. {} takes {names}.", self.name))
        };
        if !matches!(arguments, Json::Null | Json::Object(_)) {
            return Err(misuse("The arguments must be an object.".into()));
        }
        for (name, _) in arguments.as_object().into_iter().flat_map(Object::iter) {
            if self.parameters.iter().all(|parameter| parameter.name != name) {
                return Err(misuse(format!("There is no argument '{name:.60}'.")));
            }
        }
        for Parameter { name, shape, is_required, .. } in self.parameters {
            match arguments.get(name) {
                None | Some(Json::Null) if *is_required => {
                    return Err(misuse(format!("'{name}' is missing.")));
                }
                None | Some(Json::Null) => {}
                Some(value) if shape.fits(value) => {}
                Some(_) => {
                    return Err(misuse(format!("'{name}' must be {}.", shape.in_words())));
                }
            }
        }
        Ok(())
    }
}

impl ArgumentType {
    fn json_type(self) -> &'static str {
        match self {
            ArgumentType::Text => "string",
            ArgumentType::Names => "array",
            ArgumentType::Flag => "boolean",
            ArgumentType::Count => "integer",
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            ArgumentType::Text => "a string",
            ArgumentType::Names => "a list of at most 100 names",
            ArgumentType::Flag => "true or false",
            ArgumentType::Count => "a whole number from 1",
        }
    }

    fn fits(self, value: &Json) -> bool {
        match self {
            ArgumentType::Text => value.as_str().is_some(),
            ArgumentType::Names => value.as_array().is_some_and(|names| {
                names.len() <= 100 && names.iter().all(|name| name.as_str().is_some())
            }),
            ArgumentType::Flag => value.as_bool().is_some(),
            ArgumentType::Count => count(value).is_some(),
        }
    }
}

fn count(value: &Json) -> Option<usize> {
    usize::try_from(value.as_i64()?).ok().filter(|count| *count > 0)
}

/// They have passed [`Tool::check`].
struct Arguments<'a>(&'a Json);

impl Arguments<'_> {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Json::as_str).unwrap_or_default()
    }

    /// Some models fill every argument, with an empty string for those that they do not mean.
    fn optional_text(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    fn names(&self, name: &str) -> Vec<&str> {
        let names = self.0.get(name).and_then(Json::as_array).unwrap_or_default();
        names.iter().filter_map(Json::as_str).filter(|name| !name.is_empty()).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.0.get(name).and_then(Json::as_bool) == Some(true)
    }
}

/// [`ToolUser::explain`] words an error.
pub(crate) fn call<'a>(
    store: &'a Store,
    client: &ToolUser,
    tool: &Tool,
    arguments: &Json,
) -> Result<Called<'a>> {
    client.require(tool.level_for(client))?;
    tool.check(arguments)?;
    (tool.run)(store, client, &Arguments(arguments))
}
