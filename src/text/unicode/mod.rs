//! Unicode.
