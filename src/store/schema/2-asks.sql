-- Requests that can end in more than a reply, and whose asker is told how.
ALTER TABLE requests ADD is_ask INTEGER;
ALTER TABLE requests ADD watch_at INTEGER;   -- from when the recipient's helper has work here
ALTER TABLE requests ADD asker_pid INTEGER;  -- the agent that gets its notice
ALTER TABLE requests ADD asker_start INTEGER;
ALTER TABLE requests ADD mark TEXT;          -- exchange::ending::Mark; its text is in `marks`
ALTER TABLE requests ADD marked_at INTEGER;
ALTER TABLE requests ADD block_shown INTEGER;
ALTER TABLE requests ADD notice TEXT;        -- exchange::request::Notice
ALTER TABLE requests ADD progress TEXT;
ALTER TABLE requests ADD progress_at INTEGER;
CREATE INDEX watched ON requests (endpoint) WHERE watch_at IS NOT NULL;
CREATE INDEX noticed ON requests (asker_pid) WHERE notice IN ('queued', 'typing');
CREATE TABLE marks (request INTEGER PRIMARY KEY, text TEXT NOT NULL);
