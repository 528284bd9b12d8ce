-- Messages held until their pane is idle, and for a while afterwards what became of them.
CREATE TABLE queue (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    binding TEXT,
    agent_pid INTEGER,           -- the agent that it was meant for
    agent_start INTEGER,
    sender TEXT,
    recipient TEXT NOT NULL,
    subject TEXT,                -- a request's id, or what a newer entry replaces it by
    enter_delay_us INTEGER NOT NULL,
    enter_when_taken INTEGER NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    attempts INTEGER NOT NULL DEFAULT 0,
    queued_at INTEGER NOT NULL,
    settled_at INTEGER,
    summary TEXT NOT NULL,
    text TEXT                    -- null once it is settled
);
CREATE INDEX queue_by_state ON queue (settled_at, endpoint);
