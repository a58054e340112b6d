//! Sessions that copy another's records. Each record counts once, in whatever order the files arrive.

use std::path::PathBuf;

use crate::support::{Claude, Home, Views, append, write};

/// A parent with one turn, and two forks that each add a turn. The parent's id sorts last.
fn family(home: &Home) -> [(PathBuf, String); 3] {
    let mut parent = Claude::new("z-parent");
    let shared = parent.turn("shared");
    let [one, two] = ["a-fork", "b-fork"].map(|id| {
        let mut fork = parent.fork(id);
        (fork.path(home), shared.clone() + &fork.turn(id))
    });
    [(parent.path(home), shared), one, two]
}

const TOTALS: &str = "SELECT session_id, sum(input_tokens) FROM usage GROUP BY 1";

/// Kind and number of the feed's live events.
const EVENTS: &str = "SELECT 'steps', count(event) FROM steps UNION ALL SELECT 'responses', count(event) FROM responses
                      UNION ALL SELECT 'turns', count(event) FROM turns";

#[test]
fn ownership_does_not_depend_on_the_order_of_arrival() {
    let mut seen = Vec::new();
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let home = Home::new();
        let files = family(&home);
        for (path, text) in order.map(|index| &files[index]) {
            write(path, text);
            home.sync();
        }
        assert_eq!(home.rows(TOTALS), ["a-fork|20", "b-fork|20", "z-parent|20"], "{order:?}");
        assert_eq!(home.rows(EVENTS), ["steps|9", "responses|6", "turns|3"], "{order:?}");
        assert_eq!(home.value("SELECT count(*) FROM all_messages WHERE inherited"), "4");
        seen.push(home.contents());
    }
    assert!(seen.iter().all(|contents| *contents == seen[0]));
}

#[test]
fn a_fork_that_arrives_line_by_line_equals_one_that_arrives_whole() {
    let (home, whole) = (Home::new(), Home::new());
    family(&whole).iter().for_each(|(path, text)| write(path, text));
    whole.sync();
    for (path, text) in family(&home) {
        for line in text.split_inclusive('\n') {
            append(&path, line);
            home.sync();
        }
    }
    assert_eq!(home.contents(), whole.contents());
    assert_eq!(home.rows(EVENTS), whole.rows(EVENTS));
}

#[test]
fn copies_that_were_given_new_line_ids_are_still_copies() {
    let home = Home::new();
    let [(parent, shared), (fork, text), _] = family(&home);
    write(&parent, shared);
    write(&fork, text.replace(r#""uuid":"z-parent"#, r#""uuid":"renamed"#));
    home.sync();
    assert_eq!(home.prompts(), ["a-fork", "shared"]);
    assert_eq!(home.value("SELECT count(*) FROM tool_calls"), "2");
}

#[test]
fn equal_text_and_token_counts_alone_do_not_make_a_fork() {
    let home = Home::new();
    for id in ["twin-1", "twin-2"] {
        Claude::new(id).say(&home, "same prompt, same second");
    }
    home.sync();
    assert_eq!(home.rows(TOTALS), ["twin-1|20", "twin-2|20"]);
    assert_eq!(home.prompts().len(), 2);
}

#[test]
fn a_fork_owns_its_copies_once_the_parent_is_forgotten() {
    let home = Home::new();
    let [parent, fork, _] = family(&home);
    [parent, fork].iter().for_each(|(path, text)| write(path, text));

    assert!(home.output(&["forget", "z-parent", "--yes"]).contains("a-fork"), "it names the fork that holds copies");
    assert_eq!(home.rows(TOTALS), ["a-fork|40"]);
    assert_eq!(home.prompts(), ["shared", "a-fork"]);
    assert_eq!(home.rows(EVENTS), ["steps|6", "responses|4", "turns|2"]);
}
