//! One delivery, from its files to a version.

use std::collections::BTreeSet;
use std::path::Path;

use numdip_filter::Filter;
use numdip_records::{Input, find_name};
use numdip_store::{Delivered, Recorder, Store, Table, TemporaryTable, Update};

use crate::compare::Comparer;
use crate::diff::{Differ, StoredRank, diff, spans};
use crate::guards;
use crate::intake::{self, Intake};
use crate::settle::Settler;
use crate::{Error, OnConflict, Result, Settings, Summary};

const DEFAULT_SOURCE: &str = "default";
const REJECTS_SHOWN: u64 = 3;

/// What a delivery's rows mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// They are all of the source's rows, so keys that they lack are removed.
    #[default]
    Complete,
    /// They replace those of their keys.
    Merge,
    /// They name keys to remove.
    Delete,
}

/// A delivery: what is given about its feed, and what it is to do.
pub struct Delivery<'a> {
    /// What is given. The rest is as the table remembers it.
    pub settings: Settings,
    /// Start from no remembered settings.
    pub forget: bool,
    /// The source, which may be left out while the table has only one.
    pub source: Option<String>,
    /// The sources whose rows answer first, in order.
    pub prefer: Vec<String>,
    /// What the rows mean.
    pub mode: Mode,
    /// In a merge, the rows that remove their keys.
    pub delete_when: Option<&'a Filter>,
    /// Store no empty cell, and skip a row whose kept columns are all empty.
    pub needs_a_value: bool,
    /// Publish a complete delivery even if it looks truncated.
    pub allow_shrink: bool,
    /// Count, and write nothing.
    pub dry_run: bool,
    /// From now on, keep versions for this long.
    pub history_ms: Option<i64>,
    /// From now on, keep at least this many versions.
    pub history_versions: Option<u64>,
    /// About how many bytes of rows to hold, past which they go to disk.
    pub memory: usize,
    /// Told how many more bytes of input have been read.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl Default for Delivery<'_> {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            forget: false,
            source: None,
            prefer: Vec::new(),
            mode: Mode::Complete,
            delete_when: None,
            needs_a_value: false,
            allow_shrink: false,
            dry_run: false,
            history_ms: None,
            history_versions: None,
            memory: 2 << 30,
            progress: &|_| (),
        }
    }
}

