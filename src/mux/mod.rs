//! The mux layer.
