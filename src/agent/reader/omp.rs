//! The screens of oh-my-pi.

use super::ScreenRules;

pub static RULES: ScreenRules =
    ScreenRules { working: &["working…"], dialog: &["allow tool:"], ..ScreenRules::BLANK };
