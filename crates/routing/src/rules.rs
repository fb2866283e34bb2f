//! A rule, as it is written and once it has been checked.

use std::sync::Arc;

use numdip_events::WEEKDAYS;
use numdip_filter::{Context, Filter, Query, Set};
use numdip_number::{Number, Reader, Region};
use numdip_rating::Jurisdiction;
use serde::{Deserialize, Serialize};

use crate::Alert;
use crate::facts::Dimension;
use crate::settings::Length;

/// How many calls a ratio needs before it is believed.
const USUAL_SAMPLES: i64 = 30;
/// The most distinct numbers that a counter remembers.
const MAX_DISTINCT: f64 = 10_000.0;
/// A shorter window would need too fine a record of the week before.
const LEAST_WEEKLY_MS: i64 = 10 * 60_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSettings {
    pub(crate) name: String,
    #[serde(default)]
    when: Vec<String>,
    #[serde(default)]
    per: Vec<Dimension>,
    measure: Option<Measure>,
    window: Option<Length>,
    max: Option<toml::Value>,
    min: Option<toml::Value>,
    min_samples: Option<i64>,
    #[serde(default)]
    action: Action,
    #[serde(default)]
    pub(crate) carriers: Vec<String>,
    #[serde(rename = "for")]
    hold: Option<Length>,
}

/// What a rule does to a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Refuses it or, if the rule is about carriers, drops the carrier.
    #[default]
    Block,
    /// Only raises an alert.
    Report,
    /// Puts carriers last.
    Demote,
    /// Sends it to the rule's carriers alone.
    Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Measure {
    Attempts,
    Channels,
    Spend,
    Minutes,
    DistinctCalled,
    Sequential,
    Asr,
    Ner,
    Acd,
    Pdd,
    ShortCalls,
    /// The carrier's rate for this call.
    Rate,
    /// The account's.
    Price,
    /// Their difference or, over a window, what ended calls have earned.
    Margin,
    Balance,
}

impl Measure {
    pub(crate) fn name(self) -> &'static str {
        const NAMES: [&str; 15] = [
            "attempts",
            "channels",
            "spend",
            "minutes",
            "distinct_called",
            "sequential",
            "asr",
            "ner",
            "acd",
            "pdd",
            "short_calls",
            "rate",
            "price",
            "margin",
            "balance",
        ];
        NAMES[self as usize]
    }

    fn is_ratio(self) -> bool {
        matches!(self, Self::Asr | Self::Ner | Self::Acd | Self::Pdd | Self::ShortCalls)
    }

    fn is_of_the_moment(self) -> bool {
        matches!(self, Self::Channels | Self::Rate | Self::Price | Self::Balance)
    }
}

/// One comparison of a measure. A rule acts when all of its own hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Test {
    pub(crate) measure: Measure,
    /// Whether it holds for a value under, at, and over the limit.
    pub(crate) holds: [bool; 3],
    pub(crate) limit: f64,
    /// The limit is a multiple of the value a week before.
    pub(crate) is_weekly: bool,
    pub(crate) least_samples: i64,
}

pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) line: usize,
    /// The terms on the call.
    pub(crate) when: Vec<String>,
    pub(crate) per: Vec<Dimension>,
    pub(crate) tests: Vec<Test>,
    pub(crate) window_ms: Option<i64>,
    pub(crate) action: Action,
    pub(crate) carriers: Vec<String>,
    pub(crate) hold_ms: Option<i64>,
    /// It counts legs, and not calls.
    pub(crate) is_of_legs: bool,
    /// It is judged for each carrier that could take a call.
    pub(crate) is_of_carriers: bool,
}

/// A table that holds nothing, with which terms are checked before any is open.
struct NoTable;

impl Set for NoTable {
    fn reader(&self) -> Option<&Reader> {
        None
    }

    fn find_numbers(
        &self,
        _: &[Option<Number>],
        _: &mut dyn FnMut(usize),
    ) -> numdip_filter::Result<()> {
        Ok(())
    }

    fn has_text(&self, _: &[u8]) -> numdip_filter::Result<bool> {
        Ok(false)
    }
}

