-- The tables of format 1 as the current format has them, for reading. Unlike the files beside it, this one changes
-- with every new table or column. The public views are those of the current format.

CREATE TEMP VIEW archive AS SELECT *, 0 AS has_unmerged_index, '[]' AS project_names FROM main.archive;

CREATE TEMP VIEW session_rows AS
SELECT *, NULL AS machine_name, 0 AS usage_in_parent, NULL AS first_read_at,
    project AS folder_name, NULL AS repository, 0 AS repository_rank, 1 AS needs_lookup, NULL AS default_model,
    iif(updated_at > (
        SELECT max(o.written_at) + 60000 FROM main.originals o
        WHERE o.session = coalesce(t.host, t.id) AND o.written_at >= 1577836800000
    ), NULL, updated_at) AS active_at
FROM main.threads t;

CREATE TEMP VIEW excluded_checkouts AS SELECT NULL AS cwd_hash, NULL AS repository WHERE 0;

CREATE TEMP VIEW machines AS SELECT 1 AS id, id AS archive, NULL AS name FROM main.archive;

CREATE TEMP VIEW deleted_ids AS SELECT 0 AS session, 0 AS step, 0 AS response;

CREATE TEMP VIEW file_states AS SELECT *, reach AS matched_bytes, 1 AS machine FROM main.sightings;

-- Format 1 ranks the versions of a file by id.
CREATE TEMP VIEW originals AS
SELECT *, id AS version_at, head AS version_hash, parser AS newest_parser, 0 AS pinned,
    NULL AS pending_import, 0 AS lost_bytes, 0 AS repacked_to
FROM main.originals;

CREATE TEMP VIEW responses AS SELECT *, 0 AS withdrawn, NULL AS cost_usd, 0 AS is_sum FROM main.responses;

CREATE TEMP VIEW steps AS SELECT *, NULL AS alias, 0 AS is_compaction FROM main.steps;

CREATE TEMP VIEW pieces AS SELECT *, 0 AS added_after FROM main.pieces;

CREATE TEMP VIEW scrub_rules AS SELECT 0 AS id, x'' AS salt, 0 AS length, 0 AS filter, x'' AS hash, 0 AS pending WHERE 0;

CREATE TEMP VIEW unwiped_segments AS SELECT 0 AS id WHERE 0;

CREATE TEMP VIEW journal AS SELECT *, 0 AS imported FROM main.journal;

CREATE TEMP VIEW step_runs AS SELECT id AS first_step, session FROM main.steps;

CREATE TEMP VIEW edit_rows AS
SELECT 0 AS step, 0 AS number, 0 AS session, '' AS path, NULL AS moved_from, '' AS operation, 0 AS added, 0 AS removed WHERE 0;

CREATE TEMP VIEW edit_results AS SELECT 0 AS step, 0 AS is_new_file, 0 AS has_text, 0 AS added, 0 AS removed WHERE 0;

CREATE TEMP VIEW waits AS SELECT 0 AS step, 0 AS session, '' AS reason, 0 AS at, 0 AS is_answered, 0 AS event, 0 AS revision WHERE 0;

CREATE TEMP VIEW plan_limits AS
SELECT 0 AS id, 0 AS session, '' AS name, 0 AS window_minutes, 0.0 AS used_percent, 0 AS resets_at, 0 AS at WHERE 0;
