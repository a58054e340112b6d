-- The views at the end are public; the tables are private. Everything here must open in SQLite 3.40.
-- Times are milliseconds since the epoch. Paths are BLOBs, since they need not be UTF-8.

CREATE TABLE archive (
    id TEXT NOT NULL,
    -- The project patterns that the last sync excluded, one per line.
    excluded_projects TEXT NOT NULL DEFAULT '',
    -- Where deleted bytes still have to be wiped: 0 nowhere, 1 the WAL, 2 the WAL and the free pages.
    remains INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO archive (id) VALUES (lower(hex(randomblob(16))));

-- Files ------------------------------------------------------------------------------------------

-- One version of a file's content, and how far it has been parsed. A later version has a greater id.
CREATE TABLE originals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    name TEXT NOT NULL,
    relative BLOB NOT NULL,
    -- Twice the agent's rank for the file, plus 1 unless it is a secondary copy such as an old backup.
    rank INTEGER NOT NULL,
    -- 0 if the bytes are not stored, as for an index of many sessions' titles.
    kept INTEGER NOT NULL,
    session INTEGER,
    -- Incremented by every write, so that a process can detect a concurrent one.
    version INTEGER NOT NULL DEFAULT 1,
    -- The version of the parser that produced its rows, or 0 if it must be parsed again.
    parser INTEGER NOT NULL,
    -- Reparsing failed, and is not retried until the next full sync.
    broken INTEGER NOT NULL DEFAULT 0,
    size INTEGER NOT NULL DEFAULT 0,
    -- Hashes of the first and the last stored bytes.
    head INTEGER NOT NULL DEFAULT 0,
    tail INTEGER NOT NULL DEFAULT 0,
    parsed INTEGER NOT NULL DEFAULT 0,
    lines INTEGER NOT NULL DEFAULT 0,
    damaged INTEGER NOT NULL DEFAULT 0,
    unknown INTEGER NOT NULL DEFAULT 0,
    -- Pieces added since the small ones were last merged.
    loose INTEGER NOT NULL DEFAULT 0,
    written_at INTEGER,
    state TEXT
) STRICT;
CREATE INDEX originals_by_name ON originals (agent, name);
CREATE INDEX originals_by_session ON originals (session);

CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    data BLOB NOT NULL
) STRICT;

-- Maps the byte ranges of an original to chunks. Versions of one file share a chunk where they have the same
-- bytes at the same offset.
CREATE TABLE pieces (
    original INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    hash BLOB NOT NULL,
    chunk INTEGER NOT NULL,
    PRIMARY KEY (original, start)
) STRICT, WITHOUT ROWID;

-- The last known state of each path. `part` names one session in an agent's own database.
CREATE TABLE sightings (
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
    -- A hash of the file's size and times; NULL until it has been read to its end.
    stamp INTEGER,
    -- How many bytes of the original this file contains.
    reach INTEGER NOT NULL,
    -- The original's size when it last grew from this file, or 0 for a copy.
    grew_to INTEGER NOT NULL DEFAULT 0,
    -- Its session is forgotten or its project excluded.
    refused INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    failure TEXT,
    UNIQUE (agent, path, part)
) STRICT;
CREATE INDEX sightings_by_original ON sightings (original);

-- How often each content key has occurred in an original so far.
CREATE TABLE occurrences (
    original INTEGER NOT NULL,
    key INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (original, key)
) STRICT, WITHOUT ROWID;

-- A private view: for each original, the path where its agent last wrote it, in preference to a copy's path.
CREATE VIEW original_homes AS
SELECT o.id AS original, (
    SELECT id FROM sightings WHERE original = o.id ORDER BY grew_to DESC, reach DESC, rank DESC, id DESC LIMIT 1
) AS sighting
FROM originals o;

-- The first few lines of each original that were damaged or of an unknown kind.
CREATE TABLE problems (
    original INTEGER NOT NULL,
    line INTEGER NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL,
    digest INTEGER NOT NULL,
    PRIMARY KEY (original, line)
) STRICT, WITHOUT ROWID;

-- Conversations ----------------------------------------------------------------------------------
-- In these tables, `event` is the seq of the row's current feed event, and `revision` is that event's revision.