/// Compiles terms on a call, and finds the dimension of each of their columns.
pub(crate) fn compile(
    when: &[String],
    region: Option<Region>,
    sets: &dyn Fn(&str) -> numdip_filter::OpenedSet,
) -> Result<(Filter, Vec<Dimension>), String> {
    let numbers = numdip_number::Options { region, ..Default::default() };
    let context =
        Context { numbers, times: Default::default(), now_ms: 0, ignore_case: false, sets };
    let filter = Filter::new(&Query { terms: when.into(), always: Vec::new() }, &context)
        .map_err(|error| error.to_string())?;
    if filter.terms().iter().any(|term| term.column().is_none()) {
        return Err("a term must name its dimension".into());
    }
    let dimensions = filter.columns().iter().map(|name| word(name)).collect::<Result<_, _>>()?;
    Ok((filter, dimensions))
}

/// Refuses a term that is equal to no call's value, and so would leave its rule idle in silence.
fn check_possible(term: &str, region: Option<Region>) -> Result<(), String> {
    let Some((name, value)) = term.split_once('=') else { return Ok(()) };
    let (value, dimension) =
        (value.trim_start_matches('=').trim(), word(name.trim_end_matches('!')));
    let is_word = !value.is_empty() && !value.contains(['*', '?', '~']);
    let reader = Reader::new(&numdip_number::Options { region, ..Default::default() });
    let is_misspelt = reader.read(value.as_bytes()).is_ok_and(|number| number.to_string() != value);
    let is_bare_prefix = value.starts_with(|it: char| it.is_ascii_digit()) && value.ends_with('*');
    let values: &[&str] = match dimension {
        Ok(Dimension::Weekday) if is_word => &WEEKDAYS,
        Ok(Dimension::Jurisdiction) if is_word => &Jurisdiction::NAMES,
        Ok(it @ (Dimension::Caller | Dimension::Called | Dimension::Lrn))
            if is_word && is_misspelt || is_bare_prefix && it == Dimension::Called =>
        {
            let not = if name.ends_with('!') { "not " } else { "" };
            return Err(format!(
                "{term:?} compares text, and numbers begin with +; write \"{} is {not}{value}\"",
                it.name()
            ));
        }
        _ => return Ok(()),
    };
    let refusal = || format!("in {term:?}, the value must be one of {}", values.join(", "));
    values.contains(&value).then_some(()).ok_or_else(refusal)
}

fn word<T: serde::de::DeserializeOwned>(name: &str) -> Result<T, String> {
    serde_json::from_value(name.trim().to_ascii_lowercase().into())
        .map_err(|error| error.to_string())
}

/// Reads `5`, `0.25`, `15%` or `3x`, and says whether it is the last.
fn limit(text: &str) -> Result<(f64, bool), String> {
    let (number, unit) = text.trim().split_at(text.trim().trim_end_matches(['%', 'x']).len());
    match (number.parse::<f64>().ok().filter(|it| it.is_finite()), unit) {
        (Some(number), "" | "x") => Ok((number, unit == "x")),
        (Some(number), "%") => Ok((number / 100.0, false)),
        _ => Err(format!("{text:?} is not a limit such as 5, 0.25, \"15%\" or \"3x\"")),
    }
}

/// A measure, the comparison that holds, and the limit.
type Comparison = (Measure, [bool; 3], String);

/// Reads a term such as `asr<0.1`, if it is on a measure.
fn comparison(term: &str) -> Option<Comparison> {
    let (name, rest) = term.split_at(term.find(['<', '>'])?);
    let (is_less, value) = (rest.starts_with('<'), rest[1..].trim_start_matches('='));
    Some((word(name).ok()?, [is_less, rest[1..].starts_with('='), !is_less], value.into()))
}

