//! The settings file, and the flags and variables that set paths.

use std::fs;

use crate::support::{Claude, Home, Run, Views, write};

#[test]
fn every_setting_in_the_example_is_valid() {
    let home = Home::new();
    let example = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/config/config.toml")).unwrap();
    let switched_on: Vec<_> = example
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
        .collect();
    assert!(switched_on.contains(&"debounce = 200"));
    for text in [example.clone(), switched_on.join("\n")] {
        home.settings(&text);
        home.output(&["sync"]);
    }
}

#[test]
fn a_mistake_names_the_file_the_line_and_what_is_allowed() {
    let home = Home::new();
    for (text, line, hint) in [
        ("[watch]\ndebounse = 5", 2, "`debounce`"),
        ("\n\nwach = 1", 3, "`watch`"),
        ("[watch]\n\ndebounce = -1", 3, "milliseconds from 0"),
        ("[watch]\ninterval = 'soon'", 2, "seconds from"),
        ("[watch]\nexclude = ['ok', '[oops']", 2, "[oops"),
        ("[roots]\nclaud = ['/x']", 2, "claude, codex"),
        ("[projects]\nshop = '~/code/shop'", 2, "without a slash"),
        ("[projects]\n'[oops' = 'shop'", 2, "[oops"),
        ("[watch]\npoll = yes", 2, "expected"),
    ] {
        home.settings(text);
        let error = home.run(&["sync"]).fails(2);
        assert!(error.contains(&format!("config.toml: line {line}: ")) && error.contains(hint), "{error}");
    }
    assert!(home.run(&["sync", "--config", "absent.toml"]).fails(2).contains("absent.toml"));
    assert!(home.run(&["sync", "--config", "/dev/zero"]).fails(2).contains("limit"));
}

#[test]
fn equivalent_toml_with_a_bom_crlf_or_escapes_is_accepted() {
    let home = Home::new();
    write(&home.join("café/-p/s1.jsonl"), Claude::new("s1").turn("found"));
    for text in [
        "[roots]\nclaude = ['~/café']\n",
        "\u{feff}\r\n[roots]\r\n\r\nclaude = \"~/caf\\u00e9/\"",
        "roots.claude = '../../café'",
    ] {
        home.settings(text);
        assert_eq!(home.sync()["files"], 1, "{text:?}");
    }
}

#[test]
fn a_flag_overrides_a_variable_which_overrides_the_default() {
    let home = Home::new();
    Claude::new("usual").say(&home, "usual");
    write(&home.join("by-variable/projects/-p/v.jsonl"), Claude::new("v").turn("by variable"));
    write(&home.join("by-flag/projects/-p/f.jsonl"), Claude::new("f").turn("by flag"));
    write(&home.join("by-flag/history.jsonl"), Claude::new("h").turn("not a transcript"));
    let sync = |variables: &[(&str, &str)], flags: &[&str]| {
        let variables = variables.iter().map(|(name, path)| (name, home.join(path)));
        Run::of(home.command(&[&["sync"], flags].concat()).envs(variables), "").ok()
    };
    let titles = |database: &str| home.output(&["sql", "SELECT title FROM sessions ORDER BY 1", "--db", database]);

    sync(&[("XDG_DATA_HOME", "xdg")], &[]);
    assert_eq!(titles("xdg/wakelog/sessions.db"), "title\nusual\n");
    let variables = [("XDG_DATA_HOME", "xdg"), ("WAKELOG_DB", "variable.db"), ("CLAUDE_CONFIG_DIR", "by-variable")];
    sync(&variables, &[]);
    assert_eq!(titles("variable.db"), "title\nby variable\nusual\n");
    sync(&variables, &["--db", "flag.db", "--root", "claude=by-flag"]);
    assert_eq!(titles("flag.db"), "title\nby flag\n");
}

#[test]
fn excluded_paths_are_not_read() {
    let home = Home::new();
    home.settings("[watch]\nexclude = '*-scratch'");
    for folder in ["-work", "-work-scratch", "node_modules"] {
        write(&home.join(format!(".claude/projects/{folder}/{folder}.jsonl")), Claude::new(folder).turn(folder));
    }
    home.sync();
    assert_eq!(home.prompts(), ["-work"]);
    assert!(home.run(&["watch", "--no-daemon", "--exclude", "{a"]).fails(2).contains("{a"));
}

#[test]
fn a_root_that_contains_a_project_named_projects_is_read_whole() {
    let home = Home::new();
    for project in ["projects", "-shop"] {
        write(&home.join(format!("copy/projects/{project}/{project}.jsonl")), Claude::new(project).turn("one"));
    }
    assert_eq!(home.json(&["sync", "--root", "claude=copy/projects"])["files"], 2);
}
