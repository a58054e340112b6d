-- People, dollars, search and row-level security. A role that could push format 1 needs no new privilege.
-- The views whose names begin with `team_` are private, and are what `--team` reads.

-- People -----------------------------------------------------------------------------------------

ALTER TABLE archives
    -- The role that its rows belong to. NULL from format 1 until the machine's next push.
    ADD role text,
    -- A hash of a secret that only the machine has, with which it can move its rows to another role.
    ADD key_hash bytea,
    ADD name text CHECK (name ~ '^[^()[:cntrl:]]{1,100}$'),
    ADD named_at timestamptz;

-- A name that another role also has, or is known by, is followed by the role.
CREATE VIEW people AS
SELECT role, CASE
    WHEN name IS NULL OR name = role THEN role
    WHEN count(*) OVER (PARTITION BY lower(name)) > 1 OR lower(name) IN (SELECT lower(role) FROM archives)
        THEN name || ' (' || role || ')'
    ELSE name
END AS person
FROM (SELECT DISTINCT ON (role) role, name FROM archives WHERE role IS NOT NULL ORDER BY role, name IS NULL, named_at DESC) named;

CREATE VIEW named_archives AS
SELECT a.number, a.id, a.host, a.pushed_at, a.role, p.person FROM archives a LEFT JOIN people p ON p.role = a.role;

-- Rows -------------------------------------------------------------------------------------------

ALTER TABLE cursors ADD has_text boolean NOT NULL DEFAULT true;

ALTER TABLE copies
    -- The version of the masking rules that its rows have passed. 0 for a copy from format 1.
    ADD rules bigint NOT NULL DEFAULT 0,
    -- Hashes of what its responses cost, which tell a push what to send again.
    ADD costs bytea;

ALTER TABLE session_rows
    ADD active_at timestamptz,
    ADD written_at timestamptz,
    ADD prompts bigint CHECK (prompts >= 0),
    ADD calls bigint CHECK (calls >= 0),
    ADD last_position bigint CHECK (last_position BETWEEN 0 AND 4294967295),
    ADD has_text boolean NOT NULL DEFAULT true,
    ADD machine_name text,
    ADD folder_name text,
    ADD repository text,
    ADD forked_from text,
    -- How each turn ended, with commas between. An open turn has an empty entry.
    ADD endings text;
CREATE INDEX session_rows_by_activity ON session_rows (coalesce(active_at, written_at, updated_at, '-infinity'));
CREATE INDEX session_rows_by_parent ON session_rows USING hash (parent_id);
-- These find an id by its start, and its neighbours.
CREATE INDEX copies_in_order ON copies ((left(session_id, 200) COLLATE "C"));
CREATE INDEX session_rows_in_order ON session_rows ((left(native_id, 200) COLLATE "C"));

-- Indexes the rows of format 1, with nearly the words that `postgres/words.rs` gives later ones.
CREATE FUNCTION words_of(text) RETURNS tsvector LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT array_to_tsvector(ARRAY (SELECT left(word, 64) FROM string_to_table(lower(
    CASE WHEN octet_length($1) = length($1) THEN regexp_replace($1, '[^A-Za-z0-9]+', ' ', 'g')
    ELSE regexp_replace(normalize(regexp_replace(
        normalize(regexp_replace($1, '[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f]', ' \& ', 'g'), NFD),
        '[\u0300-\u036f]', '', 'g')),
        '[\u0001-\u002f\u003a-\u0040\u005b-\u0060\u007b-\u00bf\u00d7\u2000-\u2bff\u3000-\u303f\ufe00-\uff0f\uff1a-\uff20\U0001f000-\U0001faff]+', ' ', 'g')
    END), ' ') word WHERE word <> ''))
$$;

-- A call's input now goes in `text`, since jsonb would reorder its keys. Only rows of format 1 have `input`.
ALTER TABLE step_rows
    ADD result_at timestamptz,
    ADD byte_offset bigint,
    -- What `hidden_key` makes of the key of the response that made the call.
    ADD response bigint,
    ADD lines_added bigint,
    ADD lines_removed bigint,
    ADD is_new_file boolean,
    ADD inherited boolean NOT NULL DEFAULT false,
    ADD is_compaction boolean NOT NULL DEFAULT false,
    -- Prompts and replies have words, unless they are inherited.
    ADD words tsvector GENERATED ALWAYS AS (CASE
        WHEN role IN ('user', 'command', 'task', 'answer', 'assistant') THEN words_of(left(text, 150000))
    END) STORED,
    -- One person's row must not make everyone's query fail.
    ADD CONSTRAINT call_is_whole CHECK (CASE WHEN kind IS NOT NULL
        THEN name IS NOT NULL AND coalesce(input, text::jsonb) IS NOT NULL END) NOT VALID,
    ADD CONSTRAINT numbers_in_range CHECK (
        least(position - 1, turn, byte_offset, result_bytes, lines_added, lines_removed) >= 0) NOT VALID;
