-- Only the small table of paths is rewritten. The views are dropped here and made by `views.sql`.

DROP VIEW sessions;
DROP VIEW messages;
DROP VIEW all_messages;
DROP VIEW tool_calls;
DROP VIEW all_tool_calls;
DROP VIEW usage;
DROP VIEW original_homes;

ALTER TABLE threads RENAME TO session_rows;

-- Machine 1 is whichever machine the archive is on, so its paths stay valid if the archive is moved or the machine
-- is renamed. The others are machines whose archives were merged into this one.
CREATE TABLE machines (
    id INTEGER PRIMARY KEY,
    -- The id of the machine's own archive, which also identifies it in PostgreSQL.
    archive TEXT NOT NULL UNIQUE,
    name TEXT
) STRICT;
INSERT INTO machines (id, archive) SELECT 1, id FROM archive;
-- The name that the machine had when it first read the session.
ALTER TABLE session_rows ADD COLUMN machine_name TEXT;

-- `sightings` of format 1, which explains the columns, with a machine on each path. `reach` is now `matched_bytes`.
CREATE TABLE file_states (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    path BLOB NOT NULL,
    part TEXT NOT NULL,
    original INTEGER,
    rank INTEGER NOT NULL,
    companion INTEGER NOT NULL,
    compressed INTEGER NOT NULL,
    on_disk INTEGER NOT NULL,
    inode INTEGER,
    stamp INTEGER,
    matched_bytes INTEGER NOT NULL,
    grew_to INTEGER NOT NULL DEFAULT 0,
    refused INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    failure TEXT,
    machine INTEGER NOT NULL DEFAULT 1,
    UNIQUE (agent, path, part, machine),
    -- Another machine's path only records where an original came from. So `on_disk` implies a local path.
    CHECK (machine = 1 OR original NOTNULL AND NOT on_disk AND NOT refused AND coalesce(inode, stamp, failure) ISNULL)
) STRICT;
INSERT INTO file_states SELECT *, 1 FROM sightings;
DROP TABLE sightings;
CREATE INDEX file_states_by_original ON file_states (original);

-- The highest ids that were ever deleted. New rows take their ids from the view `next_ids`, so none is reused.
-- AUTOINCREMENT would do the same, but cannot be added without rewriting the tables.
CREATE TABLE deleted_ids (session INTEGER NOT NULL, step INTEGER NOT NULL, response INTEGER NOT NULL) STRICT;
INSERT INTO deleted_ids VALUES (0, 0, 0);
CREATE TRIGGER session_deleted AFTER DELETE ON session_rows BEGIN UPDATE deleted_ids SET session = max(session, old.id); END;
CREATE TRIGGER step_deleted AFTER DELETE ON steps BEGIN UPDATE deleted_ids SET step = max(step, old.id); END;
CREATE TRIGGER response_deleted AFTER DELETE ON responses BEGIN UPDATE deleted_ids SET response = max(response, old.id); END;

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
-- The counts are of several responses.
ALTER TABLE responses ADD COLUMN is_sum INTEGER NOT NULL DEFAULT 0;
-- The parent's sums include this session's, which are therefore left out.
ALTER TABLE session_rows ADD COLUMN usage_in_parent INTEGER NOT NULL DEFAULT 0;

-- Finds another session's call with an id such as `call_0`. Providers' usual ids are long and random, and cost nothing here.
CREATE INDEX steps_by_counter_id ON steps (key) WHERE (length(call_id) < 20 OR call_id GLOB '*:*');

-- Finds the copies of a turn without visiting every member of the family.
-- With `IN` instead of `OR`, SQLite would build a temporary table at each insert of a step.
CREATE INDEX prompts_by_key ON steps (key) WHERE role = 'user' OR role = 'command' OR role = 'task';

-- A later version of the file has lost some of this one's content, so this one is never dropped.
ALTER TABLE originals ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;

-- Recognises scrubbed secrets without holding them. `model/scrubber.rs` explains the columns.
CREATE TABLE scrub_rules (
    id INTEGER PRIMARY KEY,
    salt BLOB NOT NULL,
    length INTEGER NOT NULL,
    filter INTEGER NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    -- What was stored before the rule has yet to be scrubbed.
    pending INTEGER NOT NULL DEFAULT 1
) STRICT;
-- Scrubbing changes a key that is a hash of content. The row keeps its key, and the new one goes here. 0 until then.
ALTER TABLE steps ADD COLUMN alias INTEGER;
CREATE INDEX steps_by_alias ON steps (session, alias) WHERE alias IS NOT NULL;

