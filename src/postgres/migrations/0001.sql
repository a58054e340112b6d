-- The views at the end are public; the tables are private. Each machine writes only its own rows, so machines
-- never wait for each other. The views choose among the copies of a record.

CREATE TABLE archives (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL UNIQUE,
    host text NOT NULL,
    pushed_at timestamptz NOT NULL
);

-- How far one history of an archive has been pushed. A restored backup begins another history.
CREATE TABLE cursors (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    archive bigint NOT NULL,
    masked boolean NOT NULL,
    seq bigint NOT NULL,
    mark_seq bigint NOT NULL,
    mark_samples bigint[] NOT NULL,
    -- The scan of all sessions: a hash of the settings that it used, and the last id that it checked.
    surveyed_for bigint,
    survey_after bytea
);
CREATE INDEX cursors_by_archive ON cursors (archive);

-- One archive's copy of a session. Numbers increase, so the lowest is the first copy pushed.
CREATE TABLE copies (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    archive bigint NOT NULL,
    -- A hash of the id, which may be too long for an index.
    session bigint NOT NULL,
    session_id text NOT NULL,
    -- The cursor under which it was last sent whole, and the newest seq at that time.
    sent_by bigint NOT NULL,
    sent_through bigint NOT NULL,
    UNIQUE (archive, session)
);
CREATE INDEX copies_by_session ON copies USING hash (session_id);

-- The three row tables start with the same columns: the copy, the record's key, and the copy's archive and
-- session.
CREATE TABLE session_rows (
    copy bigint PRIMARY KEY,
    key bigint NOT NULL,
    archive bigint NOT NULL,
    session bigint NOT NULL,
    started_at timestamptz,
    updated_at timestamptz,
    on_disk boolean NOT NULL,
    native_id text NOT NULL,
    agent text NOT NULL,
    parent_id text,
    project text,
    cwd text,
    git_branch text,
    title text,
    path text
);

-- Messages (with a role) and tool calls (with a kind).
CREATE TABLE step_rows (
    copy bigint NOT NULL,
    key bigint NOT NULL,
    archive bigint NOT NULL,
    session bigint NOT NULL,
    position bigint NOT NULL,
    turn bigint,
    at timestamptz,
    exit_code bigint,
    result_bytes bigint,
    withdrawn boolean NOT NULL,
    role text,
    model text,
    kind text,
    status text,
    call_id text,
    name text,
    target text,
    result text,
    text text,
    input jsonb,
    PRIMARY KEY (key, copy)
);
CREATE INDEX step_rows_by_copy ON step_rows (copy);

CREATE TABLE response_rows (
    copy bigint NOT NULL,
    key bigint NOT NULL,
    archive bigint NOT NULL,
    session bigint NOT NULL,
    at timestamptz,
    input_tokens bigint,
    output_tokens bigint,
    cache_read_tokens bigint,
    cache_write_tokens bigint,
    cache_write_1h_tokens bigint,
    partial boolean NOT NULL,
    model text,
    PRIMARY KEY (key, copy)
);
CREATE INDEX response_rows_by_copy ON response_rows (copy);

-- Rows that the server refused. They are retried on each new connection.
CREATE TABLE refusals (
    copy bigint NOT NULL,
    kind text NOT NULL,
    key bigint NOT NULL,
    reason text NOT NULL,
    PRIMARY KEY (copy, kind, key)
);

CREATE VIEW machines AS
SELECT id, host, pushed_at FROM archives;

CREATE VIEW session_copies AS
SELECT c.session_id AS id, s.native_id, s.agent, s.parent_id, s.project, s.cwd, s.git_branch, s.title,
    s.started_at, s.updated_at, s.path, s.on_disk, a.id AS machine, a.host
FROM copies c JOIN session_rows s ON s.copy = c.number JOIN archives a ON a.number = c.archive;

-- The first copy that was pushed, with the title and update time of the most recently updated copy.
CREATE VIEW sessions AS
SELECT c.session_id AS id, s.native_id, s.agent, s.parent_id, s.project, s.cwd, s.git_branch, latest.title,
    s.started_at, latest.updated_at, s.path, s.on_disk, a.id AS machine, a.host
FROM copies c JOIN session_rows s ON s.copy = c.number JOIN archives a ON a.number = c.archive,
LATERAL (
    SELECT o.title, o.updated_at FROM copies oc JOIN session_rows o ON o.copy = oc.number
    WHERE oc.session_id = c.session_id ORDER BY o.updated_at DESC NULLS LAST, oc.number LIMIT 1
) latest
WHERE NOT EXISTS (
    SELECT FROM copies oc JOIN session_rows o ON o.copy = oc.number
    WHERE oc.session_id = c.session_id AND oc.number < c.number
);

-- Among copies of a step, a withdrawn one wins, then one with a result, then one with more text. A step in
-- another session is a copy only if its time matches too, since some providers number their calls from 1.
CREATE VIEW chosen_steps AS
SELECT c.session_id, a.id AS machine, a.host, s.*
FROM step_rows s JOIN copies c ON c.number = s.copy JOIN archives a ON a.number = s.archive
WHERE NOT s.withdrawn AND NOT EXISTS (
    SELECT FROM step_rows o
    WHERE o.key = s.key AND o.archive <> s.archive AND (o.session = s.session OR o.at = s.at)
        AND (o.withdrawn, o.status IS DISTINCT FROM 'pending', coalesce(octet_length(o.text), 0), s.copy)
          > (s.withdrawn, s.status IS DISTINCT FROM 'pending', coalesce(octet_length(s.text), 0), o.copy)
);

CREATE VIEW messages AS
SELECT session_id, position, turn, role, at, model, text, machine, host FROM chosen_steps WHERE role IS NOT NULL;

CREATE VIEW tool_calls AS
SELECT session_id, position, turn, at, call_id, name, kind, input, status, result, result_bytes, target, exit_code,
    machine, host
FROM chosen_steps WHERE kind IS NOT NULL;

-- The copy with the most output tokens wins, since counts only grow while a response streams.
CREATE VIEW usage AS
SELECT c.session_id, r.at, r.model, r.input_tokens, r.output_tokens, r.cache_read_tokens, r.cache_write_tokens,
    r.cache_write_1h_tokens, r.partial, a.id AS machine, a.host
FROM response_rows r JOIN copies c ON c.number = r.copy JOIN archives a ON a.number = r.archive
WHERE NOT EXISTS (
    SELECT FROM response_rows o
    WHERE o.key = r.key AND o.archive <> r.archive
        AND (coalesce(o.output_tokens, -1), NOT o.partial, r.copy) > (coalesce(r.output_tokens, -1), NOT r.partial, o.copy)
);

CREATE VIEW refused_rows AS
SELECT c.session_id, f.kind, f.reason, a.id AS machine, a.host
FROM refusals f JOIN copies c ON c.number = f.copy JOIN archives a ON a.number = c.archive;
