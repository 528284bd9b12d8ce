-- An entry can follow its recipient's name, and its reason is a word.
CREATE TABLE new_queue (
    key INTEGER PRIMARY KEY,
    id TEXT,
    kind TEXT,
    rank INTEGER,                -- lower ranks are typed first
    endpoint TEXT,
    binding TEXT,
    identity INTEGER,            -- the name that it follows to another pane
    parked INTEGER,              -- 1 while that name has no agent
    agent_pid INTEGER,           -- the agent that it is meant for
    agent_start INTEGER,
    sender TEXT,
    recipient TEXT,
    subject TEXT,                -- a request's id, or what a newer entry replaces it by
    enter_delay_us INTEGER,
    enter_when_taken INTEGER,
    channel TEXT,                -- send::channel::Prompt, as JSON, until it has been tried
    state TEXT,
    cause TEXT,                  -- send::entry::Cause
    error TEXT,                  -- what a try that failed said
    attempts INTEGER,
    held INTEGER,                -- 0 for a message that its sender delivered itself
    queued_at INTEGER,
    moment TEXT,                 -- when it was queued, on the clock that leaves out sleep
    lifetime INTEGER,
    settled_at INTEGER,
    forget_at INTEGER,
    person TEXT,                 -- the sender's pane, if that has no agent
    is_direct INTEGER,           -- its shell ran the command itself
    summary TEXT,
    text TEXT,                   -- null once it is settled
    body TEXT                    -- the sender's words, kept until forget_at
);

INSERT INTO new_queue SELECT key, id,
    CASE WHEN subject LIKE 'reminder of %' THEN 'reminder' ELSE coalesce(subkind, kind) END,
    CASE WHEN is_urgent THEN 0 WHEN subject LIKE 'reminder of %' THEN 1 ELSE 2 END,
    endpoint, binding,
    CASE
        WHEN kind = 'talk' THEN (SELECT recipient FROM requests WHERE id = subject AND policy = 'ask')
        WHEN subkind = 'notice' THEN (SELECT identity FROM bindings WHERE endpoint = queue.endpoint)
        WHEN kind = 'tell' THEN (SELECT identity FROM bindings WHERE id = binding)
    END,
    0, agent_pid, agent_start, sender, recipient,
    CASE WHEN subkind = 'notice' THEN NULL ELSE replace(subject, 'reminder of ', '') END,
    enter_delay_us, enter_when_taken, channel, state,
    CASE
        WHEN reason LIKE 'Its agent has gone.%' THEN 'agent-gone'
        WHEN reason LIKE 'It has followed%' THEN 'moved'
        WHEN reason = 'The pane is gone.' THEN 'pane-gone'
        WHEN reason = 'The agent that it was for has exited.' THEN 'agent-gone'
    END,
    reason, attempts, coalesce(held, 1), queued_at, moment, coalesce(lifetime, 1800000), settled_at,
    coalesce(forget_at, coalesce(settled_at, queued_at) + 7 * 86400000),
    person, is_direct, summary, text, body
FROM queue;

UPDATE new_queue SET error = NULL WHERE cause IS NOT NULL;
-- What could still be typed was stored as refused.
UPDATE new_queue SET state = 'waiting', settled_at = NULL, parked = 1, cause = NULL
    WHERE kind = 'talk' AND state = 'refused' AND text IS NOT NULL
    AND subject IN (SELECT id FROM requests WHERE state = 'down');

DROP TABLE queue;
ALTER TABLE new_queue RENAME TO queue;
CREATE INDEX queue_open ON queue (parked, endpoint, rank) WHERE settled_at IS NULL;
CREATE INDEX queue_settled ON queue (settled_at) WHERE settled_at IS NOT NULL;
CREATE INDEX queue_by_age ON queue (forget_at);
CREATE INDEX queue_by_person ON queue (person) WHERE person IS NOT NULL;

-- What keeps a pane from taking messages until a person or a reset clears it.
CREATE TABLE obstacles (pane TEXT PRIMARY KEY, kind TEXT, text TEXT, since INTEGER, resets_at INTEGER) WITHOUT ROWID;
INSERT OR IGNORE INTO obstacles SELECT endpoint, 'dialog', text, state_at, NULL
    FROM requests JOIN details ON request = key WHERE state = 'blocked';
