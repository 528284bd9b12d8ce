CREATE TABLE identities (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,                             -- the UUID that programs see
    name TEXT NOT NULL,
    canonical_name TEXT NOT NULL UNIQUE,
    preamble_slots INTEGER NOT NULL DEFAULT 0,    -- messages that counted toward its cadence
    last_revision INTEGER NOT NULL DEFAULT 0,     -- of the exchanges that it began
    acknowledged_through INTEGER NOT NULL DEFAULT 0
);

-- A row here is a claim. It counts only while the pane's own marker agrees with it.
CREATE TABLE bindings (
    identity INTEGER PRIMARY KEY REFERENCES identities,
    id TEXT NOT NULL,
    server_id TEXT NOT NULL,
    endpoint TEXT NOT NULL
);

CREATE TABLE profiles (
    identity INTEGER NOT NULL REFERENCES identities,
    kind TEXT NOT NULL,                           -- role or preamble
    updated_at INTEGER NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (identity, kind)
) WITHOUT ROWID;
