//! Summaries and notices: what a command says beside its rows.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use crate::options::Global;

/// Prints a summary: as one object on standard output with `--json`, and otherwise its plain
/// fields as one line on standard error. Lists and nested objects appear only in the JSON.
pub fn summary(global: &Global, summary: &impl Serialize) -> anyhow::Result<()> {
    let summary = serde_json::to_value(summary)?;
    if global.json {
        writeln!(crate::pipe::stdout(), "{summary}")?;
        return Ok(());
    }
    let fields = summary.as_object().into_iter().flatten();
    let parts = fields.filter_map(|(name, value)| match value {
        Value::Number(count) => Some(format!("{name} {count}")),
        Value::String(text) => Some(format!("{name} {text}")),
        Value::Bool(true) => Some(name.clone()),
        _ => None,
    });
    notice(global, parts.collect::<Vec<_>>().join(", "));
    Ok(())
}

/// Says something on standard error that even `--quiet` does not hide.
pub fn warning(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "numdip: {message}");
}

/// Says something on standard error, unless `--quiet`.
pub fn notice(global: &Global, message: impl std::fmt::Display) {
    if !global.quiet {
        // A notice that nobody is listening for must not fail work that is already done.
        let _ = writeln!(io::stderr(), "{message}");
    }
}
