//! Output in a terminal of a given width.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use nix::pty::{Winsize, openpty};

use crate::support::{Claude, Home};

fn run_in_terminal(home: &Home, columns: u16, args: &[&str]) -> Vec<String> {
    let terminal = openpty(&Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    // The clones are close-on-exec, so processes that other tests start do not inherit them.
    let [master, slave] = [terminal.master, terminal.slave].map(|end| end.try_clone().unwrap());
    let mut child = home.command(args).env("NO_COLOR", "1").stdout(slave).stderr(Stdio::null()).spawn().unwrap();
    let mut printed = Vec::new();
    // On Linux, reading from a closed terminal ends with an error.
    let _ = File::from(master).read_to_end(&mut printed);
    assert!(child.wait().unwrap().success(), "{args:?}");
    String::from_utf8(printed).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn reports_fit_a_narrow_terminal() {
    let home = Home::new();
    Claude::new("s1").say(&home, &"The cart total is a cent short. ".repeat(9));
    for command in [
        &["sessions"][..],
        &["sessions", "carts", "missing"],
        &["status"],
        &["show", "last"],
        &["search", "cart"],
        &["grep", "cart"],
        &["usage", "--by", "session"],
        &["sql", "SELECT * FROM sessions"],
    ] {
        let lines = run_in_terminal(&home, 50, command);
        assert!(lines.len() > 1 && lines.iter().all(|line| line.chars().count() <= 50), "{}", lines.join("\n"));
    }
}

#[test]
fn a_query_with_too_many_columns_gets_a_line_for_each() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    let query = ["sql", "SELECT agent, project, git_branch FROM sessions"];
    assert_eq!(run_in_terminal(&home, 27, &query), ["agent   project  git_branch", "claude  shop     main"]);
    assert_eq!(run_in_terminal(&home, 26, &query), ["agent       claude", "project     shop", "git_branch  main", ""]);
}

#[test]
fn the_session_list_folds_subagents_and_shows_cost() {
    let (home, mut parent) = (Home::new(), Claude::new("parent"));
    parent.say(&home, "plan the move");
    parent.delegate(&home, "count the boxes", 0);
    let lines = run_in_terminal(&home, 80, &["sessions"]);
    assert!(lines.len() == 2 && lines[1].ends_with("<$0.01  (+1) plan the move"), "{}", lines.join("\n"));
}
