//! `wakelog search`

mod sessions;

use serde_json::json;

use crate::support::{Claude, Codex, Home, Views, append, write};

fn home_with(prompts: &[&str]) -> Home {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let lines: String = prompts.iter().map(|prompt| claude.prompt(prompt)).collect();
    write(&claude.path(&home), lines);
    home
}

fn snippets(home: &Home, args: &[&str]) -> Vec<String> {
    let hits = home.json_lines(&[&["search"], args].concat());
    hits.iter().map(|hit| hit["snippet"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_query_is_literal_text_and_finds_only_matching_rows() {
    let cases = [
        ("parse_line", "call parse_line twice"),
        ("src/a.rs", "open ./src/a.rs now"),
        ("C#", "port it to c#."),
        ("C++", "or to C++17"),
        ("foo-bar", "the foo-bar flag"),
        ("AND", "this and that"),
        ("NEAR(x", "NEAR(x y)"),
        ("\"", "a 5\" disk"),
        ("=>", "x => y"),
        ("🦀", "ship 🦀"),
        ("tested", "🧪tested"),
        ("it's", "it’s late"),
        ("\"pool size\"", "the Pool, size 4"),
        ("cafe", "un CAFÉ noir"),
        ("résumé", "my resume"),
        ("数据", "请把数据库备份"),
        ("redis", "使用Redis缓存"),
        ("검색", "전체검색을"),
        ("why slow?", "slow, but why"),
        ("--force", "push --force"),
    ];
    let decoys = ["plain c, abc# or parse line", "src a rs; foo bar; it s; force", "size of a pool", "数。据"];
    let home = home_with(&[&cases.map(|(_, prompt)| prompt)[..], &decoys].concat());
    for (query, prompt) in cases {
        assert_eq!(snippets(&home, &["--", query]), [prompt], "{query}");
    }
}

#[test]
fn a_hit_has_a_position_that_show_accepts() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let script = format!("{}\nmigrate\tledger\n{}", "echo before ".repeat(90), "echo after ".repeat(90));
    append(&claude.path(&home), claude.turn("first") + &claude.shell(&script, "ok", true));

    let hit = home.json(&["search", "ledger", "migrate"]);
    assert_eq!([&hit["session_id"], &hit["in"], &hit["name"]], ["s1", "input", "Bash"]);
    let snippet = hit["snippet"].as_str().unwrap();
    assert!(snippet.starts_with('…') && snippet.contains("migrate ledger") && snippet.len() < 300);
    let step = home.json(&["show", "s1", "--around", &hit["position"].to_string(), "-C", "0"]);
    assert_eq!(step["input"], json!({"command": script}));

    let coloured = home.command(&["search", "ledger"]).env("CLICOLOR_FORCE", "1").output().unwrap();
    assert!(String::from_utf8(coloured.stdout).unwrap().contains("\x1b[31mledger\x1b[0m"));
}

#[test]
fn the_best_match_comes_first_and_a_higher_limit_only_appends_hits() {
    let mut prompts = vec!["retry the whole budget"; 300];
    prompts.insert(150, "the whole retry budget");
    let home = home_with(&prompts);
    let first = home.run(&["search", "retry", "budget", "--json"]);
    assert!(first.stderr.contains("There are more"));
    let all = home.output(&["search", "retry", "budget", "--json", "--limit", "999"]);
    assert_eq!((first.stdout.lines().count(), all.lines().count()), (20, 301));
    assert!(all.starts_with(&first.stdout) && all.lines().next().unwrap().contains("whole retry"));
}

#[test]
fn a_fork_adds_no_hits_and_filters_narrow_them() {
    let (home, mut parent) = (Home::new(), Claude::new("parent"));
    let history = parent.turn("tune the cache");
    write(&parent.path(&home), &history);
    let mut fork = parent.fork("fork");
    fork.now = "2026-04-01T00:00:00Z".parse().unwrap();
    write(&fork.path(&home), history + &fork.reply("the cache is warm"));

    assert_eq!(snippets(&home, &["cache"]).len(), 2);
    assert_eq!(snippets(&home, &["cache", "--since", "2026-04-01"]), ["the cache is warm"]);
    assert_eq!(snippets(&home, &["cache", "--in", "prompt", "--session", "fork"]), ["tune the cache"]);
    home.run(&["search", "cache", "--agent", "codex"]).fails(4);
}

#[test]
fn an_empty_result_suggests_grep() {
    let home = Home::new();
    Claude::new("s1").say(&home, "hello");
    assert!(home.run(&["search", "built"]).fails(4).contains("wakelog grep -iF built"));
    assert!(home.run(&["search", "built", "--in", "result"]).fails(2).contains("grep"));
    assert!(home.run(&["search", " "]).fails(2).contains("nothing to search for"));
}

#[test]
fn an_empty_result_offers_the_closest_sessions_on_standard_error() {
    let home = home_with(&["the theme crashed"]);
    let run = home.run(&["search", "theme", "crashes"]);
    assert!(run.stdout.is_empty() && run.fails(4).contains("s1  the theme crashed"));
}

#[test]
fn a_forks_history_is_found_once_if_it_is_the_only_copy() {
    let (home, mut source) = (Home::new(), Codex::new(1));
    for mut fork in [Codex::new(2), Codex::new(3)] {
        let header = fork.header().replacen("\"cwd\"", &format!("\"forked_from_id\":\"{}\",\"cwd\"", source.id), 1);
        let history = fork.turn("needle => one") + &fork.turn("needle two");
        write(&fork.path(&home), (header + &history).replace("09:00:", "09:00:00.0").replace(".000Z", "Z"));
    }
    assert_eq!(snippets(&home, &["needle"]).len(), 2);
    assert_eq!(home.value("SELECT count(*) FROM messages WHERE text LIKE 'needle%'"), "0");

    // The source is stored as it was before its second turn.
    write(&source.path(&home), source.header() + &source.turn("needle => one"));
    for query in ["one", "=>"] {
        assert_eq!(home.json(&["search", query])["session_id"], source.id);
    }
    assert_eq!(snippets(&home, &["needle", "two"]), ["needle two"]);
}

#[test]
fn among_thousands_of_matches_the_adjacent_and_the_recent_come_first_and_none_is_lost() {
    let (home, mut old, mut recent) = (Home::new(), Claude::new("old"), Claude::new("recent"));
    write(&old.path(&home), old.prompt("retry budget") + &old.remark("budget, retry"));
    recent.now = "2026-04-01T00:00:00Z".parse().unwrap();
    write(&recent.path(&home), (0..2100).map(|_| recent.remark("retry the whole budget")).collect::<String>());

    let all = snippets(&home, &["retry", "budget", "--limit", "9999"]);
    assert_eq!((all.len(), &*all[0], &*all[1]), (2102, "retry budget", "retry the whole budget"));
    assert_eq!(snippets(&home, &["retry", "--in", "prompt"]), ["retry budget"]);
    assert_eq!(snippets(&home, &["retry", "--until", "2026-03-31"]).len(), 2);
}

#[test]
fn punctuation_is_found_latest_first_across_sessions_and_inside_inputs() {
    let (home, mut long, mut short) = (Home::new(), Claude::new("long"), Claude::new("short"));
    short.now = "2026-03-03T00:00:00Z".parse().unwrap();
    let first = long.prompt(r#"first \""#);
    long.now = "2026-03-04T00:00:00Z".parse().unwrap();
    write(&long.path(&home), first + &long.shell(r#"third \""#, "", true));
    write(&short.path(&home), short.prompt(r#"second \""#));
    assert_eq!(snippets(&home, &[r#"\""#]), [r#"third \""#, r#"second \""#, r#"first \""#]);
}
