//! `numdip route`.

use std::io::{self, Write};
use std::process::ExitCode;

use numdip_records::time::now_ms;
use numdip_routing::{Desk, Request, Scratch};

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
        let (plan, now, mut scratch) =
            (&self.config.plan(global)?, now_ms(), Scratch::explaining());
        let desk = Desk::read(&global.store, plan)?;
        desk.expire(plan, now)?;
        let request = Request {
            id: "",
            account: &self.account,
            caller: &self.caller,
            called: &self.called,
            dry_run: true,
        };
        let (json, verdict) = desk.route(plan, now, &request, &mut scratch, |call| {
            let (mut json, carriers) = (
                Vec::new(),
                Vec::from_iter(call.routes().iter().map(|route| route.carrier)).join(", "),
            );
            plan.write_json(call, &mut json);
            let lrn = Some(call.lrn.to_string())
                .filter(|lrn| !lrn.is_empty())
                .map(|lrn| format!(", with the LRN {lrn}"))
                .unwrap_or_default();
            let allowed = || format!("allowed for {} seconds{lrn}: {carriers}", call.max_seconds);
            (
                json,
                call.refusal()
                    .map_or_else(allowed, |it| format!("refused by {}: {}", it.rule, it.reason)),
            )
        })?;
        plan.faults().iter().for_each(report::warning);
        if global.json {
            let mut decision: serde_json::Value = serde_json::from_slice(&json)?;
            decision["steps"] = serde_json::json!(scratch.into_steps());
            writeln!(io::stdout(), "{decision}")?;
        } else {
            let mut steps =
                Vec::from_iter(scratch.into_steps().iter().map(|step| serde_json::json!(step)));
            steps.push(serde_json::json!({ "result": "decision", "why": verdict }));
            self.output.write_all(&["rule", "carrier", "result", "why"], steps)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
