//! The screens of Copilot CLI.

use super::ScreenRules;

pub static RULES: ScreenRules = ScreenRules {
    working: &["esc interrupt"],
    dialog: &[
        "do you want to run this command?",
        "do you want to allow this access?",
        "do you trust the files in this folder?",
    ],
    ..ScreenRules::BLANK
};
