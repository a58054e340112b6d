//! People with roles of their own, who need not trust each other.

use std::fs;

use super::server::server;
use super::{counts, home_with};
use crate::support::{Claude, Home, Run, Views, write};

const EVERYTHING: &str = "SELECT s::text FROM sessions s UNION ALL SELECT m::text FROM messages m UNION ALL SELECT c::text FROM tool_calls c
                          UNION ALL SELECT u::text FROM usage u UNION ALL SELECT t::text FROM usage_totals t ORDER BY 1";

#[test]
fn a_row_belongs_to_the_role_that_pushed_it_under_a_name_that_nobody_can_take() {
    let server = server!().with_people();
    let [(ann, _), (bob, _)] = [home_with("a", "one"), home_with("b", "two")];
    let people = |name: &str| {
        bob.settings(&format!("[push]\nname = '{name}'"));
        server.push_as("bob", &bob);
        server.rows("SELECT DISTINCT session_id, person FROM usage JOIN messages USING (session_id, person) ORDER BY 1")
    };
    server.push_as("ann", &ann);
    assert_eq!(people("Bob B"), ["a|ann", "b|Bob B"]);
    assert_eq!(people("Ann"), ["a|ann", "b|Ann (bob)"]);
    bob.settings("[push]\nname = 'Ann (ann)'");
    assert!(bob.run(&["push", &server.url()]).fails(2).contains("parentheses"));
}

#[test]
fn a_pushing_role_changes_only_its_own_rows_and_reads_no_text() {
    let server = server!().with_people();
    let [(ann, _), (bob, _)] = [home_with("a", "one"), home_with("b", "two")];
    server.push_as("bob", &bob);
    server.push_as("ann", &ann);
    let (before, anns) = (server.rows(EVERYTHING), server.value("SELECT number FROM copies WHERE session_id = 'a'"));
    let [her, his] =
        ["ann", "bob"].map(|role| server.value(&format!("SELECT number FROM archives WHERE role = '{role}'")));

    let response = "INSERT INTO response_rows (copy, archive, key, session, partial, cost_usd)";
    for sql in [
        "SELECT text FROM step_rows".to_owned(),
        "SELECT title FROM sessions".to_owned(),
        "UPDATE archives SET role = 'ann'".to_owned(),
        "UPDATE copies SET session_id = 'a'".to_owned(),
        "DELETE FROM usage_sums".to_owned(),
        "INSERT INTO prices VALUES ('m', 0, 0)".to_owned(),
        format!(
            "INSERT INTO copies (archive, session, session_id, sent_by, sent_through) VALUES ({her}, 1, 'x', 1, 1)"
        ),
        format!("INSERT INTO refusals VALUES ({anns}, 'step', 1, 'forged')"),
        format!("{response} VALUES ({anns}, {her}, 1, 1, false, 1)"),
        format!("{response} VALUES ({anns}, {his}, 1, 1, false, 1)"),
        format!("{response} SELECT number, {her}, 1, 1, false, 1 FROM copies"),
        format!("{response} SELECT number, archive, 1, 1, false, 'NaN' FROM copies"),
    ] {
        assert!(server.rows_as("bob", &sql).is_err(), "{sql}");
    }
    assert_eq!(server.rows(EVERYTHING), before);
    assert_eq!(server.rows_as("bob", "SELECT session_id FROM copies").unwrap(), ["b"]);

    for table in ["step_rows", "response_rows", "session_rows", "cursors", "copies"] {
        server.rows_as("bob", &format!("DELETE FROM {table}")).unwrap();
    }
    assert_eq!(server.rows(EVERYTHING), Vec::from_iter(before.into_iter().filter(|row| row.starts_with("(a,"))));
    assert_eq!(counts(&server.push_as("ann", &ann)), [0; 4]);
}

