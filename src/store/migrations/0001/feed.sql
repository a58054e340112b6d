
-- Consumers of the feed --------------------------------------------------------------------------

CREATE TABLE consumers (
    name TEXT PRIMARY KEY,
    -- Every event up to this seq has been dealt with.
    cursor INTEGER NOT NULL,
    -- The daemon made it for a hook, and removes it with that hook.
    hook INTEGER NOT NULL,
    -- What happened before this is passed over, whenever it is stored.
    since INTEGER,
    -- The kinds and filters of its last run, as JSON. They serve only to count what is waiting.
    selection TEXT NOT NULL,
    delivered INTEGER NOT NULL,
    delivered_at INTEGER,
    failure TEXT
) STRICT, WITHOUT ROWID;

-- What was seen of a session, by an imported cursor or as a hook's history: all up to a time, else all up to a seq.
CREATE TABLE marks (
    consumer TEXT NOT NULL,
    -- Public or native. The session need not be in the archive yet.
    session_id TEXT NOT NULL,
    at INTEGER,
    seq INTEGER NOT NULL,
    PRIMARY KEY (consumer, session_id)
) STRICT, WITHOUT ROWID;

-- The turns that each file of training pairs has had.
CREATE TABLE written_pairs (
    -- A hash of its path.
    file INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    -- A hash of the pair, until it is known to have reached the file.
    unconfirmed INTEGER,
    PRIMARY KEY (file, turn)
) STRICT, WITHOUT ROWID;
