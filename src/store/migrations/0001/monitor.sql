
-- Waste monitor ----------------------------------------------------------------------------------

-- The events that `monitor` recorded. `began_at` identifies a run, and `event` is JSON.
CREATE TABLE timeline (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    began_at INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    at INTEGER NOT NULL,
    event TEXT NOT NULL
) STRICT;
CREATE INDEX timeline_in_order ON timeline (session, began_at, at_ms);

-- The position that the last alert on each topic covers, which prevents duplicate alerts.
CREATE TABLE alerted (
    session INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (session, topic)
) STRICT, WITHOUT ROWID;
