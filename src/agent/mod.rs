//! The agent programs.