-- One row per session. `name` is unique within an agent, and `public_id` within the archive.
CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    public_id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    name TEXT NOT NULL,
    native_id TEXT NOT NULL,
    -- 0 for a placeholder: a session that is only referred to, as a missing parent or in an index of titles.
    visible INTEGER NOT NULL DEFAULT 0,
    parent INTEGER,
    -- For a session without a file of its own, the session whose file contains it.
    host INTEGER,
    -- Sessions that contain copies of each other's records have the same `family`, which is one member's id.
    family INTEGER,
    -- A hash of the first record, which finds forks.
    opening INTEGER,
    -- The name of a fork's source session and the time of the fork, if its transcript records them.
    forked_from TEXT,
    forked_at INTEGER,
    -- The name of the session from which this one takes its `cwd`.
    cwd_from TEXT,
    project TEXT,
    cwd TEXT,
    git_branch TEXT,
    title TEXT,
    -- JSON that says where the four values above were read, which decides whether a new value replaces them.
    claims TEXT,
    started_at INTEGER,
    updated_at INTEGER,
    written_at INTEGER,
    last_position INTEGER NOT NULL DEFAULT 0,
    last_original INTEGER,
    -- The steps must be sorted once the current file has been read to its end.
    disordered INTEGER NOT NULL DEFAULT 0,
    event INTEGER,
    revision INTEGER NOT NULL DEFAULT 0,
    UNIQUE (agent, name)
) STRICT;
CREATE INDEX threads_by_parent ON threads (parent) WHERE parent IS NOT NULL;
CREATE INDEX threads_by_source ON threads (forked_from) WHERE forked_from IS NOT NULL;
CREATE INDEX threads_by_lender ON threads (cwd_from) WHERE cwd_from IS NOT NULL;
CREATE INDEX threads_by_host ON threads (host) WHERE host IS NOT NULL;
CREATE INDEX threads_by_family ON threads (family) WHERE family IS NOT NULL;
CREATE INDEX threads_by_opening ON threads (opening) WHERE opening IS NOT NULL;

-- Messages (with a role) and tool calls (with a kind). A result that was read before its call has no role, kind
-- or position.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    key INTEGER NOT NULL,
    position INTEGER,
    turn INTEGER,
    role TEXT,
    kind TEXT,
    inherited INTEGER NOT NULL DEFAULT 0,
    -- The transcript marks this step as a copy, so it is inherited even if its source is not stored.
    declared_copy INTEGER NOT NULL DEFAULT 0,
    withdrawn INTEGER NOT NULL DEFAULT 0,
    at INTEGER,
    digest INTEGER,
    event INTEGER,
    revision INTEGER NOT NULL DEFAULT 0,
    -- The line that first contained the record, and the offset of a later line that replaced it.
    original INTEGER,
    start INTEGER,
    revised_start INTEGER,
    result_original INTEGER,
    result_start INTEGER,
    status TEXT,
    exit_code INTEGER,
    result_at INTEGER,
    result_bytes INTEGER,
    result_digest INTEGER,
    response INTEGER,
    model TEXT,
    call_id TEXT,
    name TEXT,
    target TEXT,
    result TEXT,
    -- Prose, or a call's input as JSON.
    text TEXT,
    UNIQUE (session, key)
) STRICT;
CREATE INDEX steps_in_order ON steps (session, position);

CREATE TABLE responses (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    key INTEGER NOT NULL,
    inherited INTEGER NOT NULL DEFAULT 0,
    at INTEGER,
    model TEXT,
    input INTEGER,
    output INTEGER,
    cache_read INTEGER,
    cache_write INTEGER,
    cache_write_1h INTEGER,
    partial INTEGER NOT NULL,
    tier TEXT,
    digest INTEGER NOT NULL,
    event INTEGER,
    revision INTEGER NOT NULL,
    original INTEGER NOT NULL,
    start INTEGER NOT NULL,
    UNIQUE (key, session)
) STRICT;
CREATE INDEX responses_by_session ON responses (session);

-- `id` is the id of the step that opens the turn, and `reply` is the id of its last assistant message.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    -- NULL while the turn is open.
    ending TEXT,
    reply INTEGER,
    digest INTEGER,
    event INTEGER,
    revision INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX turns_in_order ON turns (session, number);
CREATE INDEX turns_by_digest ON turns (digest) WHERE event IS NOT NULL;
CREATE INDEX open_turns ON turns (session) WHERE ending IS NULL;

