//! The screens of Kimi Code.

use super::ScreenRules;

pub static RULES: ScreenRules = ScreenRules { working: &[], dialog: &[], ..ScreenRules::BLANK };
