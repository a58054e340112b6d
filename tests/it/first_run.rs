//! What a newcomer sees: the bare command, the help, the version, completions and a brief status.

use std::process::Command;

use crate::support::{Claude, Codex, Home, Run, Terminal, append, has_prerequisite, write};

#[test]
fn the_bare_command_says_what_it_found_and_stores_nothing() {
    let home = Home::new();
    let run = home.run(&[]);
    assert!(run.stderr.contains("--root AGENT=DIR") && run.ok().contains("Found no transcripts"));

    Claude::new("s").say(&home, "one");
    let text = home.output(&[]);
    for expected in ["Found claude (1 file).", "wakelog view", "wakelog usage", "wakelog service install"] {
        assert!(text.contains(expected), "{text}");
    }
    assert!(!home.database().exists());
}

#[test]
fn the_help_groups_the_commands_and_the_version_names_the_format() {
    let home = Home::new();
    let help = home.output(&["--help"]);
    let (_, group) = help.split_once("Look after it:\n").unwrap();
    assert!(group.starts_with("  restore ") && help.contains("--no-sync") && !help.contains('\x1b'), "{help}");

    home.sync();
    let format: u32 = home.connect().unwrap().query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap();
    let version = home.output(&["--version"]);
    assert!(version.starts_with(concat!("wakelog ", env!("CARGO_PKG_VERSION"), " (commit ")), "{version}");
    assert!(version.ends_with(&format!(", archive format {format})\n")), "{version}");
}

#[test]
fn real_shells_complete_flags_sessions_projects_and_agents() {
    if !has_prerequisite("fish", which::which("fish").is_ok()) {
        return;
    }
    let home = Home::new();
    Claude::new("cart").say(&home, "Fix the cart");
    Claude { cwd: "/work/$(reboot)".to_owned(), ..Claude::new("x;reboot") }.say(&home, "Not offered");
    home.sync();
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_wakelog"));
    let path = format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let run = |shell: &str, script: &str| {
        let mut command = Command::new(shell);
        Run::of(command.env_clear().env("HOME", home.path()).env("PATH", &path).args(["-c", script]), "").ok()
    };
    let fish = |line: &str| run("fish", &format!("wakelog completions fish | source; complete -C '{line}'"));
    assert!(fish("wakelog show ").starts_with("last\tThe latest session\ncart\tFix the cart\n--"));
    assert!(fish("wakelog resume ca").starts_with("cart\t"));
    assert_eq!(fish("wakelog usage --project "), "shop\n");
    assert!(fish("wakelog resume cart --in cod").contains("codex"));
    assert!(fish("wakelog watch --max").starts_with("--max-watches"));

    let bash = "source <(wakelog completions bash); COMP_WORDS=(wakelog export ca) COMP_CWORD=2 ; \
        _wakelog wakelog ca 2>/dev/null; echo \"${COMPREPLY[@]}\"";
    assert_eq!(run("bash", bash), "cart\n");
}

#[test]
fn the_status_of_a_healthy_machine_has_at_most_six_lines() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    append(&Claude::new("s").say(&home, "one"), "{\"type\":\"from-a-later-version\"}\n");
    append(&codex.path(&home), codex.header() + &codex.turn("two"));
    [".gemini/tmp/x", ".qwen/projects/x", ".pi/agent/sessions/x"].iter().for_each(|it| write(&home.join(it), ""));
    home.sync();
    let _daemon = home.watch(&[]);
    let (brief, full) = (home.output(&["status"]), home.output(&["status", "--full"]));
    assert!(brief.lines().count() <= 6 && brief.contains("claude, codex, gemini"), "{brief}");
    for expected in ["~/.claude/projects, 1 file", "Watches", "from-a-later-version"] {
        assert!(full.contains(expected), "{full}");
    }
}

#[test]
fn bash_and_zsh_complete_a_path_below_the_home_folder_that_has_a_space() {
    for (shell, flags, setup) in [("bash", "--norc", ""), ("zsh", "-f", "autoload compinit; compinit -uD; ")] {
        if !has_prerequisite(shell, which::which(shell).is_ok()) {
            continue;
        }
        let home = Home::new();
        write(&home.join("my backup.db"), "");
        let start = format!(r#"PATH="${{0%/*}}:$PATH" exec {shell} {flags}"#);
        let mut command = home.command_under(&["setsid", "--ctty", "sh", "-c", &start], &[]);
        let mut terminal = Terminal::spawn(&mut command, 24, 200);
        terminal.press(&format!("{setup}source <(wakelog completions {shell}); echo ready $((6 * 7))\n"));
        terminal.wait_for("ready 42");
        terminal.press("wakelog imp\t~/my\t");
        terminal.wait_for(r"wakelog import ~/my\ backup.db");
    }
}

#[test]
fn no_example_in_the_help_is_wider_than_a_small_terminal() {
    let home = Home::new();
    let help = home.output(&["--help"]);
    let commands = help.split("Options:").next().unwrap().lines().filter_map(|line| line.strip_prefix("  "));
    let commands = Vec::from_iter(commands.filter_map(|line| line.split(' ').next()).filter(|name| !name.is_empty()));
    assert!(commands.len() > 30, "{commands:?}");
    for help in commands.iter().map(|name| home.output(&[name, "--help"])).chain([help.clone()]) {
        let examples = help.lines().filter(|line| line.starts_with("  wakelog "));
        examples.for_each(|example| assert!(example.len() <= 80, "{example}"));
    }
}
