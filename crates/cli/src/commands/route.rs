//! `numdip route`.

use std::io::Write;
use std::process::ExitCode;

use numdip_records::time::now_ms;
use numdip_routing::{Desk, Request};
use serde_json::{Value, json};

use super::Outcome;
use crate::options::{ConfigOptions, Global};
use crate::output::OutputOptions;
use crate::report;

/// Explain how a call would be routed now: each rule, each carrier, and why. Nothing is reserved
#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.required(true)))]
pub struct Args {
    /// The number called
    called: String,
    /// Whose call it is
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    account: String,
    /// The caller [default: withheld]
    #[arg(long, value_name = "NUMBER", default_value = "", hide_default_value = true)]
    caller: String,
    #[command(flatten)]
    config: ConfigOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let (plan, now) = (&self.config.plan(global)?, now_ms());
        let desk = Desk::read(&global.store, plan)?;
        desk.expire(plan, now)?;
        let request = Request {
            id: "",
            account: &self.account,
            caller: &self.caller,
            called: &self.called,
            dry_run: true,
        };
        let decision = desk.explain(plan, now, &request)?;
        plan.faults().iter().for_each(report::warning);
        if global.json {
            writeln!(crate::pipe::stdout(), "{decision}")?;
        } else {
            let mut steps = decision["steps"].as_array().cloned().unwrap_or_default();
            steps.push(json!({ "result": "decision", "why": verdict(&decision) }));
            self.output.write_all(&["rule", "carrier", "result", "why"], steps)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn verdict(decision: &Value) -> String {
    let Some(routes) = decision["routes"].as_array() else {
        let [rule, reason] =
            ["rule", "reason"].map(|name| decision[name].as_str().unwrap_or_default());
        return format!("refused by {rule}: {reason}");
    };
    let carriers = Vec::from_iter(routes.iter().filter_map(|it| it["carrier"].as_str())).join(", ");
    let lrn =
        decision["lrn"].as_str().map(|lrn| format!(", with the LRN {lrn}")).unwrap_or_default();
    format!("allowed for {} seconds{lrn}: {carriers}", decision["max_seconds"])
}
