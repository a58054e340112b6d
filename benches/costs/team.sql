-- A year of 200 people: 100,000 sessions, of which a fifth are subagents, with 100 responses and 20 prompts and replies
-- each. Sessions lie in the tables in the order of their time, as live pushes leave them.

SET search_path = wakelog;
SET maintenance_work_mem = '1GB';
-- Indexes and sums are made once at the end, instead of row by row.
SET session_replication_role = replica;
SELECT setseed(0.5);
CREATE TEMP TABLE indexes AS SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'wakelog' AND indexname ~ '^(step|response)_rows_by';
DO $$ DECLARE name text; BEGIN FOR name IN SELECT indexname FROM indexes LOOP EXECUTE 'DROP INDEX ' || name; END LOOP; END $$;
ALTER TABLE step_rows DROP CONSTRAINT step_rows_pkey;
ALTER TABLE response_rows DROP CONSTRAINT response_rows_pkey;

INSERT INTO archives (number, id, host, pushed_at, role) OVERRIDING SYSTEM VALUE
SELECT 1000 + n, md5(n::text), 'laptop-' || n, now(), 'person-' || n FROM generate_series(0, 199) n;

-- The word of rank N is `wordN`, and its frequency is inversely proportional to N.
CREATE TEMP TABLE sentences AS
SELECT n, string_agg('word' || floor(power(100000, random()))::int, ' ') || '. ' AS text
FROM generate_series(0, 199999) n, generate_series(1, 15) GROUP BY n;
CREATE UNIQUE INDEX ON sentences (n);

CREATE TEMP TABLE plan AS
SELECT n AS copy, 1000 + n / 5 % 200 AS archive, hashint8extended(n, 0) AS session, md5(n::text)::uuid::text AS id,
    CASE WHEN n % 5 = 4 THEN md5((n - 1)::text)::uuid::text END AS parent_id,
    date_trunc('second', now()) - interval '1 hour' - (99999 - n) * interval '315 seconds' AS at
FROM generate_series(0::bigint, 99999) n;

INSERT INTO copies (number, archive, session, session_id, sent_by, sent_through) OVERRIDING SYSTEM VALUE
SELECT copy, archive, session, id, 0, 0 FROM plan;

INSERT INTO session_rows (copy, key, archive, session, started_at, updated_at, active_at, on_disk, native_id, agent, parent_id,
    project, cwd, git_branch, title, path, prompts, calls, last_position, endings)
SELECT copy, 0, archive, session, at, at + interval '2000 seconds', at + interval '2000 seconds', true, id,
    CASE WHEN archive % 3 = 0 THEN 'codex' ELSE 'claude' END, parent_id, project, '/work/' || project, 'main', left(text, 60),
    '/home/person/.claude/projects/-work-' || project || '/' || id || '.jsonl', 5, 0, 20, 'completed,completed,completed,completed,completed'
FROM plan JOIN sentences ON n = copy, LATERAL (SELECT 'project-' || (archive + copy / 1000 % 4) % 60 AS project) p ORDER BY copy;

INSERT INTO response_rows (copy, key, archive, session, at, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
    partial, model, byte_offset, context_tokens, cost_usd, context_usd, basis, rebuild_usd, rebuild_cause, rebuild_tokens)
SELECT copy, hashint8extended(copy * 100 + n, 1), archive, session, at + n * interval '20 seconds', 10, 300 + n, 1000 * n, 1000,
    false, CASE WHEN n % 50 = 0 THEN 'claude-haiku-4-5' ELSE 'claude-sonnet-4-5' END, 1000 * n, 1000 * n + 1010, 0.01 + random() / 50,
    0.01, 'rates', CASE WHEN n = 70 THEN 0.004 ELSE 0 END, CASE WHEN n = 70 THEN 'pause' END, CASE WHEN n = 70 THEN 1000 END
FROM plan, LATERAL (SELECT generate_series(1, 100) AS n WHERE copy >= 0) r;

INSERT INTO step_rows (copy, key, archive, session, position, turn, at, withdrawn, role, byte_offset, text, words)
SELECT copy, hashint8extended(copy * 100 + position, 2), archive, session, position, (position + 3) / 4,
    at + (position - 1) * interval '100 seconds', false, CASE WHEN position % 4 = 1 THEN 'user' ELSE 'assistant' END, 5000 * position,
    text, replace(text, '.', '')::tsvector
FROM plan, LATERAL (SELECT generate_series(1, 20) AS position WHERE copy >= 0) m, LATERAL (
    SELECT string_agg(text, '') AS text FROM sentences WHERE n IN (abs(hashint8(copy * 100 + position) % 200000), (copy * 20 + position) % 199999)
) t;

ALTER TABLE step_rows ADD PRIMARY KEY (key, copy);
ALTER TABLE response_rows ADD PRIMARY KEY (key, copy);
DO $$ DECLARE sql text; BEGIN FOR sql IN SELECT indexdef FROM indexes LOOP EXECUTE sql; END LOOP; END $$;
ANALYZE;
SET work_mem = '1GB';
INSERT INTO usage_sums SELECT * FROM summed_responses ORDER BY copy, period;
