//! Runs the examples of the manual, and checks its links. CONTRIBUTING.md says how to write an example.

mod demo;
mod history;
mod page;

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use similar::TextDiff;

use crate::support::{Home, write};
use demo::Demo;
use page::{Page, Part};

const WILDCARD: &str = "[..]";

#[test]
fn each_example_prints_what_its_page_shows() {
    let is_rewriting = std::env::var_os("WAKELOG_REWRITE_DOCS").is_some();
    let mut faults = Vec::new();
    for page in Page::all() {
        let actual = run_examples(&page, &mut faults);
        if actual == page.text {
            continue;
        }
        if is_rewriting {
            fs::write(&page.path, actual).unwrap();
        } else {
            let diff = TextDiff::from_lines(&page.text, &actual).unified_diff().to_string();
            faults.push(format!("{} differs. WAKELOG_REWRITE_DOCS=1 rewrites it.\n{diff}", page.name()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Runs a page's examples in order, in a demo of its own. Returns the page with their actual output.
fn run_examples(page: &Page, faults: &mut Vec<String>) -> String {
    let (mut demo, mut actual, mut copied) = (None, String::new(), 0);
    for part in page.parts() {
        let runs = |language: &str| ["console", "sql"].contains(&language);
        if !matches!(&part, Part::Scene(_)) && !matches!(&part, Part::Block { language, .. } if runs(language)) {
            continue;
        }
        // Without a prerequisite, the rest of the page is skipped.
        let Some(demo) = demo.get_or_insert_with(|| Demo::new(&page.text)) else { break };
        match part {
            Part::Scene(name) if !demo.play(&name) => break,
            Part::Block { language, lines } if language == "sql" => {
                faults.extend(demo.query(&page.text[lines]).err().map(|error| format!("{}: {error}", page.name())));
            }
            Part::Block { lines, .. } => {
                actual += &page.text[copied..lines.start];
                copied = lines.end;
                actual += &run_block(demo, &page.text[lines], |fault| faults.push(format!("{}: {fault}", page.name())));
            }
            _ => {}
        }
    }
    actual + &page.text[copied..]
}

fn run_block(demo: &mut Demo, block: &str, mut report: impl FnMut(String)) -> String {
    let examples = block.strip_prefix("$ ").unwrap_or_else(|| panic!("a block must begin with a command:\n{block}"));
    let mut actual = String::new();
    for example in examples.split("\n$ ") {
        let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
        let (code, output) = demo.run(command, shown.trim_end());
        let expected = command.split_once("# exits with ").map_or(0, |(_, code)| code.parse().unwrap());
        if code != expected {
            report(format!("`{command}` exited with {code}:\n{output}"));
        }
        actual += &format!("$ {command}\n");
        for line in output.lines().map(str::trim_end) {
            actual += shown.lines().find(|pattern| matches(pattern, line)).unwrap_or(line);
            actual.push('\n');
        }
    }
    actual
}

fn matches(pattern: &str, line: &str) -> bool {
    let literals: Vec<_> = pattern.split(WILDCARD).map(regex::escape).collect();
    literals.len() > 1 && Regex::new(&format!("^{}$", literals.join(".*"))).unwrap().is_match(line)
}

#[test]
fn each_command_that_is_only_mentioned_has_todays_flags_and_none_is_left_out() {
    let home = Home::new();
    let help = home.output(&["--help"]);
    let listed = Regex::new(r"(?m)^  ([a-z]+)  ").unwrap();
    let commands: BTreeSet<_> = listed.captures_iter(&help).map(|found| found[1].to_owned()).collect();
    assert!(commands.contains("sessions"));

    let mut calls = BTreeSet::new();
    for page in Page::all() {
        for part in page.parts() {
            match part {
                Part::Block { language, lines } if language == "sh" => {
                    calls.extend(page.text[lines].lines().flat_map(calls_in));
                }
                Part::Block { language, lines } if language == "console" => {
                    calls
                        .extend(page.text[lines].lines().filter_map(|line| line.strip_prefix("$ ")).flat_map(calls_in));
                }
                Part::Span(code) if code.split_once(" --").is_some_and(|(name, _)| commands.contains(name)) => {
                    calls.extend(calls_in(&format!("wakelog {code}")));
                }
                Part::Span(code) if code.contains("wakelog ") => calls.extend(calls_in(&code)),
                _ => {}
            }
        }
    }
    let mut faults = Vec::new();
    for call in &calls {
        // The arguments before `--help` are checked, and nothing is run.
        let run = home.run(&call.iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>());
        // A sentence may name a flag without its value.
        if !run.stdout.contains("Usage: ") && !run.stderr.contains("a value is required") {
            faults.push(format!("wakelog {}: {}", call.join(" "), run.stderr));
        }
    }
    let left_out = commands.iter().filter(|name| !calls.iter().any(|call| call.first() == Some(name)));
    faults.extend(left_out.map(|name| format!("no page shows `wakelog {name}`")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The arguments of each call of wakelog in a line of shell.
fn calls_in(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("this is not a line of shell: {line}"));
    let is_argument = |word: &&String| !["|", ">", ">>", "<", "&&", "--"].contains(&word.as_str());
    let calls = words.split(|word| word == "wakelog").skip(1);
    calls.map(|rest| rest.iter().take_while(is_argument).cloned().collect()).collect()
}

#[test]
fn each_block_names_its_language_and_settings_and_json_are_valid() {
    let home = Home::new();
    for page in Page::all() {
        for part in page.parts() {
            let Part::Block { language, lines } = part else { continue };
            let (name, block) = (page.name(), &page.text[lines]);
            match language.as_str() {
                "toml" => {
                    write(&home.join("example.toml"), block);
                    let run = home.run(&["sessions", "--no-sync", "--config", "example.toml"]);
                    assert_eq!(run.code, 0, "{name}: {}", run.stderr);
                }
                "json" => assert!(serde_json::from_str::<serde_json::Value>(block).is_ok(), "{name}: {block}"),
                "sh" | "text" => assert!(!block.starts_with("$ "), "{name}: only a console block is run:\n{block}"),
                "console" | "sql" => {}
                _ => panic!("{name}: no test checks a block of the language {language:?}:\n{block}"),
            }
        }
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let mut faults = Vec::new();
    for page in Page::all() {
        for part in page.parts() {
            let Part::Link(link) = part else { continue };
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_checked = !link.starts_with("https://");
            if is_checked && !(path.exists() && (anchor.is_empty() || Page::read(path).has_anchor(anchor))) {
                faults.push(format!("{}: {link}", page.name()));
            }
        }
    }
    assert!(faults.is_empty(), "these links are broken:\n{}", faults.join("\n"));
}
