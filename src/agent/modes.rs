//! The permission modes that a person can put a running agent in, and the arguments that bring it
//! back in one.

use super::Agent;
use super::options::has;
use super::scales::Scale;
use super::transcript::Transcript;

/// How far above the bottom of the screen a mode is shown, in rows that are not blank.
const FOOTER_ROWS: usize = 8;

impl Agent {
    /// Whether the agent has modes that only its screen shows.
    pub(crate) fn only_shows_modes(&self) -> bool {
        self.launch.options.scales.iter().any(|scale| scale.record.is_none())
    }

    /// The names of the modes that the foot of its screen shows.
    pub(crate) fn modes_shown(&self, screen: &str) -> Vec<String> {
        let footer = || screen.lines().rev().filter(|row| !row.trim().is_empty()).take(FOOTER_ROWS);
        let shown = |scale: &Scale| {
            let in_row = |row: &str| {
                scale.modes.iter().find(|mode| !mode.shown.is_empty() && row.contains(mode.shown))
            };
            footer().find_map(in_row).map(|mode| mode.name.to_owned())
        };
        self.launch.options.scales.iter().filter_map(shown).collect()
    }
}

impl Transcript {
    /// The names of the modes that the transcript recorded last.
    pub(crate) fn modes(&self) -> Vec<String> {
        let records = self.agent.launch.options.scales.iter().filter_map(|scale| scale.record);
        records.filter_map(|(wanted, read)| self.newest_record(wanted, read)).collect()
    }
}

/// Arguments that start an agent in no looser a mode than it was in.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tightened {
    pub(crate) arguments: Vec<String>,
    /// The modes that the agent comes back in.
    pub(crate) kept: Vec<String>,
    /// The modes in `kept` that the agent's own arguments would have loosened.
    pub(crate) overruling: Vec<String>,
}

/// Arguments that restore an agent's modes, which `had` names, the best evidence first. It was
/// started with `before`, and `now` differs where a team's file was edited.
pub(crate) fn no_looser(
    agent: &Agent,
    had: &[String],
    before: &[String],
    now: &[String],
) -> Tightened {
    let mut result = Tightened { arguments: now.to_vec(), ..Tightened::default() };
    let options = &agent.launch.options;
    for scale in options.scales {
        let rank_of = |name: &String| scale.modes.iter().position(|mode| mode.name == name);
        let Some(rank) = had.iter().find_map(rank_of) else { continue };
        let Some(mode) = scale.modes.get(rank) else { continue };
        let given = |arguments| {
            options
                .groups(arguments)
                .into_iter()
                .filter_map(|group| scale.rank_given_by(group))
                .max()
        };
        let (was_given, is_given) = (given(before), given(now));
        // An edit of the team's file wins, unless a person had already switched to a stricter mode.
        let was_overruled = was_given.map_or(mode.name == "plan", |given| rank < given);
        if is_given != was_given && !was_overruled {
            continue;
        }
        // With no option, the agent's settings choose the mode, and may choose a looser one.
        if !is_given.map_or(mode.is_set, |given| rank < given) {
            continue;
        }
        let mut groups = options.groups(&result.arguments);
        groups.retain(|group| !scale.is_chosen_by(group));
        let setting = mode.given_by.first().filter(|_| mode.is_set);
        let setting = setting.into_iter().flat_map(|words| words.split(' ')).map(String::from);
        result.arguments = setting.chain(groups.concat()).collect();
        result.kept.push(mode.name.into());
        result.overruling.extend(is_given.map(|_| mode.name.into()));
    }
    result
}

impl Scale {
    fn rank_given_by(&self, group: &[String]) -> Option<usize> {
        let spelled = match group {
            [option] => option.replacen('=', " ", 1),
            group => group.join(" "),
        };
        let spelled = spelled.replace(['"', '\''], "");
        self.modes.iter().position(|mode| mode.given_by.contains(&spelled.as_str()))
    }

    fn is_chosen_by(&self, group: &[String]) -> bool {
        let name = group.first().and_then(|word| word.split('=').next()).unwrap_or_default();
        has(self.options, name) || self.rank_given_by(group).is_some()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mode_is_only_ever_tightened() {
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        // The agent, its modes, its arguments then and now, and what it is given.
        for case in [
            "claude|plan|--permission-mode=acceptEdits -v|=|--permission-mode plan -v",
            "claude|default|--dangerously-skip-permissions|=|--permission-mode default",
            "claude|default||=|--permission-mode default",
            "claude|acceptEdits|--permission-mode plan|=|--permission-mode plan",
            "claude|bypassPermissions||=|",
            "claude|unheard-of|--permission-mode auto|=|--permission-mode auto",
            "claude|default||--permission-mode auto|--permission-mode auto",
            "claude|plan||--permission-mode auto|--permission-mode plan",
            "claude|default|--permission-mode auto|--permission-mode plan|--permission-mode plan",
            "codex|read-only|-s danger-full-access -a never -m o3|=|-m o3",
            "codex|workspace-write|--yolo|=|",
            "codex|workspace-write|-c sandbox_mode=\"danger-full-access\" -c a=1|=|-c a=1",
            "codex|workspace-write|-a never|=|-a never",
            "gemini|auto_edit|-y -m pro|=|--approval-mode auto_edit -m pro",
            "copilot|plan ask|--allow-all --autopilot|=|--mode plan",
            "kimi|manual|--yolo|=|",
        ] {
            let parts: Vec<&str> = case.split('|').collect();
            let (agent, before) = (crate::agent::named(parts[0]).unwrap(), words(parts[2]));
            let now = if parts[3] == "=" { before.clone() } else { words(parts[3]) };
            let tightened = super::no_looser(agent, &words(parts[1]), &before, &now);
            assert_eq!(tightened.arguments.join(" "), parts[4], "{case}");
        }
    }
}
