-- What else it takes to bring an agent back as it was.
ALTER TABLE agents ADD variables TEXT;  -- a JSON object: those that choose its account or sandbox
ALTER TABLE agents ADD wrapper TEXT;    -- the program or sandbox that it ran inside
ALTER TABLE agents ADD launcher TEXT;   -- the file that we ran to start it
ALTER TABLE agents ADD moved_to TEXT;   -- where it works now, if it has left `directory`
ALTER TABLE agents ADD mode TEXT;       -- the permission modes that it was last seen in, as words
ALTER TABLE agents ADD role TEXT;       -- the role that its conversation was last told; '' for none
ALTER TABLE agents ADD withheld TEXT;   -- a JSON array: the secrets that `arguments` lacks, by name
ALTER TABLE agents ADD stopped TEXT;    -- we ended it: 'known' or 'unknown', as its conversation was
ALTER TABLE agents ADD starter TEXT;    -- the agent that started it, as peer::rights names one
ALTER TABLE agents ADD tools TEXT;      -- the level of the MCP server that we gave it at launch

-- Its team's file says that any agent may resume it, or begin its conversation afresh.
ALTER TABLE identities ADD worker INTEGER;

-- The roles that came from a team's file, which go when the file drops them.
CREATE TABLE file_roles (identity INTEGER PRIMARY KEY, content TEXT NOT NULL);
