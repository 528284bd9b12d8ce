-- What else it takes to bring an agent back as it was.
ALTER TABLE agents ADD variables TEXT;  -- a JSON object: those that choose its account's directory
ALTER TABLE agents ADD wrapper TEXT;    -- the program or sandbox that it ran inside
ALTER TABLE agents ADD mode TEXT;       -- its permission mode when it was stopped
ALTER TABLE agents ADD role TEXT;       -- the role that its conversation was last told, '' for none
ALTER TABLE agents ADD withheld TEXT;   -- a JSON array: where secrets were left out of `arguments`; null until they have been looked for