impl Delivery<'_> {
    /// The source that the delivery goes to, and the settings that it is read by.
    pub fn resolve(&self, store: &Store, table: &str) -> Result<(String, Settings)> {
        let Some(table) = store.find_table(table)? else {
            if self.mode == Mode::Delete {
                store.table(table)?;
            }
            return Ok((
                self.source.as_deref().unwrap_or(DEFAULT_SOURCE).into(),
                self.settings.clone(),
            ));
        };
        let source = self.source_in(&table)?;
        if table.shards().is_some() {
            return Err(numdip_store::Error::InShards(table.name().into()).into());
        } else if self.mode == Mode::Delete {
            table.source_index(&source)?;
        }
        let settings = Settings::remembered(&table, &source, &self.settings, self.forget)?
            .with(&self.settings)?;
        Ok((source, settings))
    }

    fn source_in(&self, table: &Table) -> Result<String> {
        match (&self.source, table.sources()) {
            (Some(source), _) => Ok(source.clone()),
            (None, []) => Ok(DEFAULT_SOURCE.into()),
            (None, [only]) => Ok(only.name().into()),
            (None, _) => Err(Error::Options(format!(
                "table {} has the sources {}; say which this is with --source",
                table.name(),
                table.source_names().join(", ")
            ))),
        }
    }

    /// Loads `inputs` into a table, which is made if it is new.
    pub fn load(&self, store: &Store, table: &str, inputs: &[Input]) -> Result<Summary> {
        let (source, mut settings) = self.resolve(store, table)?;
        numdip_store::check_name(&source)?;
        if !self.dry_run {
            store.create()?;
        }
        let folder = if store.path().is_dir() { store.path().into() } else { std::env::temp_dir() };
        let stored = store.find_table(table)?.map(|table| columns_of(&table, &source));
        let mut intake = self.read(&settings, inputs, stored.unwrap_or_default(), &folder)?;
        if !self.dry_run {
            keep_rejects(store, table, &source, &mut intake)?;
        }
        guards::check_reading(&settings, &intake)?;
        if !self.settings.feed.place.is_empty() {
            settings.feed.place = intake.columns.place(&settings.feed.place)?;
        }

        let (orders, given_order) =
            (&mut settings.feed.latest_orders, settings.feed.input.date_order);
        let order = given_order.or(intake.orders[1]).filter(|_| settings.feed.latest_by.is_some());
        let stored_order = match orders[..] {
            [] => order,
            [only] => Some(only),
            _ => given_order,
        };
        orders.retain(|&known| self.mode != Mode::Complete && Some(known) != order);
        orders.extend(order);

        let mut update = store.update(table, self.dry_run)?;
        if self.source_in(update.table())? != source {
            return Err(Error::Options(
                "another source arrived meanwhile; say which this is with --source".into(),
            ));
        }
        let sources = update.table().source_names();
        self.prepare(&mut update, &source, &settings)?;
        let ids = update.number_columns(&intake.columns.names)?;
        let before = update.table().clone();
        let old = &before.sources()[before.source_index(&source)?];
        let comparer =
            Comparer::new(&settings.feed.by_name(&intake.columns.all), before.all_columns(), ids);
        let mut differ = self.differ(
            &settings,
            &intake,
            &comparer,
            Recorder::new(&before, &source)?,
            update.now(),
        );
        let rank = (settings.feed.latest_by.as_ref())
            .filter(|_| self.mode == Mode::Merge && old.key_count() > 0)
            .map(|given| {
                rank_column(&before, &source, intake.columns.rank.as_ref().unwrap_or(given))
            })
            .transpose()?;
        differ.stored_rank = rank.map(|column| StoredRank {
            column,
            times: settings.feed.input.times_in_either_order(),
            order: stored_order,
        });
        let spans = spans(&differ);
        let mut step = update.start_step(&source, spans.len())?;
        let outcome = diff(&differ, &settings, &spans, |changes| step.append(changes))?;

        let mut summary = intake.summary.clone();
        summary += outcome.summary;
        summary.keys = old.key_count().saturating_add_signed(outcome.growth);
        // A download that failed often leaves a file with nothing in it.
        let files = inputs.iter().filter(|it| it.size > 0 || it.is_stream() || !it.path.is_file());
        let (files, now) = (files.count() as u64, Some(update.now()));
        let mut delivered = Delivered { last_at: now, ..old.delivered() };
        if self.mode == Mode::Complete {
            if !self.allow_shrink {
                guards::check_shrink(&summary, files, old.key_count(), delivered)?;
            }
            delivered =
                Delivered { last_at: now, complete_at: now, files, rejected: summary.rejected };
        }
        let kept = old
            .column_ids()
            .iter()
            .filter(|_| outcome.keeps_old_rows || self.mode != Mode::Complete);
        let (mut seen, fresh) =
            (BTreeSet::new(), intake.columns.order.iter().map(|&column| &comparer.ids[column]));
        update.finish_step(
            step,
            kept.chain(fresh).copied().filter(|&id| seen.insert(id)).collect(),
        )?;
        update.set_delivered(&source, delivered);
        summary.version =
            update.commit(["load", "merge", "delete"][self.mode as usize], summary.counts)?;
        summary.dry_run = self.dry_run;
        summary.suggestions.extend(self.suggestions(&before, &outcome.reordered));
        if !sources.is_empty() && !sources.contains(&source) {
            summary
                .suggestions
                .push(format!("{source} is a new source, beside {}", sources.join(", ")));
        }
        Ok(summary)
    }

    /// Makes a throw-away table of `inputs`.
    pub fn into_temporary_table(self, name: &str, inputs: &[Input]) -> Result<(Table, Summary)> {
        let settings = &self.settings;
        let intake = self.read(settings, inputs, Vec::new(), &std::env::temp_dir())?;
        guards::check_reading(settings, &intake)?;
        let (names, order) = (&intake.columns.names, &intake.columns.order);
        let columns = Vec::from_iter(order.iter().map(|&column| names[column].clone()));
        let ids = (0..names.len()).filter_map(|column| order.iter().position(|&it| it == column));
        let comparer =
            Comparer::new(&settings.feed.by_name(&intake.columns.all), &columns, ids.collect());
        let differ = self.differ(settings, &intake, &comparer, Recorder::default(), 0);
        let mut table = TemporaryTable::new(intake.sorted.matching, intake.sorted.rows() as u64)?;
        let outcome =
            diff(&differ, settings, &spans(&differ), |changes| table.append(changes.into_rows()))?;
        let mut summary = Summary { keys: outcome.growth as u64, ..intake.summary.clone() };
        summary += outcome.summary;
        if summary.keys == 0 {
            return Err(Error::Refused(format!("{name} has no row with both a key and a value")));
        }
        Ok((
            table.finish(name, columns, settings.feed.effective.is_some(), settings.to_stored())?,
            summary,
        ))
    }

    fn read(
        &self,
        settings: &Settings,
        inputs: &[Input],
        stored: Vec<String>,
        folder: &Path,
    ) -> Result<Intake> {
        let mut intake = intake::read(self, settings, inputs, stored, folder)?;
        intake.summary.first_rejects = intake.rejects.first(REJECTS_SHOWN)?;
        Ok(intake)
    }

    /// Gives the table all that the delivery says beside its rows.
    fn prepare(&self, update: &mut Update, source: &str, settings: &Settings) -> Result<()> {
        update
            .shape(settings.feed.matching.unwrap_or_default(), settings.feed.effective.is_some())?;
        // A delta or a list of keys says nothing of how the feed itself is read.
        match (self.mode, update.table().source_index(source)) {
            (Mode::Delete, known) => _ = known?,
            (Mode::Merge, Ok(place)) if !self.forget => {
                let mut stored = update.table().sources()[place].settings().clone();
                if let orders @ [_, ..] = &settings.feed.latest_orders[..] {
                    stored.feed["latest_orders"] = serde_json::json!(orders);
                    update.set_source(source, stored)?;
                }
            }
            _ => update.set_source(source, settings.to_stored())?,
        }
        if !self.prefer.is_empty() {
            update.prefer(&self.prefer)?;
        }
        let mut retention = update.table().retention();
        retention.age_ms = self.history_ms.unwrap_or(retention.age_ms);
        retention.versions = self.history_versions.unwrap_or(retention.versions);
        Ok(update.retain(retention)?)
    }

    fn differ<'a>(
        &self,
        settings: &Settings,
        intake: &'a Intake,
        comparer: &'a Comparer,
        recorder: Recorder<'a>,
        now: i64,
    ) -> Differ<'a> {
        let is_complete = self.mode == Mode::Complete;
        let on_conflict = settings.feed.on_conflict.unwrap_or(if is_complete {
            OnConflict::Fail
        } else {
            OnConflict::Last
        });
        let settler =
            Settler { on_conflict, orders: intake.orders, origins: &intake.origins, comparer };
        Differ { sorted: &intake.sorted, settler, recorder, is_complete, stored_rank: None, now }
    }

    fn suggestions(&self, table: &Table, reordered: &BTreeSet<usize>) -> Vec<String> {
        let unordered = reordered.iter().map(|&id| {
            let name = &table.all_columns()[id];
            format!("some rows changed only in the order of {name}; if that means nothing, say --unordered {name}")
        });
        let unknown = self.prefer.iter().filter(|name| table.source_index(name).is_err());
        unordered
            .chain(
                unknown.map(|name| format!("--prefer names {name}, which has not delivered yet")),
            )
            .collect()
    }
}

/// The names of the columns that a source stores, if it has delivered.
fn columns_of(table: &Table, source: &str) -> Vec<String> {
    let source = table.sources().iter().filter(|it| it.name() == source);
    source.flat_map(|it| it.column_ids()).map(|&id| table.all_columns()[id].clone()).collect()
}

/// The table's number for the `--latest-by` column, without which a merge could let an older row win.
fn rank_column(table: &Table, source: &str, name: &str) -> Result<usize> {
    let ids = table.sources()[table.source_index(source)?].column_ids();
    find_name(name, &columns_of(table, source)).map(|place| ids[place]).ok_or_else(|| {
        Error::Refused(format!(
            "table {} does not store {name}, so a merge cannot tell by --latest-by whether a row is \
             older than the table's; first load a complete delivery that has {name} in --keep",
            table.name()
        ))
    })
}

fn keep_rejects(store: &Store, table: &str, source: &str, intake: &mut Intake) -> Result<()> {
    let count = intake.summary.rejected;
    if count == 0 {
        return Ok(store.clear_rejects(table, source)?);
    }
    let mut writer = store.write_rejects(table, source, count)?;
    intake.rejects.each(count, |reject| Ok(writer.push(reject)?))?;
    Ok(writer.commit()?)
}
