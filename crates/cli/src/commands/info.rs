//! `numdip info`.

use std::process::ExitCode;

use numdip_batch::status::TableStatus;
use numdip_records::time::now_ms;
use numdip_records::write::Format;
use serde_json::{Value, json};

use super::Outcome;
use crate::options::Global;
use crate::output::OutputOptions;
use crate::report;

/// Describe a table: its columns, its sources and the settings that it remembers
#[derive(clap::Args)]
pub struct Args {
    /// The table
    table: String,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let status = json!(TableStatus::of(&global.store().table(&self.table)?, now_ms()));
        if global.json {
            report::summary(global, &status)?;
        } else if self.output.format() == Format::Jsonl {
            let names = Vec::from_iter(
                status.as_object().into_iter().flatten().map(|(name, _)| name.as_str()),
            );
            self.output.write_all(&names, [&status])?;
        } else {
            let mut rows = Vec::new();
            flatten("", &status, &mut rows);
            self.output.write_all(&["name", "value"], rows)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Lists each plain value under its dotted path.
fn flatten(path: &str, value: &Value, rows: &mut Vec<Value>) {
    match value {
        Value::Null => {}
        Value::Object(members) => {
            for (name, value) in members.iter().filter(|(name, _)| *name != "source") {
                flatten(format!("{path}.{name}").trim_start_matches('.'), value, rows);
            }
        }
        Value::Array(sources) if path == "sources" => {
            for source in sources {
                flatten(
                    &format!("{path}.{}", source["source"].as_str().unwrap_or_default()),
                    source,
                    rows,
                );
            }
        }
        _ => rows.push(json!({ "name": path, "value": value })),
    }
}
