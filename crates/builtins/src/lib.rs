//! The built-in hooks.
