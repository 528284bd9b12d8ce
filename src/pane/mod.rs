//! The pane layer.
