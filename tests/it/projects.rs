//! Which project a session belongs to, and what names and exclusions match it.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{Claude, Codex, Home, Views, write};

fn say_in(home: &Home, id: &str, cwd: impl AsRef<Path>) {
    Claude { cwd: cwd.as_ref().display().to_string(), ..Claude::new(id) }.say(home, id);
}

/// Each session's title and project.
fn projects(home: &Home) -> Vec<String> {
    home.rows("SELECT title, project FROM sessions ORDER BY 1")
}

fn titles(home: &Home, project: &str) -> Vec<String> {
    let sessions = home.json_lines(&["sessions", "--project", project]);
    let mut titles: Vec<_> = sessions.iter().map(|session| session["title"].as_str().unwrap().to_owned()).collect();
    titles.sort();
    titles
}

/// A repository `code/shop` with sessions in it, in a subfolder, and in the worktree `trees/fix`.
fn shop() -> Home {
    let home = Home::new();
    write(&home.join("code/shop/.git/HEAD"), "ref: refs/heads/main\n");
    write(&home.join("code/shop/packages/api/main.rs"), "");
    write(&home.join("trees/fix/.git"), format!("gitdir: {}\n", home.join("code/shop/.git/worktrees/fix").display()));
    for (id, cwd) in [("main", "code/shop"), ("sub", "code/shop/packages/api"), ("tree", "trees/fix")] {
        say_in(&home, id, home.join(cwd));
    }
    home
}

#[test]
fn subfolders_and_worktrees_keep_their_repository_after_it_is_gone() {
    let home = shop();
    home.sync();
    assert_eq!(projects(&home), ["main|shop", "sub|shop", "tree|shop"]);

    ["code", "trees"].iter().for_each(|folder| fs::remove_dir_all(home.join(folder)).unwrap());
    let events = home.output(&["feed"]);
    home.output(&["sync", "--full"]);
    assert_eq!(home.output(&["feed"]), events);
    say_in(&home, "late-tree", home.join("trees/fix"));
    say_in(&home, "late-sub", home.join("code/shop/docs"));
    home.sync();
    assert_eq!(projects(&home), ["late-sub|shop", "late-tree|shop", "main|shop", "sub|shop", "tree|shop"]);
}

