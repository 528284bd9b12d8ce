-- What it takes to start a named agent again. Never its environment or its first prompt.
CREATE TABLE agents (
    identity INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    arguments TEXT,        -- a JSON array; null where the process hides them
    directory TEXT NOT NULL,
    conversation TEXT,
    transcript TEXT,
    pane TEXT NOT NULL,    -- where it ran last, and as which process
    pid INTEGER,
    started INTEGER,
    opened INTEGER,        -- we opened that pane
    introduced INTEGER     -- it is told its name, role and team-mates
);

-- Where each team's file was when it last came up.
CREATE TABLE teams (name TEXT PRIMARY KEY, directory TEXT NOT NULL) WITHOUT ROWID;

-- When a delivered request followed its recipient's name to another agent.
ALTER TABLE requests ADD moved_at INTEGER;
