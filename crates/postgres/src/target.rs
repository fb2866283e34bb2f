//! The table in PostgreSQL: whether it is ours, its cursor, and its columns.

use numdip_store::Table;
use postgres::Transaction;
use xxhash_rust::xxh3::xxh3_64;

use crate::copy::Need;
use crate::{Error, Result};

const MARK: &str = "Kept by numdip sync, which needs this comment:";
/// PostgreSQL cuts longer names short.
const MAX_NAME_BYTES: usize = 63;
/// Our own two columns, and those that every table has.
const RESERVED: [&str; 8] =
    ["key", "changed_at", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// Which of our tables a target holds, and which version of it.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub(crate) id: u64,
    pub(crate) version: u64,
    /// When that version was made, which tells it from one that a restored store made.
    pub(crate) changed_at: Option<i64>,
}

/// One of our columns, as the target has it.
pub(crate) struct Column {
    pub(crate) id: usize,
    /// Quoted.
    pub(crate) name: String,
    pub(crate) is_json: bool,
}

impl Column {
    pub(crate) fn kind(&self) -> &'static str {
        if self.is_json { "jsonb" } else { "text" }
    }
}

pub(crate) struct Target {
    /// Quoted, with its schema.
    pub(crate) name: String,
    /// Each column's name, and whether it is `jsonb`.
    columns: Vec<(String, bool)>,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A name that PostgreSQL takes as it is. One that it would not ends in a hash of itself.
fn fitted(name: &str, reserved: &[&str]) -> String {
    if (1..=MAX_NAME_BYTES).contains(&name.len())
        && !reserved.contains(&name)
        && !name.contains('\0')
    {
        return name.into();
    }
    let end = format!("_{:06x}", xxh3_64(name.as_bytes()) >> 40);
    name[..name.floor_char_boundary(MAX_NAME_BYTES - end.len())].replace('\0', " ") + &end
}

impl Target {
    /// Waits for any other sync of the table, and makes the table if there is none.
    pub(crate) fn lock(
        transaction: &mut Transaction,
        name: &str,
    ) -> Result<(Self, Option<Cursor>)> {
        let schema: Option<String> =
            transaction.query_one("SELECT current_schema()::text", &[])?.get(0);
        let schema = schema.ok_or_else(|| {
            Error::Refused("PostgreSQL's search path has no schema to make a table in".into())
        })?;
        let mut target = Self {
            name: format!("{}.{}", quoted(&schema), quoted(&fitted(name, &[]))),
            columns: Vec::new(),
        };
        transaction.execute(
            "SELECT pg_advisory_xact_lock($1)",
            &[&(xxh3_64(target.name.as_bytes()) as i64)],
        )?;
        let describe =
            "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1)";
        let Some(found) = transaction.query_opt(describe, &[&target.name])? else {
            transaction.batch_execute(&format!(
                r#"CREATE TABLE {} (key text COLLATE "C" PRIMARY KEY)"#,
                target.name
            ))?;
            return Ok((target, None));
        };
        let cursor = found.get::<_, Option<&str>>(0).and_then(|comment| {
            let (id, version) = comment.strip_prefix(MARK)?.trim().split_once(" version ")?;
            let (version, time) = version.split_once(" at ").unwrap_or((version, ""));
            let (id, version) = (u64::from_str_radix(id, 16).ok()?, version.parse().ok()?);
            Some(Cursor { id, version, changed_at: time.parse().ok() })
        });
        if cursor.is_none() {
            return Err(Error::Refused(format!(
                "numdip did not make {}, so it is left alone; name another table with --into",
                target.name
            )));
        }
        let list = "SELECT attname::text, atttypid = 'jsonb'::regtype FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
        target.columns = transaction
            .query(list, &[&target.name])?
            .iter()
            .map(|row| (row.get(0), row.get(1)))
            .collect();
        Ok((target, cursor))
    }

    /// Adds the columns that are new, and turns those that must now hold JSON to `jsonb`. Gives all of
    /// ours that the target then has.
    pub(crate) fn provide(
        &mut self,
        transaction: &mut Transaction,
        table: &Table,
        needs: &[Need],
    ) -> Result<Vec<Column>> {
        let lost = (0..needs.len()).filter(|id| !table.column_ids().contains(id));
        let (mut columns, mut changes) = (Vec::new(), Vec::new());
        for id in table.column_ids().iter().copied().chain(lost) {
            let name = fitted(&table.all_columns()[id], &RESERVED);
            let was_json =
                self.columns.iter().find(|(known, _)| *known == name).map(|&(_, is_json)| is_json);
            let column = Column {
                id,
                name: quoted(&name),
                is_json: needs[id] == Need::Json || was_json == Some(true),
            };
            match was_json {
                None if needs[id] == Need::Nothing && !table.column_ids().contains(&id) => continue,
                None => changes.push(format!("ADD COLUMN {} {}", column.name, column.kind())),
                Some(false) if column.is_json => changes
                    .push(format!("ALTER COLUMN {0} TYPE jsonb USING to_jsonb({0})", column.name)),
                Some(_) => {}
            }
            columns.push(column);
        }
        changes.extend(
            self.columns.is_empty().then(|| "ADD COLUMN changed_at timestamptz NOT NULL".into()),
        );
        if !changes.is_empty() {
            transaction.batch_execute(&format!(
                "ALTER TABLE {} {}",
                self.name,
                changes.join(", ")
            ))?;
        }
        Ok(columns)
    }

    pub(crate) fn set_cursor(
        &self,
        transaction: &mut Transaction,
        numdip_store::Stamp { id, version, changed_at }: numdip_store::Stamp,
    ) -> Result<()> {
        Ok(transaction.batch_execute(&format!(
            "COMMENT ON TABLE {} IS '{MARK} {id:x} version {version} at {changed_at}'",
            self.name
        ))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_distinct_and_within_the_limit() {
        let long = "é".repeat(40);
        let names = ["LRN", "key", "xmin", "", &format!("{long}a"), &format!("{long}b")]
            .map(|name| fitted(name, &RESERVED));
        assert_eq!(names[0], "LRN");
        assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), names.len());
        assert!(
            names
                .iter()
                .all(|name| (1..=MAX_NAME_BYTES).contains(&name.len())
                    && !RESERVED.contains(&&**name))
        );
        assert_eq!(quoted(r#"a"; DROP"#), r#""a""; DROP""#);
    }
}
