-- Run this as a role that owns the schema and may create roles, after the owner's first push. It can be run again.
{create_roles}
GRANT USAGE ON SCHEMA {schema} TO {push}, {totals}, {read};
GRANT SELECT ON {schema}.wakelog_format TO {push}, {totals}, {read};

-- A member writes only their own rows, and reads nobody's text.
GRANT SELECT, INSERT, UPDATE ON {schema}.archives TO {push};
GRANT SELECT, INSERT, UPDATE, DELETE ON {schema}.cursors, {schema}.copies TO {push};
GRANT SELECT (copy, key), INSERT, DELETE
    ON {schema}.session_rows, {schema}.step_rows, {schema}.response_rows TO {push};
GRANT SELECT (copy, kind, key), INSERT, DELETE ON {schema}.refusals TO {push};

-- A member reads everyone's counts and costs, and no text.
GRANT SELECT ON {schema}.usage, {schema}.usage_totals, {schema}.people, {schema}.machines, {schema}.prices,
    {schema}.team_archives, {schema}.team_copies, {schema}.team_ids, {schema}.team_responses, {schema}.team_sums
    TO {totals}, {read};

-- A member reads everything.
GRANT SELECT ON {schema}.sessions, {schema}.messages, {schema}.tool_calls, {schema}.session_copies,
    {schema}.refused_rows, {schema}.team_steps TO {read};

-- Then give each person a role of their own:
--   CREATE ROLE ann LOGIN PASSWORD 'choose one' IN ROLE {push}, {totals};
