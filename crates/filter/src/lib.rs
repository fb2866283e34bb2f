//! The filter and grouping language.