-- Every change, in order. An entry is a feed event while its subject's `event` points at it, or if it has a
-- `body`. Other entries only tell a replica which row changed. The newest entry is never deleted, so no seq is
-- reused.
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    session INTEGER,
    subject INTEGER,
    body TEXT
) STRICT;

-- Sessions that sync must not store.
CREATE TABLE tombstones (
    agent TEXT NOT NULL,
    name TEXT NOT NULL,
    public_id TEXT NOT NULL,
    -- 'forgotten' or 'excluded'
    reason TEXT NOT NULL,
    -- The public id of the selected session: this one, or an ancestor that it was forgotten with.
    root TEXT NOT NULL,
    PRIMARY KEY (agent, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX tombstones_by_id ON tombstones (public_id);

-- The full-text index, keyed by the rowids of `steps`. It is contentless, so deleting a row requires its indexed text.
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = 'unicode61 remove_diacritics 2');
-- The buffer fits all words of an import's transaction, so that they form one segment.
INSERT INTO words (words, rank) VALUES ('hashsize', 8000000);
-- Each live append creates a tiny segment. Merging 4 at a time, the default, would cause a quarter of an
-- append's writes.
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 32);

-- Views ------------------------------------------------------------------------------------------

CREATE VIEW sessions AS
SELECT
    s.public_id AS id,
    s.native_id,
    s.agent,
    (SELECT p.public_id FROM threads p WHERE p.id = s.parent) AS parent_id,
    s.project,
    s.cwd,
    s.git_branch,
    s.title,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.started_at / 1000.0, 'unixepoch') AS started_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.updated_at / 1000.0, 'unixepoch') AS updated_at,
    (
        SELECT CAST(f.path AS TEXT) FROM originals o JOIN sightings f ON f.original = o.id
        WHERE o.session = coalesce(s.host, s.id)
            AND (f.on_disk OR f.id = (SELECT sighting FROM original_homes WHERE original = o.id))
        ORDER BY f.companion, f.on_disk DESC, f.rank DESC, o.name, f.reach DESC, f.grew_to DESC, f.path LIMIT 1
    ) AS path,
    EXISTS (
        SELECT 1 FROM originals o JOIN sightings f ON f.original = o.id
        WHERE o.session = coalesce(s.host, s.id) AND f.on_disk AND NOT f.companion
    ) AS on_disk
FROM threads s WHERE s.visible;

CREATE VIEW all_messages AS
SELECT
    s.public_id AS session_id,
    m.position,
    m.turn,
    m.role,
    strftime('%Y-%m-%dT%H:%M:%fZ', m.at / 1000.0, 'unixepoch') AS at,
    m.model,
    m.text,
    m.inherited,
    m.withdrawn
FROM threads s JOIN steps m ON m.session = s.id WHERE m.role IS NOT NULL AND m.position > 0;

CREATE VIEW messages AS
SELECT session_id, position, turn, role, at, model, text FROM all_messages WHERE NOT inherited AND NOT withdrawn;

CREATE VIEW all_tool_calls AS
SELECT
    s.public_id AS session_id,
    c.position,
    c.turn,
    strftime('%Y-%m-%dT%H:%M:%fZ', c.at / 1000.0, 'unixepoch') AS at,
    c.call_id,
    c.name,
    c.kind,
    c.text AS input,
    coalesce(c.status, 'pending') AS status,
    c.result,
    c.result_bytes,
    c.inherited,
    c.withdrawn,
    c.target,
    c.exit_code
FROM threads s JOIN steps c ON c.session = s.id WHERE c.kind IS NOT NULL AND c.position > 0;

CREATE VIEW tool_calls AS
SELECT session_id, position, turn, at, call_id, name, kind, input, status, result, result_bytes, target, exit_code
FROM all_tool_calls WHERE NOT inherited AND NOT withdrawn;

CREATE VIEW usage AS
SELECT
    s.public_id AS session_id,
    strftime('%Y-%m-%dT%H:%M:%fZ', r.at / 1000.0, 'unixepoch') AS at,
    r.model,
    r.input AS input_tokens,
    r.output AS output_tokens,
    r.cache_read AS cache_read_tokens,
    r.cache_write AS cache_write_tokens,
    r.cache_write_1h AS cache_write_1h_tokens,
    r.partial
FROM threads s JOIN responses r ON r.session = s.id WHERE NOT r.inherited;
