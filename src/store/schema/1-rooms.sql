CREATE TABLE rooms (
    id INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL,
    -- The main checkout's real path, plus the way to the room: the same from every worktree.
    path TEXT NOT NULL UNIQUE,
    repository TEXT NOT NULL,
    name TEXT NOT NULL,
    closed INTEGER NOT NULL,
    -- room::turn::Turn, as JSON.
    turn TEXT NOT NULL,
    last_handoff INTEGER,
    updated_at INTEGER NOT NULL,
    -- The operator's role assignments and their version. Only room::roles reads or writes it.
    roles TEXT
);

CREATE TABLE room_members (
    room INTEGER NOT NULL,
    agent TEXT NOT NULL,
    -- room::member::Member, as JSON. Members are always read whole, a room at a time.
    record TEXT NOT NULL,
    PRIMARY KEY (room, agent)
) WITHOUT ROWID;

CREATE TABLE room_events (
    seq INTEGER PRIMARY KEY,
    room INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    turn INTEGER NOT NULL,
    kind TEXT NOT NULL,
    sender TEXT,
    recipient TEXT,
    reason TEXT,
    created_at INTEGER NOT NULL,
    -- A visitor's question and its replies share this id.
    request TEXT,
    -- The handoff or the message's payload, as JSON.
    content TEXT
);
CREATE INDEX room_stream ON room_events (room);
CREATE INDEX room_requests ON room_events (request) WHERE request IS NOT NULL;

-- What each member has yet to read, so that reading never passes over other members' events.
CREATE TABLE room_inbox (
    room INTEGER NOT NULL,
    agent TEXT NOT NULL,
    seq INTEGER NOT NULL,
    -- Whether it ends a wait, or only comes along with the next result.
    rouses INTEGER NOT NULL,
    PRIMARY KEY (room, agent, seq)
) WITHOUT ROWID;

CREATE TABLE room_notes (
    room INTEGER NOT NULL,
    number INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    turn INTEGER,
    author TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (room, number)
) WITHOUT ROWID;
