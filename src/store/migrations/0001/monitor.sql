
-- Waste monitor ----------------------------------------------------------------------------------

-- What `monitor` recorded. A run is known by when it began; `event` is JSON.
CREATE TABLE timeline (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    began_at INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    at INTEGER NOT NULL,
    event TEXT NOT NULL
) STRICT;
CREATE INDEX timeline_in_order ON timeline (session, began_at, at_ms);

-- How far a session had got when the feed was last alerted on each topic.
CREATE TABLE alerted (
    session INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (session, topic)
) STRICT, WITHOUT ROWID;
