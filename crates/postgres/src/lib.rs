//! Keeps a table in PostgreSQL in step with one of ours, by sending only the changes.
//!
//! ```text
//! BEGIN ─► lock ─► read the cursor ─► add columns ─► COPY the changes ─► apply ─► move the cursor ─► COMMIT
//! ```
//!
//! The cursor is the table's own comment, so it commits with the rows and is dumped and restored
//! with them. It is also the mark of a table that we made: any other is never touched.

mod connect;
mod copy;
mod target;

use numdip_store::{Store, Table};
use postgres::{Client, Transaction};

pub use connect::connect;

use crate::copy::Changes;
use crate::target::{Cursor, Target};

/// The result of a sync.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a sync failed. In every case PostgreSQL's table stays as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Going on would be wrong. The text says what to do.
    #[error("{0}")]
    Refused(String),
    /// The server cannot be reached, or refused a statement.
    #[error("PostgreSQL: {0}{cause}", cause = std::error::Error::source(.0).map(|it| format!(": {it}")).unwrap_or_default())]
    Postgres(#[from] postgres::Error),
    /// Our table cannot be read, or the rows cannot be sent.
    #[error(transparent)]
    Store(#[from] numdip_store::Error),
}

/// What a sync did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Summary {
    /// Rows inserted or updated.
    pub written: u64,
    /// Rows deleted.
    pub deleted: u64,
    /// The version that PostgreSQL's table now holds.
    pub version: u64,
}

/// Brings the table `into` up to the latest version of ours. With `restart`, every row is sent again.
pub fn sync(
    client: &mut Client,
    store: &Store,
    name: &str,
    into: &str,
    restart: bool,
) -> Result<Summary> {
    let mut transaction = client.transaction()?;
    let (mut target, cursor) = Target::lock(&mut transaction, into)?;
    // Read after the lock, so that of two syncs the later never holds the older version.
    let table = store.table(name)?;
    table.require_whole()?;
    let since =
        cursor.filter(|_| !restart).map(|cursor| check(cursor, &table, into)).transpose()?;
    let mut summary = Summary { version: table.version(), ..Summary::default() };
    if since == Some(table.version()) {
        return Ok(summary);
    }
    let changes = Changes { table: &table, since };
    if cursor.is_some() && restart {
        transaction.batch_execute(&format!("TRUNCATE {}", target.name))?;
    }
    let columns = target.provide(&mut transaction, &table, &changes.needs()?)?;
    let names = columns.iter().map(|column| format!("{}, ", column.name)).collect::<String>()
        + "changed_at";
    if since.is_none() {
        summary.written =
            changes.copy(&mut transaction, &format!("{} (key, {names})", target.name), &columns)?;
    } else {
        let typed = columns
            .iter()
            .map(|column| format!("{} {}, ", column.name, column.kind()))
            .collect::<String>();
        transaction.batch_execute(&format!(
            r#"CREATE TEMPORARY TABLE numdip_changes (key text COLLATE "C", {typed} changed_at timestamptz) ON COMMIT DROP"#
        ))?;
        changes.copy(&mut transaction, "numdip_changes", &columns)?;
        let updates =
            columns.iter().map(|column| format!("{0} = excluded.{0}, ", column.name)).collect();
        (summary.written, summary.deleted) =
            apply(&mut transaction, &target.name, &names, updates)?;
    }
    target.set_cursor(&mut transaction, table.stamp())?;
    transaction.commit()?;
    Ok(summary)
}

/// The version from which changes are needed.
fn check(cursor: Cursor, table: &Table, into: &str) -> Result<u64> {
    let (name, version) = (table.name(), cursor.version);
    let stamp = cursor.changed_at.map(|changed_at| numdip_store::Stamp {
        id: cursor.id,
        version,
        changed_at,
    });
    let has_diverged = stamp.map(|it| table.descends_from(it)).transpose()? == Some(false);
    let why = if cursor.id != table.id() || version > table.version() || has_diverged {
        format!("{into} was filled from another table than today's {name}")
    } else if version < table.oldest_version() {
        format!("{into} holds version {version}, which is older than the history of {name}")
    } else {
        return Ok(version);
    };
    Err(Error::Refused(format!("{why}; start again with --restart, which sends every row")))
}

/// Applies the copied changes, of which a deletion has no time. Gives the rows written and deleted.
fn apply(
    transaction: &mut Transaction,
    target: &str,
    names: &str,
    updates: String,
) -> Result<(u64, u64)> {
    transaction.batch_execute("ANALYZE numdip_changes")?;
    let delete = format!(
        "DELETE FROM {target} WHERE key IN (SELECT key FROM numdip_changes WHERE changed_at IS NULL)"
    );
    let upsert = format!(
        "INSERT INTO {target} (key, {names}) SELECT * FROM numdip_changes WHERE changed_at IS NOT NULL \
         ON CONFLICT (key) DO UPDATE SET {updates} changed_at = excluded.changed_at"
    );
    Ok((transaction.execute(&upsert, &[])?, transaction.execute(&delete, &[])?))
}
