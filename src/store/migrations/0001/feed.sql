
-- Consumers of the feed --------------------------------------------------------------------------

CREATE TABLE consumers (
    name TEXT PRIMARY KEY,
    -- Every event up to this seq has been delivered or skipped.
    cursor INTEGER NOT NULL,
    -- The daemon created this consumer for a hook, and removes it with that hook.
    hook INTEGER NOT NULL,
    -- Events that happened before this time are skipped, even if they are stored later.
    since INTEGER,
    -- The kinds and filters of the last run, as JSON. Used only to count pending events.
    selection TEXT NOT NULL,
    delivered INTEGER NOT NULL,
    delivered_at INTEGER,
    failure TEXT
) STRICT, WITHOUT ROWID;

-- The part of a session that a consumer skips, because an imported cursor covers it or it predates a hook. `at`
-- bounds it by time, and `seq`, unless 0, by position in the journal.
CREATE TABLE marks (
    consumer TEXT NOT NULL,
    -- A public or native id. The session need not be in the archive yet.
    session_id TEXT NOT NULL,
    at INTEGER,
    seq INTEGER NOT NULL,
    PRIMARY KEY (consumer, session_id)
) STRICT, WITHOUT ROWID;

-- The turns that have been written to each file of training pairs.
CREATE TABLE written_pairs (
    -- A hash of the file's path.
    file INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    -- A hash of the pair, until the write is confirmed.
    unconfirmed INTEGER,
    PRIMARY KEY (file, turn)
) STRICT, WITHOUT ROWID;
