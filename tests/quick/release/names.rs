//! The keys of the JSON inside the store are a format. A renamed optional key would be read as
//! absent, with no error, so the keys that this build writes are compared with the release's.

use std::collections::BTreeMap;

use crate::support::{Json, World, json};

/// Keys that a migration has moved elsewhere or made needless, such as `member.wake.due`.
const RETIRED: &[&str] = &["member.wake.failing_at"];

/// Each stored document, by its kind and its row.
pub type Documents = BTreeMap<(String, String), Json>;

pub fn documents(world: &World) -> Documents {
    let sql = "SELECT 'member', room || ' ' || agent, record FROM room_members
        UNION ALL SELECT 'turn', path, turn FROM rooms
        UNION ALL SELECT 'roles', path, roles FROM rooms WHERE roles IS NOT NULL";
    let store = world.store();
    let mut statement = store.prepare(sql).unwrap();
    let rows = statement.query_map([], |row| <(String, String, String)>::try_from(row)).unwrap();
    rows.map(Result::unwrap).map(|(kind, row, text)| ((kind, row), json(&text))).collect()
}

/// The keys of the release's documents that are gone from the same rows now.
pub fn lost(old: &Documents, new: &Documents) -> Vec<String> {
    let mut lost = Vec::new();
    for (key @ (kind, row), document) in old {
        find_lost(kind, document, new.get(key), &mut |path| lost.push(format!("{path} of {row}")));
    }
    lost
}

fn find_lost(path: &str, old: &Json, new: Option<&Json>, lost: &mut impl FnMut(&str)) {
    match (old, new) {
        _ if RETIRED.contains(&path) => {}
        (_, None) => lost(path),
        (Json::Object(old), Some(Json::Object(new))) => {
            old.iter()
                .for_each(|(key, it)| find_lost(&format!("{path}.{key}"), it, new.get(key), lost));
        }
        (Json::Array(old), Some(Json::Array(new))) => {
            old.iter().zip(new).for_each(|(old, new)| find_lost(path, old, Some(new), lost));
        }
        _ => {}
    }
}
