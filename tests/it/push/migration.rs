//! A server that the first release filled.

use super::server::{Server, server};
use super::{counts, home_with};
use crate::support::{Home, Views};

const FORMAT_1: &str = include_str!("../../../src/postgres/migrations/0001.sql");

/// As that release's manual has them.
const ROLES: &str = "
    CREATE ROLE ann LOGIN; CREATE ROLE reader LOGIN; GRANT USAGE ON SCHEMA wakelog TO ann, reader;
    GRANT SELECT ON wakelog_format TO ann; GRANT SELECT, INSERT, UPDATE ON archives TO ann;
    GRANT SELECT, INSERT, UPDATE, DELETE ON cursors, copies TO ann;
    GRANT SELECT (copy, key), INSERT, DELETE ON session_rows, step_rows, response_rows TO ann;
    GRANT SELECT (copy, kind, key), INSERT, DELETE ON refusals TO ann;
    GRANT SELECT ON sessions, messages, tool_calls, usage, machines, session_copies, refused_rows TO reader";

const FIRST: &str = "Naïve a/b.RS, “x_y” 1e5z 日本がぎ 한글 мир 😀";

const VIEWS: [&str; 7] = ["sessions", "messages", "tool_calls", "usage", "machines", "session_copies", "refused_rows"];

fn columns(server: &Server, table: &str) -> String {
    server.value(&format!("SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0"))
}

/// Pushes to another schema with nothing masked, and copies what format 1 has of that.
fn push_in_format_1(server: &Server, home: &Home) {
    home.settings("[push]\nschema = 'new'\nmask_secrets = false");
    server.push(home);
    home.settings("");
    server.run(&format!(
        "UPDATE new.step_rows SET input = text::jsonb, text = NULL WHERE kind IS NOT NULL;
         CREATE SCHEMA wakelog; CREATE TABLE wakelog_format AS SELECT 1 AS format; {FORMAT_1}; {ROLES}"
    ));
    for table in ["archives", "cursors", "copies", "session_rows", "step_rows", "response_rows"] {
        server.run(&format!(
            "INSERT INTO {table} OVERRIDING SYSTEM VALUE SELECT {} FROM new.{table}",
            columns(server, table)
        ));
    }
    for table in ["archives", "cursors", "copies"] {
        server.run(&format!("ALTER TABLE {table} ALTER number RESTART 100"));
    }
    server.run("UPDATE cursors SET masked = true, surveyed_for = 1");
}

#[test]
fn the_released_schema_migrates_in_place_and_keeps_its_views_roles_and_rows() {
    let (server, (home, mut session)) = (server!(), home_with("a", FIRST));
    session.say(&home, &format!("older rules missed ghp_{}", "a1B2c3D4e5F6".repeat(3)));
    push_in_format_1(&server, &home);
    server.run(
        "CREATE VIEW public.own AS SELECT input, cost FROM tool_calls, (SELECT sum(input_tokens) FROM usage) u (cost)",
    );
    let queries =
        VIEWS.map(|view| format!("SELECT v::text FROM (SELECT {} FROM {view}) v ORDER BY 1", columns(&server, view)));
    let read = || queries.each_ref().map(|sql| server.rows_as("reader", sql).unwrap());
    let before = read();
    assert!(home.run(&["push", &server.url_of("ann", "postgres")]).fails(1).contains("owner push once"));

    server.push(&Home::new());
    server.run("DELETE FROM archives WHERE role = 'owner'");
    assert_eq!(read(), before);
    assert_eq!(server.value("SELECT sum(responses) FROM usage_totals"), "4");
    let words = |schema| server.rows(&format!("SELECT words FROM {schema}.step_rows ORDER BY position"));
    assert_eq!(words("wakelog"), words("new"));

    // Only the session's own row and the message with the secret are sent again.
    let summary = server.push_as("ann", &home);
    assert_eq!((counts(&summary), summary["repriced_responses"].as_u64()), ([1, 1, 0, 0], Some(4)));
    assert_eq!(server.prompts(), [FIRST, "older rules missed [REDACTED]"]);
    assert_eq!(server.value("SELECT person, count(cost_usd) FROM usage GROUP BY 1"), "ann|4");
    assert_eq!(counts(&server.push_as("ann", &home)), [0; 4]);
}

#[test]
fn every_table_of_rows_can_be_partitioned_by_copy() {
    let server = server!();
    server.push(&Home::new());
    for table in ["session_rows", "step_rows", "response_rows", "usage_sums", "refusals"] {
        server.run(&format!("CREATE TABLE split_{table} (LIKE {table} INCLUDING ALL) PARTITION BY HASH (copy)"));
    }
}
