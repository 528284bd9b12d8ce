//! The screens of Qwen Code.

use super::ScreenRules;

pub static RULES: ScreenRules =
    ScreenRules { working: &["esc to cancel"], dialog: &[], ..ScreenRules::BLANK };