#[test]
fn another_persons_copy_of_a_session_replaces_nothing_and_counts_once() {
    let (server, (ann, session), (bob, _)) = (server!().with_people(), home_with("a", "one"), home_with("b", "two"));
    server.push_as("bob", &bob);
    server.push_as("ann", &ann);
    let before = server.rows(EVERYTHING);
    let altered =
        fs::read_to_string(session.path(&ann)).unwrap().replace("one", "something else").replace("T09:", "T10:");
    write(&session.path(&bob), altered.replace(r#""output_tokens":5"#, r#""output_tokens":500"#));
    server.push_as("bob", &bob);
    assert_eq!(server.rows(EVERYTHING), before);

    ann.output(&["forget", "a", "--yes"]);
    server.push_as("ann", &ann);
    assert_eq!(server.rows("SELECT person, sum(output_tokens) FROM usage_totals GROUP BY 1"), ["bob|1010"]);
}

#[test]
fn anothers_records_in_an_older_session_take_nothing_from_them() {
    let (server, (ann, hers), (bob, his)) = (server!().with_people(), home_with("a", "one"), home_with("b", "two"));
    server.push_as("bob", &bob);
    server.push_as("ann", &ann);
    crate::support::append(&his.path(&bob), his.replay(&hers, &fs::read_to_string(hers.path(&ann)).unwrap()));
    server.push_as("bob", &bob);
    for view in ["usage", "usage_totals"] {
        assert_eq!(server.value(&format!("SELECT sum(output_tokens) FROM {view} WHERE person = 'ann'")), "10");
    }
}

#[test]
fn counts_only_also_removes_the_title_of_a_session_that_the_archive_no_longer_has() {
    let (server, (home, _)) = (server!().with_people(), home_with("a", "one"));
    home.output(&["backup", "earlier.db"]);
    let later = crate::support::Claude::new("b").say(&home, "Private words");
    server.push_as("ann", &home);
    fs::remove_file(later).unwrap();
    ["-wal", "-shm"].iter().for_each(|end| drop(fs::remove_file(format!("{}{end}", home.database().display()))));
    fs::copy(home.join("earlier.db"), home.database()).unwrap();
    home.settings("[push]\ncounts_only = true");
    server.push_as("ann", &home);
    assert_eq!(server.rows("SELECT id, title, cwd FROM sessions ORDER BY id"), ["a|NULL|NULL", "b|NULL|NULL"]);
}

#[test]
fn only_the_machine_itself_moves_its_rows_to_another_role() {
    let (server, (home, _), other) = (server!().with_people(), home_with("a", "one"), Home::new());
    server.push(&home);
    assert_eq!(counts(&server.push_as("ann", &home)), [0; 4]);
    assert_eq!(server.value("SELECT person FROM sessions"), "ann");

    write(&other.database(), fs::read(home.database()).unwrap());
    let error = other.run(&["push", &server.url_of("bob", "postgres")]).fails(1);
    assert_eq!(server.value("SELECT person FROM sessions"), "ann");
    server.run(&error.split_once("schema: ").unwrap().1.replace("YOUR_ROLE", "bob"));
    server.push_as("bob", &other);
    assert_eq!(server.value("SELECT person FROM sessions"), "bob");
}

#[test]
fn a_reader_of_totals_can_select_no_text_from_anywhere() {
    let (server, home, mut session) = (server!().with_people(), Home::new(), Claude::new("a"));
    session.cwd = "/kumquat/shop".to_owned();
    session.say(&home, "kumquat");
    server.push_as("ann", &home);
    let readable_by = |role| {
        let names = server.rows(
            "SELECT relname FROM pg_class WHERE relnamespace = 'wakelog'::regnamespace AND relkind IN ('r', 'v')",
        );
        names
            .iter()
            .flat_map(|name| server.rows_as(role, &format!("TABLE {name}")).unwrap_or_default())
            .collect::<String>()
    };
    assert!(readable_by("reader").contains("kumquat"));
    assert!(!readable_by("accountant").contains("kumquat") && !readable_by("bob").contains("kumquat"));
    let totals = "SELECT person, project, sum(output_tokens), sum(cost_usd) > 0 FROM usage GROUP BY 1, 2";
    assert_eq!(server.rows_as("accountant", totals).unwrap(), ["ann|shop|10|t"]);
}

#[test]
fn a_push_of_counts_sends_no_text_and_removes_what_was_sent() {
    let (server, home, mut session) = (server!().with_people(), Home::new(), Claude::new("a"));
    session.cwd = "/kumquat/shop".to_owned();
    session.say(&home, "kumquat");
    server.push_as("ann", &home);
    let texts = "SELECT (SELECT count(*) FROM step_rows), count(*) FROM session_rows s WHERE s::text LIKE '%kumquat%'";
    assert_eq!(server.value(texts), "3|1");

    home.settings("[push]\ncounts_only = true");
    server.push_as("ann", &home);
    session.say(&home, "kumquat again");
    assert_eq!(counts(&server.push_as("ann", &home)), [1, 0, 0, 2]);
    assert_eq!(server.value(texts), "0|0");
    assert_eq!(server.value("SELECT project, sum(output_tokens) FROM usage GROUP BY 1"), "shop|20");

    home.settings("");
    server.push_as("ann", &home);
    server.assert_mirrors(&home);
}

#[test]
fn scrub_and_forget_reach_the_server_and_its_index() {
    let (server, (home, _)) = (server!().with_people(), home_with("a", "the code is kumquat-quince"));
    let indexed = "SELECT count(*) FROM step_rows WHERE words @@ 'kumquat'";
    server.push_as("ann", &home);
    assert_eq!(server.value(indexed), "1");

    Run::of(&mut home.command(&["scrub", "--yes"]), "kumquat-quince").ok();
    server.push_as("ann", &home);
    assert_eq!(server.value(indexed), "0");
    assert_eq!(server.prompts(), ["the code is **************"]);
    server.assert_mirrors(&home);

    home.output(&["forget", "a", "--yes"]);
    server.push_as("ann", &home);
    assert_eq!(server.value("SELECT (SELECT count(*) FROM step_rows), count(*) FROM usage_sums"), "0|0");
}