ALTER TABLE step_rows ALTER words DROP EXPRESSION;
DROP FUNCTION words_of;
CREATE INDEX step_rows_by_word ON step_rows USING gin (words) WHERE words IS NOT NULL;
-- A common word is found sooner by reading the latest messages.
CREATE INDEX step_rows_by_time ON step_rows (at DESC NULLS LAST) WHERE words IS NOT NULL;

-- The bounds keep one person's rows from overflowing everyone's sums.
ALTER TABLE response_rows
    ADD byte_offset bigint,
    ADD context_tokens bigint,
    ADD rebuild_tokens bigint,
    ADD rebuild_pause bigint,
    ADD cost_usd float8,
    ADD context_usd float8,
    ADD rebuild_usd float8,
    -- What the cost rests on. NULL without one.
    ADD basis text CHECK (basis IN ('rates', 'lower_bound', 'recorded')),
    ADD rebuild_cause text CHECK (rebuild_cause IN ('pause', 'model_change', 'unknown')),
    ADD tier text,
    ADD CONSTRAINT tokens_in_range CHECK (
        least(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, rebuild_tokens, context_tokens) >= 0
        AND greatest(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, rebuild_tokens) <= 4294967295),
    ADD CONSTRAINT cost_in_range CHECK (
        least(cost_usd, context_usd, rebuild_usd) >= 0 AND greatest(cost_usd, context_usd, rebuild_usd) <= 1e14);