#[test]
fn each_kind_of_checkout_is_named_after_its_own_repository() {
    let home = Home::new();
    write(&home.join(".git/HEAD"), "");
    write(&home.join("shop/.git/HEAD"), "");
    fs::create_dir_all(home.join("shop/sandboxed/.git")).unwrap();
    fs::create_dir_all(home.join("pipe")).unwrap();
    nix::unistd::mkfifo(&home.join("pipe/.git"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut expected = Vec::new();
    for (cwd, git_file, project) in [
        ("relative", Some("gitdir: ../shop/.git/worktrees/relative"), "shop"),
        ("bare", Some("gitdir: /srv/kiln.git/worktrees/bare\r\n"), "kiln"),
        ("loom/main", Some("gitdir: ../.bare/worktrees/main"), "loom"),
        ("shop/module", Some("gitdir: ../.git/modules/module"), "module"),
        ("shop/damaged", Some("\0"), "shop"),
        ("shop/sandboxed", None, "shop"),
        ("pipe", None, "pipe"),
        ("notes", None, "notes"),
    ] {
        git_file.iter().for_each(|text| write(&home.join(cwd).join(".git"), text));
        let id = cwd.replace('/', "-");
        say_in(&home, &id, home.join(cwd));
        expected.push(format!("{id}|{project}"));
    }
    home.sync();
    expected.sort();
    assert_eq!(projects(&home), expected);
}

#[test]
fn a_recorded_repository_names_other_agents_sessions_too_in_either_order() {
    let recorded = |home: &Home| {
        for (number, cwd) in [(1, "/gone/shop/api"), (2, "/gone/fix")] {
            let mut codex = Codex::new(number);
            let git = format!(r#""cwd":"{cwd}","git":{{"repository_url":"git@example.com:acme/shop.git"}}"#);
            let header = codex.header().replace(r#""cwd":"/work/api""#, &git);
            write(&codex.path(home), header + &codex.turn(&format!("codex{number}")));
        }
        let context = json!({"cwd": r"C:\kiln\src", "gitRoot": r"C:\kiln"});
        let start = json!({"type": "session.start", "id": "1", "data": {"sessionId": "c", "context": context}});
        let prompt = json!({"type": "user.message", "id": "2", "data": {"content": "copilot"}});
        write(&home.join(".copilot/session-state/c/events.jsonl"), format!("{start}\n{prompt}\n"));
    };
    let unrecorded = |home: &Home| {
        for (id, cwd) in [("a", "/gone/shop/web"), ("b", "/gone/fix"), ("c1", r"C:\kiln\docs"), ("d", "/gone/shop-2")] {
            say_in(home, id, cwd);
        }
    };
    for steps in [[recorded as fn(&Home), unrecorded], [unrecorded, recorded]] {
        let home = Home::new();
        for step in steps {
            step(&home);
            home.sync();
        }
        let expected = ["a|shop", "b|shop", "c1|kiln", "codex1|shop", "codex2|shop", "copilot|kiln", "d|shop-2"];
        assert_eq!(projects(&home), expected);
    }
}

#[test]
fn a_subagent_outside_any_repository_follows_its_parent_in_either_order() {
    for parent_first in [true, false] {
        let (home, mut parent) = (Home::new(), Claude::new("p"));
        write(&home.join("kiln/.git/HEAD"), "");
        if parent_first {
            parent.say(&home, "parent");
            home.sync();
        }
        for (id, cwd) in [("away", home.join("kiln")), ("scratch", home.join("gone"))] {
            let task = Claude { cwd: cwd.display().to_string(), ..Claude::new(id) }.prompt(id);
            write(&parent.path(&home).with_extension("").join(format!("subagents/agent-{id}.jsonl")), task);
        }
        home.sync();
        parent.say(&home, "parent");
        home.sync();
        assert_eq!(projects(&home), ["away|kiln", "parent|shop", "scratch|shop"]);
        home.settings("[projects]\n'/work' = 'store'");
        home.sync();
        assert_eq!(projects(&home), ["away|kiln", "parent|store", "scratch|store"]);
    }
}

#[test]
fn the_setting_renames_past_sessions_everywhere_until_it_is_removed() {
    let home = shop();
    home.output(&["feed", "--consumer", "log"]);
    fs::remove_dir_all(home.join(".claude")).unwrap();
    home.settings("[projects]\n'~/code/shop' = 'store'\n'~/code/*/packages' = 'parts'");

    assert_eq!(titles(&home, "store"), ["main", "tree"]);
    assert_eq!(projects(&home), ["main|store", "sub|parts", "tree|store"]);
    let events = home.json_lines(&["feed", "--consumer", "log"]);
    assert_eq!(events.iter().map(|event| &event["kind"]).collect::<Vec<_>>(), ["session"; 3]);
    assert_eq!(home.json(&["feed", "--kind", "turn", "--project", "parts"])["project"], "parts");
    assert_eq!(titles(&home, "shop"), ["main", "sub", "tree"], "a repository's name still matches");
    assert_eq!(titles(&home, "api"), ["sub"], "a folder's name still matches");
    assert_eq!(titles(&home, "./code"), ["main", "sub", "tree"]);
    assert_eq!(titles(&home, "hop"), [""; 0]);

    home.settings("");
    home.sync();
    assert_eq!(projects(&home), ["main|shop", "sub|shop", "tree|shop"]);
}

#[test]
fn a_daemon_uses_the_names_of_a_later_sync() {
    let home = shop();
    let _daemon = home.watch(&[]);
    let names = "SELECT project, count(*) FROM sessions GROUP BY 1";
    home.wait_for_rows(names, &["shop|3"]);
    home.settings("[projects]\nshop = 'store'");
    home.output(&["sync", "--full"]);
    say_in(&home, "late", home.join("trees/fix"));
    home.wait_for_rows(names, &["store|4"]);
}

#[test]
fn sessions_of_format_1_gain_their_repository_without_a_transcript() {
    let home = shop();
    fs::remove_dir_all(home.join(".claude")).unwrap();
    write(&home.database(), fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.db")).unwrap());
    let cwd = home.join("trees/fix");
    home.tamper(&format!("UPDATE threads SET project = 'fix', cwd = '{}' WHERE name = 'parent'", cwd.display()));
    // The transcript has another directory, so it must not be parsed again.
    home.tamper("UPDATE originals SET broken = 1");
    home.sync();
    assert_eq!(home.value("SELECT project FROM sessions WHERE id = 'parent'"), "shop");
    assert_eq!(home.json(&["sessions", "--project", "fix"])["id"], "parent");
}

#[test]
fn a_backup_carries_repositories_that_are_gone_to_another_archive() {
    let home = shop();
    home.sync();
    ["code", "trees"].iter().for_each(|folder| fs::remove_dir_all(home.join(folder)).unwrap());
    let backup = home.join("backup.db").display().to_string();
    home.output(&["backup", &backup]);
    for (settings, expected) in [("", &["main|shop", "sub|shop", "tree|shop"][..]), ("exclude_projects = 'shop'", &[])]
    {
        let other = Home::new();
        other.settings(settings);
        other.output(&["import", &backup]);
        assert_eq!(projects(&other), expected);
    }
}

#[test]
fn an_exclusion_matches_the_repository_the_folder_and_the_given_name() {
    for (pattern, stored) in
        [("SHOP", &[][..]), ("~/code", &[]), ("Store", &[]), ("api", &["main", "tree"]), ("fix", &["main", "sub"])]
    {
        let home = shop();
        home.settings(&format!("exclude_projects = ['{pattern}']\n[projects]\nshop = 'store'"));
        home.sync();
        assert_eq!(home.prompts(), stored, "{pattern}");
    }
}

#[test]
fn a_pattern_that_leads_through_a_link_matches_the_real_folder() {
    let home = Home::new();
    for (id, cwd) in [("private", "data [1]/clients/acme"), ("named", "data [1]/kiln")] {
        fs::create_dir_all(home.join(cwd)).unwrap();
        say_in(&home, id, home.join(cwd));
    }
    std::os::unix::fs::symlink("data [1]", home.join("work")).unwrap();
    home.settings("exclude_projects = ['~/work/*/acme']\n[projects]\n'~/work/kiln' = 'pottery'");
    home.sync();
    assert_eq!(projects(&home), ["named|pottery"]);
}

#[test]
fn a_hidden_bare_repository_is_named_after_the_folder_around_it() {
    let home = Home::new();
    for name in ["kiln", "loom"] {
        write(&home.join(name).join("main/.git"), "gitdir: ../.repo/worktrees/main\n");
        say_in(&home, name, home.join(name).join("main"));
    }
    home.sync();
    assert_eq!(projects(&home), ["kiln|kiln", "loom|loom"]);
}

#[test]
fn an_excluded_worktree_stays_out_after_it_is_removed() {
    let home = shop();
    home.settings("exclude_projects = ['shop']");
    home.sync();
    fs::remove_dir_all(home.join("trees")).unwrap();
    home.settings("exclude_projects = ['shop', 'diary']");
    home.output(&["sync", "--full"]);
    assert_eq!(projects(&home), [""; 0]);

    home.settings("");
    home.sync();
    assert_eq!(projects(&home), ["main|shop", "sub|shop", "tree|shop"]);
}

#[test]
fn status_counts_stored_sessions_that_are_excluded_and_forget_removes_them() {
    let home = Home::new();
    say_in(&home, "windows", r"C:\Clients\Acme\api");
    say_in(&home, "upper", "/work/Secret-Plan");
    say_in(&home, "open", "/work/shop");
    assert_eq!(titles(&home, r"C:\Clients"), ["windows"]);
    home.output(&["forget", "--excluded", "--yes"]);
    assert!(!home.output(&["status"]).contains("Excluded"));

    home.settings(r"exclude_projects = ['secret-*', 'c:\clients']");
    say_in(&home, "new", r"c:\CLIENTS\other");
    assert_eq!(home.json(&["status"])["excluded_sessions"], 2);
    assert!(home.output(&["status"]).contains("`wakelog forget --excluded`"));
    home.run(&["forget", "--excluded", "--agent", "codex", "--yes"]).fails(2);
    home.output(&["forget", "--excluded", "--yes"]);
    assert_eq!(home.prompts(), ["open"]);
    assert_eq!(home.json(&["status"])["excluded_sessions"], 0);
}
