//! The setup layer.
