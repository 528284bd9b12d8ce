//! The pair layer.
