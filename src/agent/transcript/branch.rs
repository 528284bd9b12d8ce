//! The current branch of a transcript whose records form a tree. A rewind leaves the discarded
//! turns in the file, and the next record names an earlier one as its parent.

use std::collections::VecDeque;
use std::path::Path;

use super::event::{Events, RecordEvents, TurnEvent, TurnEventKind};
use super::records::Backwards;
use crate::json::Json;
use crate::json::prune::WantedPaths;

/// A parent that has not turned up after this many events is taken to be missing.
const MAX_PASSED: usize = 20_000;

/// One record, and its place in the tree.
#[derive(Default)]
pub(super) struct RecordNode {
    pub(crate) id: Option<String>,
    pub(crate) parent: Parent,
    pub(crate) batch: RecordEvents,
}

#[derive(Default)]
pub(super) enum Parent {
    /// The parent is whatever record comes before this one in the file.
    #[default]
    Previous,
    Id(String),
    /// The conversation starts here.
    Root,
}

impl Parent {
    /// From a record's field for it.
    pub(crate) fn of(field: Option<&Json>) -> Parent {
        match field {
            Some(Json::String(id)) => Parent::Id(id.clone()),
            Some(Json::Null) => Parent::Root,
            _ => Parent::Previous,
        }
    }
}

/// The events of a file's current branch, which is the one that its last record is on.
pub(super) fn events(
    path: &Path,
    wanted: WantedPaths,
    read: fn(&Json) -> RecordNode,
) -> Option<Events> {
    let nodes = Backwards::open(path, wanted)?.map(move |record| match record {
        Ok(record) => read(&record),
        Err(unread) => {
            RecordNode { batch: RecordEvents::of_unread(unread), ..RecordNode::default() }
        }
    });
    Some(Box::new(CurrentBranch {
        nodes,
        next: Parent::Previous,
        is_tree: false,
        ready: VecDeque::new(),
    }))
}

struct CurrentBranch<Nodes> {
    nodes: Nodes,
    next: Parent,
    /// Set once some record has named a parent. From then on, a record that names none is a root.
    is_tree: bool,
    ready: VecDeque<TurnEvent>,
}

impl<Nodes: Iterator<Item = RecordNode>> CurrentBranch<Nodes> {
    /// Reads up to the record with this id. What lies between was rewound if it holds a prompt:
    /// parallel tools and retries branch the tree too, but within one turn.
    fn seek(&mut self, id: &str) -> Option<RecordNode> {
        let mut passed: Vec<TurnEvent> = Vec::new();
        let mut found = None;
        while passed.len() < MAX_PASSED {
            let Some(node) = self.nodes.next() else { break };
            if node.id.as_deref() == Some(id) {
                found = Some(node);
                break;
            }
            passed.extend(node.batch.newest_first());
        }
        if found.is_none() || !passed.iter().any(TurnEvent::is_prompt) {
            self.ready.extend(passed);
        } else {
            let prompts = passed.into_iter().filter(TurnEvent::is_prompt);
            self.ready.extend(
                prompts.map(|prompt| TurnEvent { kind: TurnEventKind::Withdrawn, ..prompt }),
            );
        }
        found
    }
}

impl<Nodes: Iterator<Item = RecordNode>> Iterator for CurrentBranch<Nodes> {
    type Item = TurnEvent;

    fn next(&mut self) -> Option<TurnEvent> {
        while self.ready.is_empty() {
            let node = match std::mem::take(&mut self.next) {
                Parent::Id(id) => {
                    self.is_tree = true;
                    self.seek(&id).unwrap_or_default()
                }
                Parent::Root if self.is_tree => {
                    self.next = Parent::Root;
                    return None;
                }
                Parent::Root | Parent::Previous => self.nodes.next()?,
            };
            self.next = node.parent;
            self.ready.extend(node.batch.newest_first());
        }
        self.ready.pop_front()
    }
}