-- The quarter of an hour that holds a time. A day begins with one in every time zone.
CREATE FUNCTION period_of(timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(date_bin('15 minutes', $1, '2000-01-01 00:00Z'), '-infinity')
$$;
CREATE INDEX response_rows_by_period ON response_rows (copy, period_of(at));
DROP INDEX response_rows_by_copy;

-- Whoever knows a response's key can push a copy of it, so readers get only this.
CREATE FUNCTION hidden_key(bigint) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ('x' || left(encode(sha256(int8send($1)), 'hex'), 16))::bit(64)::bigint
$$;

-- Choosing among copies --------------------------------------------------------------------------
-- Only the copies of the person who pushed first compete, so that nobody can replace another's record. Two people's
-- copies compete only within one session, or an older session could be given another's records and win.
-- Among them, format 1 explains which wins.

CREATE VIEW counted_steps AS
SELECT c.session_id, a.id AS machine, a.host, a.person, s.position, s.turn, s.at, s.role, s.model, s.text, s.call_id,
    s.name, s.kind, s.input, s.status, s.result, s.result_bytes, s.target, s.exit_code
FROM step_rows s JOIN copies c ON c.number = s.copy JOIN named_archives a ON a.number = s.archive
WHERE NOT s.withdrawn AND NOT s.inherited AND NOT EXISTS (
    SELECT FROM step_rows o
    WHERE o.key = s.key AND o.archive <> s.archive AND (o.session = s.session OR o.at = s.at) AND o.archive = (
        SELECT b.archive FROM step_rows b JOIN copies bc ON bc.number = b.copy JOIN archives ba ON ba.number = b.archive
        WHERE b.key = o.key AND NOT b.inherited AND (
            bc.session_id = (SELECT session_id FROM copies WHERE number = s.copy)
            OR b.at = s.at AND coalesce(ba.role = (SELECT role FROM archives WHERE number = s.archive), true))
        ORDER BY min(b.copy) OVER (PARTITION BY ba.role), b.withdrawn DESC, b.status IS NOT DISTINCT FROM 'pending',
            CASE WHEN b.kind IS NULL THEN octet_length(b.text) END DESC NULLS LAST, b.copy
        LIMIT 1)
);

CREATE VIEW counted_responses AS
SELECT r.* FROM response_rows r
WHERE NOT EXISTS (
    SELECT FROM response_rows o
    WHERE o.key = r.key AND o.archive <> r.archive AND o.archive = (
        SELECT b.archive FROM response_rows b JOIN archives ba ON ba.number = b.archive
        WHERE b.key = o.key AND (coalesce(ba.role = (SELECT role FROM archives WHERE number = r.archive), true)
            OR (SELECT session_id FROM copies WHERE number = b.copy) = (SELECT session_id FROM copies WHERE number = r.copy))
        ORDER BY min(b.copy) OVER (PARTITION BY ba.role), b.output_tokens DESC NULLS LAST, b.partial, b.copy LIMIT 1)
);

-- Sums -------------------------------------------------------------------------------------------

CREATE VIEW summed_responses AS
SELECT copy, period_of(at) AS period, count(*) AS responses, count(*) FILTER (WHERE partial) AS partial_responses,
    sum(input_tokens)::bigint AS input_tokens, sum(output_tokens)::bigint AS output_tokens,
    sum(cache_read_tokens)::bigint AS cache_read_tokens, sum(cache_write_tokens)::bigint AS cache_write_tokens,
    sum(cache_write_1h_tokens)::bigint AS cache_write_1h_tokens, sum(rebuild_tokens)::bigint AS rebuild_tokens,
    sum(cost_usd) AS cost_usd, sum(rebuild_usd) AS rebuild_usd, model, basis, rebuild_cause
FROM counted_responses GROUP BY copy, period_of(at), model, basis, rebuild_cause;

-- The view above, which the triggers below keep current.
CREATE TABLE usage_sums AS TABLE summed_responses;
CREATE INDEX usage_sums_by_copy ON usage_sums (copy, period);
CREATE INDEX usage_sums_by_period ON usage_sums (period);

-- The responses that an open transaction has added or deleted. Its commit empties the table again.
CREATE UNLOGGED TABLE changed_responses (copies bigint[], keys bigint[], periods timestamptz[]);

CREATE FUNCTION note_responses() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO changed_responses SELECT array_agg(copy), array_agg(key), array_agg(period_of(at)) FROM changed HAVING count(*) > 0;
    RETURN NULL;
END $$;
CREATE TRIGGER inserted AFTER INSERT ON response_rows REFERENCING NEW TABLE AS changed EXECUTE FUNCTION note_responses();
CREATE TRIGGER deleted AFTER DELETE ON response_rows REFERENCING OLD TABLE AS changed EXECUTE FUNCTION note_responses();
CREATE TRIGGER updated_from AFTER UPDATE ON response_rows REFERENCING OLD TABLE AS changed EXECUTE FUNCTION note_responses();
CREATE TRIGGER updated_to AFTER UPDATE ON response_rows REFERENCING NEW TABLE AS changed EXECUTE FUNCTION note_responses();

-- Another role may change which copy of a response wins.
CREATE FUNCTION note_role() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO changed_responses SELECT array_agg(r.copy), array_agg(r.key), array_agg(period_of(r.at))
    FROM copies c JOIN response_rows r ON r.copy = c.number
    WHERE c.archive = NEW.number AND EXISTS (SELECT FROM response_rows o WHERE o.key = r.key AND o.archive <> r.archive)
    HAVING count(*) > 0;
    RETURN NULL;
END $$;
CREATE TRIGGER role_changed AFTER UPDATE ON archives FOR EACH ROW WHEN (OLD.role IS DISTINCT FROM NEW.role)
    EXECUTE FUNCTION note_role();

-- Commits take turns here, or two that add the same response would each count it. No client is waited for meanwhile.
-- The settings keep a plan that was made for empty tables good for full ones.
CREATE FUNCTION update_sums() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off SET jit = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(TG_RELID::bigint);
    WITH taken AS (DELETE FROM changed_responses RETURNING *),
    changed AS (SELECT c.* FROM taken, unnest(copies, keys, periods) AS c (copy, key, period)),
    stale AS (
        SELECT copy, period FROM changed
        UNION SELECT o.* FROM changed c, LATERAL (SELECT copy, period_of(at) FROM response_rows WHERE key = c.key OFFSET 0) o),
    removed AS (
        DELETE FROM usage_sums WHERE copy = ANY (ARRAY (SELECT DISTINCT copy FROM stale))
            AND period >= (SELECT min(period) FROM stale) AND (copy, period) IN (TABLE stale) IS TRUE)
    INSERT INTO usage_sums
    SELECT u.* FROM stale s, LATERAL (SELECT * FROM summed_responses WHERE copy = s.copy AND period = s.period OFFSET 0) u;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON changed_responses INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION update_sums();

-- Dollars ----------------------------------------------------------------------------------------

-- Public. The team's own prices in dollars per million tokens, which replace the costs that machines push.
CREATE TABLE prices (
    model text PRIMARY KEY,
    input float8 NOT NULL,
    output float8 NOT NULL,
    cache_read float8,
    cache_write float8,
    cache_write_1h float8,
    CHECK (least(input, output, cache_read, cache_write, cache_write_1h) >= 0
        AND greatest(input, output, cache_read, cache_write, cache_write_1h) <= 1e6)
);

CREATE FUNCTION cost_at(p prices, input bigint, output bigint, cache_read bigint, cache_write bigint, cache_write_1h bigint)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (coalesce(input, 0) * p.input + coalesce(output, 0) * p.output
        + coalesce(cache_read, 0) * coalesce(p.cache_read, p.input)
        + (coalesce(cache_write, 0) - coalesce(cache_write_1h, 0)) * coalesce(p.cache_write, p.input)
        + coalesce(cache_write_1h, 0) * coalesce(p.cache_write_1h, p.cache_write, p.input)) / 1e6
$$;

-- A rebuild is paid for as cache writes, or as input where the provider reports none.
CREATE FUNCTION rebuild_cost_at(p prices, tokens bigint, cache_write bigint, cache_write_1h bigint)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(tokens, 0) * coalesce(
        ((cache_write - coalesce(cache_write_1h, 0)) * coalesce(p.cache_write, p.input)
            + coalesce(cache_write_1h, 0) * coalesce(p.cache_write_1h, p.cache_write, p.input)) / nullif(cache_write, 0),
        p.input) / 1e6
$$;

-- These two have the same columns as far as `rebuild_cause`.
CREATE VIEW team_sums AS
SELECT u.copy, u.period, u.responses, u.partial_responses, u.input_tokens, u.output_tokens, u.cache_read_tokens,
    u.cache_write_tokens, u.cache_write_1h_tokens, u.rebuild_tokens,
    coalesce(cost_at(p, u.input_tokens, u.output_tokens, u.cache_read_tokens, u.cache_write_tokens, u.cache_write_1h_tokens), u.cost_usd) AS cost_usd,
    coalesce(rebuild_cost_at(p, u.rebuild_tokens, u.cache_write_tokens, u.cache_write_1h_tokens), u.rebuild_usd) AS rebuild_usd,
    u.model, CASE WHEN p.model IS NULL THEN u.basis ELSE 'rates' END AS basis, u.rebuild_cause
FROM usage_sums u LEFT JOIN prices p ON p.model = u.model;

CREATE VIEW team_responses AS
SELECT u.copy, period_of(u.at) AS period, 1::bigint AS responses, u.partial::int::bigint AS partial_responses,
    u.input_tokens, u.output_tokens, u.cache_read_tokens, u.cache_write_tokens, u.cache_write_1h_tokens, u.rebuild_tokens,
    coalesce(cost_at(p, u.input_tokens, u.output_tokens, u.cache_read_tokens, u.cache_write_tokens, u.cache_write_1h_tokens), u.cost_usd) AS cost_usd,
    coalesce(rebuild_cost_at(p, u.rebuild_tokens, u.cache_write_tokens, u.cache_write_1h_tokens), u.rebuild_usd) AS rebuild_usd,
    u.model, CASE WHEN p.model IS NULL THEN u.basis ELSE 'rates' END AS basis, u.rebuild_cause,
    u.at, hidden_key(u.key) AS key, u.byte_offset, u.context_tokens, u.rebuild_pause, u.partial, u.tier,
    coalesce(cost_at(p, u.input_tokens, 0, u.cache_read_tokens, u.cache_write_tokens, u.cache_write_1h_tokens), u.context_usd) AS context_usd
FROM counted_responses u LEFT JOIN prices p ON p.model = u.model;

-- Public views -----------------------------------------------------------------------------------

CREATE OR REPLACE VIEW machines AS
SELECT id, host, pushed_at, role, (SELECT person FROM people p WHERE p.role = a.role) FROM archives a;

CREATE OR REPLACE VIEW session_copies AS
SELECT c.session_id AS id, s.native_id, s.agent, s.parent_id, s.project, s.cwd, s.git_branch, s.title,
    s.started_at, s.updated_at, s.path, s.on_disk, a.id AS machine, a.host, a.person
FROM copies c JOIN session_rows s ON s.copy = c.number JOIN named_archives a ON a.number = c.archive;

CREATE OR REPLACE VIEW sessions AS
SELECT c.session_id AS id, s.native_id, s.agent, s.parent_id, s.project, s.cwd, s.git_branch, latest.title,
    s.started_at, latest.updated_at, s.path, s.on_disk, a.id AS machine, a.host, a.person
FROM copies c JOIN session_rows s ON s.copy = c.number JOIN named_archives a ON a.number = c.archive,
LATERAL (
    SELECT o.title, o.updated_at FROM copies oc JOIN session_rows o ON o.copy = oc.number JOIN archives oa ON oa.number = oc.archive
    WHERE oc.session_id = c.session_id AND oa.role IS NOT DISTINCT FROM a.role
    ORDER BY o.updated_at DESC NULLS LAST, oc.number LIMIT 1
) latest
WHERE NOT EXISTS (
    SELECT FROM copies oc JOIN session_rows o ON o.copy = oc.number
    WHERE oc.session_id = c.session_id AND oc.number < c.number
);

CREATE OR REPLACE VIEW messages AS
SELECT session_id, position, turn, role, at, model, text, machine, host, person FROM counted_steps WHERE role IS NOT NULL;

CREATE OR REPLACE VIEW tool_calls AS
SELECT session_id, position, turn, at, call_id, name, kind, CASE WHEN kind IS NOT NULL THEN coalesce(input, text::jsonb) END AS input,
    status, result, result_bytes, target, exit_code, machine, host, person
FROM counted_steps WHERE kind IS NOT NULL;

DROP VIEW chosen_steps;

CREATE OR REPLACE VIEW usage AS
SELECT c.session_id, r.at, r.model, r.input_tokens, r.output_tokens, r.cache_read_tokens, r.cache_write_tokens,
    r.cache_write_1h_tokens, r.partial, a.id AS machine, a.host, a.person, s.agent, s.project, r.tier, r.cost_usd
FROM team_responses r JOIN copies c ON c.number = r.copy JOIN named_archives a ON a.number = c.archive
LEFT JOIN session_rows s ON s.copy = r.copy;

CREATE VIEW usage_totals AS
SELECT c.session_id, nullif(u.period, '-infinity') AS at, u.model, u.responses, u.input_tokens, u.output_tokens,
    u.cache_read_tokens, u.cache_write_tokens, u.cache_write_1h_tokens, a.id AS machine, a.host, a.person, s.agent, s.project, u.cost_usd
FROM team_sums u JOIN copies c ON c.number = u.copy JOIN named_archives a ON a.number = c.archive
LEFT JOIN session_rows s ON s.copy = u.copy;

CREATE OR REPLACE VIEW refused_rows AS
SELECT c.session_id, f.kind, f.reason, a.id AS machine, a.host, a.person
FROM refusals f JOIN copies c ON c.number = f.copy JOIN named_archives a ON a.number = c.archive;

-- Views for `--team` -----------------------------------------------------------------------------

CREATE VIEW team_steps AS
SELECT copy, position, turn, at, result_at, byte_offset, response, withdrawn, inherited, is_compaction, role, model, kind,
    status, exit_code, call_id, name, target, result, result_bytes, coalesce(text, input::text) AS text, is_new_file,
    lines_added, lines_removed, words
FROM step_rows;

CREATE VIEW team_ids AS
SELECT number AS copy, session_id AS id, left(session_id, 200) COLLATE "C" AS id_start,
    (SELECT role FROM archives WHERE number = archive)
FROM copies;

-- Every copy of a session. Its text is only for a role that may read steps.
CREATE VIEW team_copies AS
SELECT s.copy, c.session_id AS id, s.native_id, left(s.native_id, 200) COLLATE "C" AS native_start, s.agent, s.parent_id,
    s.forked_from, s.project,
    CASE WHEN (SELECT has_table_privilege('team_steps'::regclass, 'SELECT')) THEN s.folder_name END AS folder_name,
    s.started_at, s.updated_at, s.active_at, s.written_at,
    coalesce(s.active_at, s.written_at, s.updated_at, '-infinity') AS last_active, s.on_disk, s.prompts, s.calls,
    s.last_position, s.endings, s.has_text, s.machine_name, s.archive,
    CASE WHEN (SELECT has_table_privilege('team_steps'::regclass, 'SELECT')) THEN s.title END AS title,
    CASE WHEN (SELECT has_table_privilege('team_steps'::regclass, 'SELECT')) THEN s.cwd END AS cwd,
    CASE WHEN (SELECT has_table_privilege('team_steps'::regclass, 'SELECT')) THEN s.repository END AS repository,
    CASE WHEN (SELECT has_table_privilege('team_steps'::regclass, 'SELECT')) THEN s.git_branch END AS git_branch,
    CASE WHEN (SELECT has_table_privilege('team_steps'::regclass, 'SELECT')) THEN s.path END AS path,
    left(c.session_id, 200) COLLATE "C" AS id_start, (SELECT role FROM archives WHERE number = s.archive),
    -- The subquery keeps the planner from guessing that hardly any copy is shown.
    shown.copy AS shown, (SELECT shown.copy = s.copy) AS is_shown
FROM session_rows s JOIN copies c ON c.number = s.copy,
-- One copy of each session is shown: the latest of the person who pushed it first.
LATERAL (SELECT CASE
    WHEN NOT EXISTS (SELECT FROM copies o WHERE o.session_id = c.session_id AND o.number <> s.copy) THEN s.copy
    ELSE (
        SELECT b.number FROM copies b JOIN session_rows bs ON bs.copy = b.number JOIN archives ba ON ba.number = b.archive
        WHERE b.session_id = c.session_id
        ORDER BY min(b.number) OVER (PARTITION BY ba.role), bs.updated_at DESC NULLS LAST, bs.has_text DESC, b.number LIMIT 1)
END AS copy) shown;

CREATE VIEW team_archives AS SELECT number AS archive, host, role, person FROM named_archives;

-- Row-level security -----------------------------------------------------------------------------
-- It binds every role but the owner, through whom the views read.

ALTER TABLE archives ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON archives
    USING (role = current_user OR role IS NULL OR key_hash = sha256(current_setting('wakelog.key', true)::bytea))
    WITH CHECK (role = current_user);

ALTER TABLE cursors ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON cursors USING (archive IN (SELECT number FROM archives WHERE role = current_user));

ALTER TABLE copies ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON copies USING (archive IN (SELECT number FROM archives WHERE role = current_user));

DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['session_rows', 'step_rows', 'response_rows'] LOOP
        EXECUTE format('ALTER TABLE %1$I ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON %1$I USING (archive IN (SELECT number FROM archives WHERE role = current_user))
            WITH CHECK (archive = (SELECT c.archive FROM copies c WHERE c.number = copy))', name);
    END LOOP;
END $$;

ALTER TABLE refusals ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON refusals USING (copy = (SELECT number FROM copies WHERE number = copy));

-- A copy's number says who pushed first, so a role can neither choose one nor give an old one another session.
CREATE FUNCTION number_copy() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        NEW.number := nextval(pg_get_serial_sequence(TG_RELID::regclass::text, 'number'));
    ELSIF (NEW.number, NEW.archive, NEW.session, NEW.session_id) <> (OLD.number, OLD.archive, OLD.session, OLD.session_id) THEN
        RAISE insufficient_privilege USING MESSAGE = 'a copy keeps its number, archive and session';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER numbered BEFORE INSERT OR UPDATE ON copies FOR EACH ROW EXECUTE FUNCTION number_copy();

-- A push of counts removes the text of sessions that its archive no longer has too. Its role may not read or update them.
CREATE FUNCTION remove_text() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE session_rows
    SET has_text = false, title = NULL, cwd = NULL, git_branch = NULL, path = NULL, folder_name = NULL, repository = NULL
    WHERE has_text AND copy = ANY (ARRAY (SELECT number FROM copies WHERE archive = NEW.archive));
    RETURN NULL;
END $$;
CREATE TRIGGER without_text AFTER INSERT ON cursors FOR EACH ROW WHEN (NOT NEW.has_text) EXECUTE FUNCTION remove_text();

REVOKE EXECUTE ON FUNCTION remove_text, note_responses, note_role, update_sums, number_copy FROM PUBLIC;