-- The step is the system message of a compaction.
ALTER TABLE steps ADD COLUMN is_compaction INTEGER NOT NULL DEFAULT 0;
CREATE INDEX compactions ON steps (session, at) WHERE is_compaction;

-- The segments of the full-text index that still hold forgotten words.
CREATE TABLE unwiped_segments (id INTEGER PRIMARY KEY) STRICT;

-- Bytes that came from another archive are not parsed yet. The value is the parser version that can read on from
-- `parsed`. Any other parser reads from the start.
ALTER TABLE originals ADD COLUMN pending_import INTEGER;
-- How many bytes of this version a repair could not save. The original holds only the parts that were intact.
ALTER TABLE originals ADD COLUMN lost_bytes INTEGER NOT NULL DEFAULT 0;
-- When `machine_name` first read the session. If two machines have read it, the earlier one is its host.
ALTER TABLE session_rows ADD COLUMN first_read_at INTEGER;
-- The change came from another archive, so it sets off no hook or alert.
ALTER TABLE journal ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;

-- The chunks of this file's versions, up to this id, have been compressed again for size.
ALTER TABLE originals ADD COLUMN repacked_to INTEGER NOT NULL DEFAULT 0;

-- An import made much of the full-text index, and its segments are yet to be merged into one.
ALTER TABLE archive ADD COLUMN has_unmerged_index INTEGER NOT NULL DEFAULT 0;

-- The highest chunk id when the piece was added. It keeps the pieces of one write together in `pieces_for_repair`.
ALTER TABLE pieces ADD COLUMN added_after INTEGER NOT NULL DEFAULT 0;

-- No query uses these indexes. They name each chunk's file, offset and hash a second time, on other pages, so that
-- `repair` can replace a lost page of their tables. New pieces change only the last pages of the first one.
CREATE INDEX pieces_for_repair ON pieces (added_after, hash, chunk, size);
CREATE INDEX scrub_rules_for_repair ON scrub_rules (salt, length, filter, hash);
CREATE INDEX originals_for_repair ON originals (version_hash, version_at, rank, kept, agent, name, relative);
CREATE INDEX file_states_for_repair ON file_states (compressed, companion, rank, machine, original, agent, path, part);

-- The `[projects]` setting of the last sync, as JSON pairs of pattern and name.
ALTER TABLE archive ADD COLUMN project_names TEXT NOT NULL DEFAULT '[]';
-- The name that `cwd` alone gives, or that the agent recorded in place of a directory. It was format 1's `project`.
ALTER TABLE session_rows ADD COLUMN folder_name TEXT;
-- The folder of the repository's main checkout, or only its name.
ALTER TABLE session_rows ADD COLUMN repository TEXT;
-- How it is known: 0 from other sessions or not at all, 1 from the transcript, 2 from the disk.
ALTER TABLE session_rows ADD COLUMN repository_rank INTEGER NOT NULL DEFAULT 0;
-- The next scan looks on disk for the repository.
ALTER TABLE session_rows ADD COLUMN needs_lookup INTEGER NOT NULL DEFAULT 0;
-- The last activity that the file's own time, or its growth, confirms. `store/write/activity.rs` has the rule.
ALTER TABLE session_rows ADD COLUMN active_at INTEGER;
UPDATE session_rows SET folder_name = project, needs_lookup = 1, active_at = iif(updated_at > (
    SELECT max(o.written_at) + 60000 FROM originals o
    WHERE o.session = coalesce(session_rows.host, session_rows.id) AND o.written_at >= 1577836800000
), NULL, updated_at);
CREATE INDEX sessions_by_cwd ON session_rows (cwd, repository_rank);
CREATE INDEX sessions_by_repository ON session_rows (repository, repository_rank, cwd);
CREATE INDEX sessions_to_look_up ON session_rows (id) WHERE needs_lookup;

-- The repository of each directory of an excluded session, so that it stays excluded once its worktree is gone.
CREATE TABLE excluded_checkouts (cwd_hash INTEGER PRIMARY KEY, repository TEXT NOT NULL) STRICT;

-- The model of the replies and responses whose own file names none.
ALTER TABLE session_rows ADD COLUMN default_model TEXT;
