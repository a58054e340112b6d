//! Addresses, passwords and roles.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::home_with;
use super::server::server;
use crate::support::{Claude, Home, Run, Views, wait_until, write};

const MANUAL: &str = include_str!("../../../docs/guide/team.md");

/// The SQL blocks under one heading of the manual.
fn examples(heading: &str) -> impl Iterator<Item = &'static str> {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.split("```sql\n").skip(1).map(|block| block.split_once("```").unwrap().0)
}

#[test]
fn a_missing_or_mistyped_address_is_a_usage_error_and_is_not_echoed() {
    let home = Home::new();
    assert!(home.run(&["push"]).fails(2).contains("WAKELOG_PG_URL"));
    assert!(!home.run(&["push", "postgres://ann@db/logs", "hunter2"]).fails(2).contains("hunter2"));
    for settings in [
        "push = 'postgres://ann:hunter2@db/logs'",
        "[push]\nurl = postgres://ann:hunter2@db/logs",
        "[push]\nurl = 'postgres://ann:hunter2/logs'",
        "[push]\nurl = 'postgres://ann:hunter2@db/logs?sslmode=yes'",
        "[push]\nurl = 'postgres://ann@db/logs&password=hunter2'",
        "[push]\nschema = ''",
    ] {
        home.settings(settings);
        for command in [&["push"][..], &["watch", "--no-daemon"]] {
            let error = home.run(command).fails(2);
            assert!(error.contains("config.toml") && !error.contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn a_password_is_used_wherever_psql_finds_it_and_never_shown() {
    let (mut server, (home, _)) = (server!(), home_with("a", "one"));
    server.run("SET password_encryption = 'scram-sha-256'; CREATE ROLE ann SUPERUSER LOGIN PASSWORD 'hun:ter2'");
    server.authenticate("local all ann scram-sha-256");
    server.stop();
    server.start();
    let url = server.url_of("ann", "postgres");

    home.run(&["push", &url]).fails(1);
    home.output(&["push", &server.url_of("ann:hun%3Ater2", "postgres")]);
    Run::of(home.command(&["push", &url]).env("PGPASSWORD", "hun:ter2"), "").ok();
    let file = home.join(".pgpass");
    write(&file, "# work\r\n\r\n*:*:other:ann:wrong\r\nlocalhost:5432:*:ann:hun\\:ter2\r\n");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(home.run(&["push", &url]).fails(1).contains("chmod 600"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    home.output(&["push", &url]);

    home.settings(&format!("[push]\nurl = '{}'", server.url_of("ann:hunter3", "postgres")));
    let daemon = home.watch(&["-vv"]);
    daemon.wait_for_log("check the user and the password");
    wait_until("status has the error", || home.output(&["status"]).contains("cannot push"));
    let outputs = [home.output(&["status", "--json"]), home.run(&["push"]).fails(1), daemon.log()];
    assert!(!outputs.concat().contains("hunter3"), "{outputs:?}");
}

#[test]
fn the_manuals_role_can_push_and_cannot_read() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    server.run("CREATE ROLE early LOGIN");
    let error = home.run(&["push", &server.url_of("early", "postgres")]).fails(1);
    assert!(error.contains("owner push once"), "{error}");
    server.push(&Home::new());
    (0..2).for_each(|_| server.run(&home.output(&["push", "--setup"])));
    examples("Roles").for_each(|sql| server.run(sql));
    let url = server.url_of("ann", "postgres");

    home.output(&["push", &url]);
    server.run("ALTER TABLE step_rows ADD CHECK (text <> 'rude')");
    session.say(&home, "rude");
    session.say(&home, "two");
    assert_eq!(home.json(&["push", &url])["refused_rows"], 1);
    assert_eq!(server.prompts(), ["one", "two"]);
    let as_role =
        |role: &str, sql: &str| server.connect().batch_execute(&format!("SET ROLE {role}; SELECT {sql}")).is_ok();
    for text in ["text FROM step_rows", "title FROM session_rows", "text FROM messages"] {
        assert!(!as_role("ann", text), "{text}");
    }
    assert!(as_role("wakelog_read", "text FROM messages"));

    home.settings("[push]\nmask_secrets = false");
    home.output(&["push", &url]);
    home.output(&["forget", "a", "--yes"]);
    home.output(&["push", &url]);
    assert_eq!(server.value("SELECT count(*) FROM step_rows"), "0");
}

#[test]
fn the_manuals_queries_give_rows() {
    let (server, home, mut session) = (server!(), Home::new(), Claude::live("a"));
    session.say(&home, "one");
    server.push(&home);
    examples("Dollars").for_each(|sql| server.run(sql));
    let answers: Vec<_> = examples("Queries").map(|sql| server.rows(sql).len()).collect();
    assert_eq!(answers, [1; 2]);
}

#[test]
fn schema_names_are_quoted_and_a_schema_with_other_tables_is_unchanged() {
    let (server, (home, _)) = (server!(), home_with("a", "one"));
    home.settings("[push]\nschema = 'Team \"A\"; --'");
    server.push(&home);
    assert_eq!(server.value(r#"SELECT count(*) FROM "Team ""A""; --".sessions"#), "1");
    server.run(&home.output(&["push", "--setup"]));

    server.run("CREATE TABLE public.sessions (token text)");
    home.settings("[push]\nschema = 'public'");
    assert!(home.run(&["push", &server.url()]).fails(1).contains("an unused schema"));
    assert_eq!(server.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), ["sessions"]);
}

#[test]
fn a_database_that_cannot_hold_unicode_is_refused() {
    let server = server!();
    server.run("CREATE DATABASE old ENCODING 'LATIN1' TEMPLATE template0");
    let error = Home::new().run(&["push", &server.url_of("owner", "old")]).fails(1);
    assert!(error.contains("LATIN1") && error.contains("UTF8"), "{error}");
}
