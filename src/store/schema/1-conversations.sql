-- What a hook last said about the agent in a pane.
CREATE TABLE conversations (
    pane TEXT PRIMARY KEY,
    -- The agent's process. The row means nothing once that has exited.
    pid INTEGER NOT NULL,
    started INTEGER NOT NULL,
    id TEXT NOT NULL,
    transcript TEXT
) WITHOUT ROWID;
