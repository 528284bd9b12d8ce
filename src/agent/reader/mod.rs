//! The screen readers. Each agent has a file here with its [`ScreenRules`]: a function that knows
//! its layout, and the phrases that are looked for besides.

mod composer;
mod phrases;
mod split;

pub(super) mod antigravity;
pub(super) mod claude;
pub(super) mod codex;
pub(super) mod copilot;
pub(super) mod cursor;
pub(super) mod gemini;
pub(super) mod kimi;
pub(super) mod omp;
pub(super) mod opencode;
pub(super) mod pi;
pub(super) mod qwen;

pub(crate) use phrases::ScreenRules;
