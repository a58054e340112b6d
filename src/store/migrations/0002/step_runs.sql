
-- Steps with consecutive ids mostly belong to one session. A run lasts from `first_step` to the start of the next.
-- The full-text index yields only ids, and this small table gives their sessions without a read of `steps`.
CREATE TABLE step_runs (first_step INTEGER PRIMARY KEY, session INTEGER NOT NULL) STRICT;
INSERT INTO step_runs
SELECT id, session FROM (SELECT id, session, lag(session) OVER (ORDER BY id) AS previous FROM steps)
WHERE session IS NOT previous;
