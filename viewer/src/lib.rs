//! The tenure command.
