//! A long history in a moment: a row that the program wrote is copied, whatever its columns are.

use rusqlite::Connection;

use super::World;

impl World {
    /// Copies the newest request, with its texts, until the store holds this many.
    pub fn fill_exchanges(&self, total: usize) {
        let changes = [
            ("key", "key + n"),
            ("id", "'req_' || lower(hex(randomblob(18)))"),
            ("revision", "revision + n"),
        ];
        self.filling(|store| {
            let more = total - rows(store, "requests");
            copy_newest(store, "requests", more, &changes);
            for texts in ["prompts", "responses"] {
                copy_newest(store, texts, more, &[("request", "request + n")]);
            }
            let latest =
                "UPDATE identities SET last_revision = (SELECT max(revision) FROM requests)";
            store.execute_batch(latest).unwrap();
        });
    }

    /// Copies the newest room event, as one that everybody has read, until there are this many.
    pub fn fill_room_events(&self, total: usize) {
        let changes = [("seq", "seq + n"), ("uuid", "lower(hex(randomblob(18)))")];
        self.filling(|store| {
            copy_newest(store, "room_events", total - rows(store, "room_events"), &changes);
        });
    }

    fn filling(&self, fill: impl FnOnce(&Connection)) {
        let store = self.store();
        store.execute_batch("PRAGMA cache_size = -200000; BEGIN IMMEDIATE").unwrap();
        fill(&store);
        store.execute_batch("COMMIT").unwrap();
        self.empty_log();
    }
}

fn rows(store: &Connection, table: &str) -> usize {
    store.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

/// A change is a column and its new value, in which `n` counts the copies from 1.
fn copy_newest(store: &Connection, table: &str, copies: usize, changes: &[(&str, &str)]) {
    let all = store.prepare(&format!("SELECT * FROM {table}")).unwrap();
    let value = |column: &str| match changes.iter().find(|(name, _)| *name == column) {
        Some((_, value)) => value.to_string(),
        None => format!("\"{column}\""),
    };
    let values: Vec<String> = all.column_names().into_iter().map(value).collect();
    let sql = format!(
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies}),
         newest AS MATERIALIZED (SELECT * FROM {table} ORDER BY rowid DESC LIMIT 1)
         INSERT INTO {table} SELECT {} FROM newest, copies WHERE n <= {copies}",
        values.join(", ")
    );
    assert_eq!(store.execute(&sql, []).unwrap(), copies);
}
