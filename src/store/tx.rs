//! The statements of one transaction. Values are always bound, never spelled into the SQL.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, Row, ToSql};

use crate::error::Result;
use crate::sys::clock::Moment;

/// The statements of an open transaction. It holds the store's lock, so its work must not print,
/// wait or run another program. A debug build asserts the last two.
pub(crate) struct Tx<'a>(pub(super) &'a Connection);

/// Builds a value from a row of a query.
pub(crate) type FromRow<'a, T> = &'a dyn Fn(&Row) -> rusqlite::Result<T>;

impl Tx<'_> {
    /// Runs a statement and gives the number of rows that it changed.
    pub(crate) fn run(&self, sql: &str, values: &[&dyn ToSql]) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(values)?)
    }

    /// Runs an `INSERT` and gives the new row's id.
    pub(crate) fn insert(&self, sql: &str, values: &[&dyn ToSql]) -> Result<i64> {
        self.run(sql, values)?;
        Ok(self.0.last_insert_rowid())
    }

    /// The first row of a query.
    pub(crate) fn one<T>(
        &self,
        sql: &str,
        values: &[&dyn ToSql],
        row: FromRow<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        self.each_row(sql, values, 1, &mut |found| row(found).map(|value| first = Some(value)))?;
        Ok(first)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        values: &[&dyn ToSql],
        row: FromRow<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each_row(sql, values, usize::MAX, &mut |found| {
            row(found).map(|value| all.push(value))
        })?;
        Ok(all)
    }

    fn each_row(
        &self,
        sql: &str,
        values: &[&dyn ToSql],
        limit: usize,
        take: &mut dyn FnMut(&Row) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        for _ in 0..limit {
            let Some(row) = rows.next()? else { break };
            take(row)?;
        }
        Ok(())
    }

    /// The first column of a query's first row.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, values: &[&dyn ToSql]) -> Result<Option<T>> {
        self.one(sql, values, &|row| row.get(0))
    }
}

impl ToSql for Moment {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for Moment {
    fn column_result(value: ValueRef) -> FromSqlResult<Moment> {
        Moment::parse(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}
