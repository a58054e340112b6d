-- Format 2 only renames and adds, so no table is rewritten. The views are dropped here and made by `views.sql`.

DROP VIEW sessions;
DROP VIEW messages;
DROP VIEW all_messages;
DROP VIEW tool_calls;
DROP VIEW all_tool_calls;
DROP VIEW usage;
DROP VIEW original_homes;

ALTER TABLE threads RENAME TO session_rows;
ALTER TABLE sightings RENAME TO file_states;
ALTER TABLE file_states RENAME COLUMN reach TO matched_bytes;

-- Precedence between originals is by rank, then these two, so that it is the same in every archive.
-- `version_at` is when the source wrote this version. It is always later than that of the version it replaced.
ALTER TABLE originals ADD COLUMN version_at INTEGER NOT NULL DEFAULT 0;
-- A hash of the version's first bytes, which breaks a tie.
ALTER TABLE originals ADD COLUMN version_hash INTEGER NOT NULL DEFAULT 0;
-- The highest parser version that has read it. A program with an older parser leaves it alone.
ALTER TABLE originals ADD COLUMN newest_parser INTEGER NOT NULL DEFAULT 0;

-- Format 1 ranked by id, so the times must rise with the id.
UPDATE originals SET version_at = dated.at, version_hash = head, newest_parser = parser FROM (
    SELECT id, coalesce(max(written_at) OVER related, 0) + row_number() OVER related AS at FROM originals
    WINDOW related AS (PARTITION BY agent, coalesce(session, name) ORDER BY id)
) AS dated WHERE dated.id = originals.id;

-- The current parser no longer yields the response. It is also marked as inherited, so that no total counts it.
ALTER TABLE responses ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;
-- The cost that the agent itself recorded.
ALTER TABLE responses ADD COLUMN cost_usd REAL;

-- Finds another session's call with an id such as `call_0`. Providers' usual ids are longer, and cost nothing here.
CREATE INDEX steps_by_short_id ON steps (key) WHERE length(call_id) < 16;
