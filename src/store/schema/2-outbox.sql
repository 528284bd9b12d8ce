-- The queue becomes the outbox of every message, held or not.
ALTER TABLE queue ADD subkind TEXT;     -- a kind that format 1 lacks; `kind` is then 'tell'
ALTER TABLE queue ADD held INTEGER DEFAULT 1;  -- 0 for a message that its sender delivered itself
ALTER TABLE queue ADD moment TEXT;      -- when it was queued, on the clock that leaves out sleep
ALTER TABLE queue ADD lifetime INTEGER; -- milliseconds, where it is not 30 minutes
ALTER TABLE queue ADD no_shell INTEGER;
ALTER TABLE queue ADD is_urgent INTEGER;
ALTER TABLE queue ADD channel TEXT;     -- send::channel::Prompt, as JSON, until it has been tried
ALTER TABLE queue ADD person TEXT;      -- the sender's pane, if that has no agent
ALTER TABLE queue ADD is_direct INTEGER; -- its shell ran the command itself
ALTER TABLE queue ADD body TEXT;        -- the sender's words, kept until forget_at
ALTER TABLE queue ADD forget_at INTEGER;
UPDATE queue SET forget_at = coalesce(settled_at, queued_at) + 7 * 86400000;
CREATE INDEX queue_by_age ON queue (forget_at);
CREATE INDEX queue_by_person ON queue (person) WHERE person IS NOT NULL;