impl Rule {
    pub(crate) fn new(
        settings: RuleSettings,
        line: usize,
        region: Option<Region>,
    ) -> Result<Self, String> {
        let RuleSettings {
            name,
            mut when,
            mut per,
            measure,
            window,
            max,
            min,
            min_samples,
            action,
            carriers,
            hold,
        } = settings;
        let text = |value: toml::Value| {
            value
                .as_str()
                .map(str::to_owned)
                .or(value
                    .as_float()
                    .or(value.as_integer().map(|it| it as f64))
                    .map(|it| it.to_string()))
                .unwrap_or_default()
        };
        let mut comparisons = match (measure, max, min) {
            (None, None, None) => Vec::new(),
            (Some(measure), Some(max), None) => vec![(measure, [false, false, true], text(max))],
            (Some(measure), None, Some(min)) => vec![(measure, [true, false, false], text(min))],
            _ => {
                return Err(
                    "a measure needs either max or min, and each of those needs a measure".into()
                );
            }
        };
        let (has_or, own) =
            (when.iter().any(|term| term.trim().eq_ignore_ascii_case("or")), comparisons.len());
        when.retain(|term| comparison(term).map(|found| comparisons.push(found)).is_none());
        if has_or && comparisons.len() > own {
            return Err("a term on a measure cannot be used with `or`; write two rules".into());
        }
        let window_ms = window.map(|it| it.0);
        let test = |(measure, holds, text): Comparison| {
            let ((limit, is_weekly), name) = (limit(&text)?, measure.name());
            let is_sum = matches!(measure, Measure::Attempts | Measure::Spend | Measure::Minutes);
            if window_ms.is_none() && !measure.is_of_the_moment() && measure != Measure::Margin {
                return Err(format!("{name} needs a window"));
            } else if is_weekly
                && (!(is_sum || measure.is_ratio()) || window_ms < Some(LEAST_WEEKLY_MS))
            {
                return Err(format!(
                    "only a sum or a ratio over at least 10m can be compared with the week before, and not this {name}"
                ));
            } else if measure == Measure::DistinctCalled && limit > MAX_DISTINCT {
                return Err(format!("the limit of {name} may be at most {MAX_DISTINCT}"));
            } else if matches!(measure, Measure::Asr | Measure::Ner | Measure::ShortCalls)
                && !is_weekly
                && limit > 1.0
            {
                return Err(format!(
                    "{name} is a share from 0 to 1; write {} or \"{limit}%\"",
                    limit / 100.0
                ));
            }
            let least_samples = min_samples.unwrap_or(if is_weekly || measure.is_ratio() {
                USUAL_SAMPLES
            } else {
                i64::from(measure == Measure::Margin)
            });
            Ok(Test { measure, holds, limit, is_weekly, least_samples })
        };
        let tests = comparisons.into_iter().map(test).collect::<Result<Vec<_>, String>>()?;
        let (_, named) = compile(&when, region, &|_| Ok(Arc::new(NoTable)))?;
        when.iter().try_for_each(|term| check_possible(term, region))?;
        let is_of_a_rate = |it: &Test| {
            it.measure == Measure::Rate || it.measure == Measure::Margin && window_ms.is_none()
        };
        // What one carrier charges is no reason to hold the others.
        per.extend(
            (hold.is_some() && tests.iter().any(is_of_a_rate) && window_ms.is_none())
                .then_some(Dimension::Carrier),
        );
        per.sort();
        per.dedup();
        let is_of_legs = per.iter().chain(&named).any(|&it| it == Dimension::Carrier);
        let is_of_carriers = is_of_legs || tests.iter().any(is_of_a_rate);
        match (action, is_of_carriers, carriers.is_empty()) {
            _ if name.trim().is_empty() => Err("it needs a name".into()),
            (Action::Route, true, _) => Err("a rule about carriers can block, demote or report them, but not route".into()),
            (Action::Route | Action::Demote, false, true) => Err("say which carriers, with carriers = […] or, to demote, per = [\"carrier\"]".into()),
            (Action::Block | Action::Report, _, false) | (_, true, false) => Err("carriers is only for a rule about calls that routes or demotes; to name one carrier, use when".into()),
            _ => Ok(Self { name, line, when, per, tests, window_ms, action, carriers, hold_ms: hold.map(|it| it.0), is_of_legs, is_of_carriers }),
        }
    }

    /// Whether an alert is this rule's, and not that of one which had its name and did otherwise.
    pub(crate) fn raised(&self, alert: &Alert) -> bool {
        alert.rule == self.name && alert.action == self.action
    }

    /// Whether it counts calls in progress.
    pub(crate) fn needs_leases(&self) -> bool {
        self.tests.iter().any(|test| {
            matches!(test.measure, Measure::Channels | Measure::Spend | Measure::Minutes)
        })
    }
}
