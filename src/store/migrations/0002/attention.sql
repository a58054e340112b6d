
-- The steps at which an agent stopped for its person. One that was answered before it was first read is not kept.
CREATE TABLE waits (
    step INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    reason TEXT NOT NULL,
    at INTEGER,
    -- A permission prompt was answered, although its call may still be running.
    is_answered INTEGER NOT NULL DEFAULT 0,
    -- NULL until the file has been read to its end, and 0 if a reparse found the wait, which raises no event.
    event INTEGER,
    revision INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX waits_by_session ON waits (session);

-- The last report of each plan limit in each session. `name` is empty for the agent's main limits.
CREATE TABLE plan_limits (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    name TEXT NOT NULL,
    window_minutes INTEGER NOT NULL,
    used_percent REAL NOT NULL,
    resets_at INTEGER,
    at INTEGER NOT NULL,
    UNIQUE (session, name, window_minutes)
) STRICT;
