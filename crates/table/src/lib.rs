//! The immutable table file.
