//! The screens of Cursor.

use super::ScreenRules;

pub static RULES: ScreenRules = ScreenRules {
    working: &["ctrl+c to stop"],
    dialog: &["run this command?", "allow this web fetch?", "workspace trust required"],
    ..ScreenRules::BLANK
};
