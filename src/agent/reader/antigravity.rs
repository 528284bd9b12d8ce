//! The screens of Antigravity.

use super::ScreenRules;

pub static RULES: ScreenRules = ScreenRules {
    working: &["esc to cancel"],
    dialog: &["requesting permission for:", "do you want to proceed?"],
    ..ScreenRules::BLANK
};
