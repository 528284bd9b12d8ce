//! The relay layer.
