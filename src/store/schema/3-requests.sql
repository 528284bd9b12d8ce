-- A request has one state. Only exchange::writer changes a row.
CREATE TABLE new_requests (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    receipt TEXT,
    policy TEXT,                   -- talk or ask
    retention INTEGER,
    prepared_at INTEGER,
    parent INTEGER,                -- the request in whose turn it was made
    expect TEXT,                   -- exchange::Expect
    chain TEXT,                    -- exchange::Chain
    recipient INTEGER,             -- the recipient's identity, pane, agent and type of agent
    endpoint TEXT,
    agent_pid INTEGER,
    agent_start INTEGER,
    agent_type TEXT,
    originator INTEGER,            -- the asker's identity and pane, and the agent that gets notices
    origin TEXT,
    asker_pid INTEGER,
    asker_start INTEGER,
    state TEXT,                    -- exchange::state::State; its text is in `details`
    state_at INTEGER,
    delivery TEXT,
    settled_at INTEGER,
    attempt_ends_at INTEGER,
    turn_word TEXT,                -- finds its turn, where the receipt no longer does
    turn_at INTEGER,
    news TEXT,
    flags INTEGER,                 -- exchange::state::Flags
    submitted_at INTEGER,
    prompt_bytes INTEGER,          -- null once the text is removed
    response_bytes INTEGER,
    revision INTEGER,
    acknowledged_revision INTEGER,
    progress TEXT,
    progress_at INTEGER,
    watched INTEGER,               -- these four follow from the others, and serve the indexes
    heard INTEGER,
    forget_at INTEGER,
    due_at INTEGER,
    previous_conversation TEXT     -- what a fresh request ended: an id for each agent cleared
);

-- Format 2 gave the reason of an entry that could not be typed as a sentence.
CREATE TEMP TABLE lost AS SELECT subject AS id, max(reason LIKE 'Its agent has gone.%') AS is_parked
    FROM queue WHERE kind = 'talk' AND state = 'refused' AND (reason LIKE 'Its agent has gone.%'
        OR reason IN ('The pane is gone.', 'The agent that it was for has exited.'))
    GROUP BY subject;

INSERT INTO new_requests SELECT key, id, receipt, CASE WHEN is_ask THEN 'ask' ELSE 'talk' END,
    retention, prepared_at,
    CASE WHEN asker_pid IS NOT NULL AND NOT heard THEN (SELECT max(outer_ask.key) FROM requests AS outer_ask
        WHERE outer_ask.endpoint = requests.origin AND outer_ask.key < requests.key AND outer_ask.is_ask
        AND outer_ask.submitted_at IS NULL AND outer_ask.mark IS NULL
        AND outer_ask.state IN ('sent', 'uncertain')) END,
    NULL, NULL,
    recipient, endpoint, agent_pid, agent_start, NULL,
    originator, origin, asker_pid, asker_start,
    CASE
        WHEN submitted_at IS NOT NULL THEN 'answered'
        WHEN mark = 'cancelled' THEN mark
        WHEN state = 'definitely_failed' THEN
            CASE WHEN is_ask AND id IN (SELECT id FROM lost) THEN 'gone' ELSE 'unsent' END
        WHEN state = 'prepared' AND id IN (SELECT id FROM lost WHERE is_parked) THEN 'down'
        WHEN mark = 'gone' AND recipient IS NOT NULL THEN 'down'
        -- Its asker was told to ask another agent, so it must not go on now.
        WHEN mark = 'usage-limit' THEN 'limit-ended'
        WHEN mark = 'no-reply' AND state <> 'sent' THEN 'never-arrived'
        WHEN mark IS NOT NULL THEN mark
        WHEN state = 'sending' THEN 'typing'
        WHEN state <> 'prepared' THEN 'working'
        WHEN id IN (SELECT subject FROM queue WHERE settled_at IS NULL) THEN 'held'
        ELSE 'awaiting-lock'
    END,
    coalesce(submitted_at, marked_at, settled_at, prepared_at), state, settled_at, attempt_ends_at,
    'restart_' || key || '_' || moved_at,
    CASE WHEN state IN ('sending', 'sent', 'uncertain') THEN prepared_at END,
    CASE
        WHEN heard OR (mark = 'blocked' AND submitted_at IS NULL AND block_shown) THEN 'shown'
        WHEN notice IN ('queued', 'typing') THEN notice
        WHEN notice = 'done' THEN 'missed'
        WHEN submitted_at IS NOT NULL OR mark IS NOT NULL OR state = 'definitely_failed' THEN 'due'
        ELSE 'none'
    END,
    holds_slot + 2 * reminded + 16 * coalesce(block_shown, 0) + 256 * (mark IS NOT NULL),
    submitted_at, prompt_bytes, response_bytes, revision, acknowledged_revision,
    progress, progress_at, watch_at IS NOT NULL, heard,
    max(forget_at, CASE WHEN mark = 'captured' THEN marked_at + retention ELSE 0 END), due_at,
    NULL
FROM requests;

-- One whose reminder is still held has no turn yet.
UPDATE new_requests SET state = 'held', turn_at = NULL WHERE state = 'working'
    AND 'reminder of ' || id IN (SELECT subject FROM queue WHERE settled_at IS NULL);

DROP TABLE lost;
DROP TABLE requests;
ALTER TABLE new_requests RENAME TO requests;
ALTER TABLE marks RENAME TO details;
CREATE INDEX due ON requests (due_at);
CREATE INDEX unacknowledged ON requests (originator, revision) WHERE acknowledged_revision < revision;
CREATE INDEX unanswered ON requests (endpoint, state) WHERE submitted_at IS NULL;
CREATE INDEX unheard ON requests (originator, origin) WHERE heard = 0;
CREATE INDEX watched ON requests (endpoint) WHERE watched;
CREATE INDEX down ON requests (recipient) WHERE state = 'down';
CREATE INDEX ends_chain ON requests (key) WHERE flags & 131072;
CREATE INDEX noticed ON requests (origin) WHERE news IN ('queued', 'typing');
