//! The identity layer.
