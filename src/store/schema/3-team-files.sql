-- Two files in one directory can name one team.
ALTER TABLE teams ADD file TEXT;  -- its name in `directory`; null where that is not known
