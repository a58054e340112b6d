-- All views but the first three are public. They must work in SQLite 3.40.

CREATE VIEW next_ids AS
SELECT
    max(session, (SELECT coalesce(max(id), 0) FROM session_rows)) + 1 AS session,
    max(step, (SELECT coalesce(max(id), 0) FROM steps)) + 1 AS step,
    max(response, (SELECT coalesce(max(id), 0) FROM responses)) + 1 AS response
FROM deleted_ids;

-- The path where each original's agent last wrote it, as opposed to the path of a copy. A local path comes first.
CREATE VIEW original_homes AS
SELECT o.id AS original, (
    SELECT id FROM file_states WHERE original = o.id
    ORDER BY machine <> 1, grew_to DESC, matched_bytes DESC, rank DESC, id DESC LIMIT 1
) AS file
FROM originals o;

-- The edits of calls that succeeded. Cursor records no outcome, so its calls count too. A write of a whole file is a
-- change, of an unknown number of lines, if its result or an earlier edit shows that the file was there.
CREATE VIEW successful_edits AS
SELECT
    *,
    iif(is_overwrite, 'change', asked) AS operation,
    coalesce(counted_removed, iif(asked = 'create' AND NOT is_overwrite, 0, NULL)) AS removed
FROM (
    SELECT
        e.session, e.step, e.number, s.public_id, s.cwd, c.position, c.turn, c.at, c.inherited, c.withdrawn, e.path, e.moved_from,
        e.operation AS asked,
        coalesce(r.added, e.added) AS added,
        coalesce(r.removed, e.removed) AS counted_removed,
        r.is_new_file IS 1 AS is_new_file,
        r.has_text IS 1 AS has_result_text,
        e.operation = 'create' AND e.removed IS NULL AND coalesce(NOT r.is_new_file, (
            SELECT p.operation <> 'delete' FROM edit_rows p CROSS JOIN steps b ON b.id = p.step
            WHERE p.session = e.session AND p.path = e.path AND p.step < e.step AND b.status IN ('ok', 'unknown')
            ORDER BY p.step DESC LIMIT 1
        ), 0) AS is_overwrite
    FROM edit_rows e JOIN session_rows s ON s.id = e.session CROSS JOIN steps c ON c.id = e.step
    LEFT JOIN edit_results r ON r.step = e.step
    WHERE c.position > 0 AND c.status IN ('ok', 'unknown')
    -- A pipe or a later command can hide that a shell command failed on this file.
    AND (c.kind <> 'shell' OR c.result IS NULL OR NOT EXISTS (
        SELECT 1 FROM (SELECT coalesce(e.moved_from, e.path) AS file),
            (SELECT ': No such file' AS error UNION ALL SELECT ': Permission denied' UNION ALL SELECT ': patch does not apply')
        -- Trimming all but slashes leaves the folder, and the file's name follows that.
        WHERE instr(replace(c.result, '''', ''), substr(file, length(rtrim(file, replace(file, '/', ''))) + 1) || error)
    ))
);

CREATE VIEW sessions AS
SELECT
    s.public_id AS id,
    s.native_id,
    s.agent,
    (SELECT p.public_id FROM session_rows p WHERE p.id = s.parent) AS parent_id,
    s.project,
    s.cwd,
    s.git_branch,
    s.title,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.started_at / 1000.0, 'unixepoch') AS started_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.updated_at / 1000.0, 'unixepoch') AS updated_at,
    (
        SELECT CAST(f.path AS TEXT) FROM originals o JOIN file_states f ON f.original = o.id
        WHERE o.session = coalesce(s.host, s.id)
            AND (f.on_disk OR f.id = (SELECT file FROM original_homes WHERE original = o.id))
        ORDER BY f.companion, f.on_disk DESC, f.rank DESC, o.name, f.matched_bytes DESC, f.grew_to DESC, f.path LIMIT 1
    ) AS path,
    EXISTS (
        SELECT 1 FROM originals o JOIN file_states f ON f.original = o.id
        WHERE o.session = coalesce(s.host, s.id) AND f.on_disk AND NOT f.companion
    ) AS on_disk,
    s.machine_name AS host
FROM session_rows s WHERE s.visible;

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
    m.withdrawn > 0 AS withdrawn
FROM session_rows s JOIN steps m ON m.session = s.id WHERE m.role IS NOT NULL AND m.position > 0;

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
    c.withdrawn > 0 AS withdrawn,
    c.target,
    c.exit_code
FROM session_rows s JOIN steps c ON c.session = s.id WHERE c.kind IS NOT NULL AND c.position > 0;

CREATE VIEW tool_calls AS
SELECT session_id, position, turn, at, call_id, name, kind, input, status, result, result_bytes, target, exit_code
FROM all_tool_calls WHERE NOT inherited AND NOT withdrawn;

CREATE VIEW edits AS
SELECT
    public_id AS session_id,
    position,
    strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0, 'unixepoch') AS at,
    iif(cwd IS NULL OR path GLOB '[/~]*' OR path GLOB '?:/*', path, rtrim(cwd, '/') || '/' || path) AS path,
    operation,
    added,
    removed,
    turn
FROM successful_edits WHERE NOT inherited AND NOT withdrawn;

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
FROM session_rows s JOIN responses r ON r.session = s.id WHERE NOT r.inherited;
