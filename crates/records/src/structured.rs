//! Formats whose records name their own fields: JSON, XML, xlsx and Parquet.

mod json;

pub use json::{JsonRules, json_any_item, json_field, json_fingerprint};
