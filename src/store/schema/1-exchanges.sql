-- Times are epoch milliseconds. The texts are in tables of their own, so that listing stays cheap.
CREATE TABLE requests (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    receipt TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    recipient INTEGER,                 -- identities, where the panes had them
    originator INTEGER,
    origin TEXT,                       -- the pane that asked
    agent_pid INTEGER,                 -- the agent that was in the recipient's pane
    agent_start INTEGER,
    state TEXT NOT NULL,
    holds_slot INTEGER NOT NULL,       -- in the recipient's preamble cadence
    retention INTEGER NOT NULL,
    prepared_at INTEGER NOT NULL,
    attempt_ends_at INTEGER NOT NULL,
    settled_at INTEGER,
    submitted_at INTEGER,
    prompt_bytes INTEGER,              -- null once the text is removed
    response_bytes INTEGER,
    revision INTEGER NOT NULL,
    acknowledged_revision INTEGER NOT NULL DEFAULT 0,
    heard INTEGER NOT NULL DEFAULT 0,  -- talk or await has printed its outcome
    reminded INTEGER NOT NULL DEFAULT 0,
    forget_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL            -- when cleanup next has something to do here
);
CREATE INDEX due ON requests (due_at);
CREATE INDEX unacknowledged ON requests (originator, revision) WHERE acknowledged_revision < revision;
CREATE INDEX unanswered ON requests (endpoint) WHERE submitted_at IS NULL;
CREATE INDEX unheard ON requests (originator, origin) WHERE heard = 0;

CREATE TABLE prompts (request INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE responses (request INTEGER PRIMARY KEY, text TEXT NOT NULL);
