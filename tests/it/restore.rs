//! `wakelog restore`

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::fixtures;
use crate::support::{Claude, Codex, Home, Views, append, write};

fn below(folder: &Path, path: &Path) -> PathBuf {
    folder.join(path.strip_prefix("/").unwrap())
}

#[test]
fn a_deleted_session_is_restored_exactly_with_its_subagents_and_side_files() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let main = claude.path(&home);
    let side = |name: &str| main.with_extension("").join(name);
    let files = [
        (
            main.clone(),
            [b"\xef\xbb\xbf", claude.turn("one").as_bytes(), b"not json \xff\r\n\0\0{\"unfinished"].concat(),
        ),
        (side("subagents/agent-a1.jsonl"), claude.fork("sub").turn("look around").into_bytes()),
        (side("subagents/agent-a1.meta.json"), br#"{"description":"Scout"}"#.to_vec()),
        (side("tool-results/big.txt"), (0..3_000_000_u32).map(|count| (count % 251) as u8).collect()),
    ];
    for (path, bytes) in &files {
        for half in bytes.chunks(bytes.len() / 2 + 1) {
            append(path, half);
            home.sync();
        }
    }
    fs::remove_dir_all(home.join(".claude")).unwrap();
    home.sync();
    let contents = home.contents();

    assert!(home.output(&["restore", "s1"]).ends_with("cd /work/shop && claude --resume s1\n"));
    files.iter().for_each(|(path, bytes)| assert!(fs::read(path).unwrap() == *bytes, "{path:?}"));
    assert_eq!(home.sync()["bytes_read"], 0);
    assert_eq!((home.contents(), home.rows("SELECT DISTINCT on_disk FROM sessions")), (contents, vec!["1".to_owned()]));
    assert_eq!(home.output(&["restore", "s1"]).matches("already there").count(), 4);
}

#[test]
fn a_different_file_is_never_overwritten() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "one");
    let target = below(&home.join("out"), &path);
    write(&target, "someone's work");
    assert!(home.run(&["restore", "s1", "--to", "out"]).fails(1).contains("a different file is there"));
    assert_eq!(fs::read_to_string(target).unwrap(), "someone's work");
}

#[test]
fn earlier_versions_are_written_on_request() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (path, old, new) = (claude.path(&home), claude.turn("compacted away"), claude.turn("what is left"));
    for version in [&old, &new] {
        write(&path, version);
        home.sync();
    }
    assert!(home.output(&["restore", "s1", "--to", "out"]).contains("--all-versions"));
    home.output(&["restore", "s1", "--to", "out", "--all-versions"]);
    let target = below(&home.join("out"), &path);
    assert_eq!(fs::read_to_string(target.with_extension("jsonl.version-1")).unwrap(), old);
    assert_eq!(fs::read_to_string(target).unwrap(), new);
}

#[test]
fn a_compressed_rollout_is_restored_decompressed() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    let (plain, text) = (codex.path(&home), codex.header() + &codex.turn("one"));
    write(&plain.with_extension("jsonl.zst"), zstd::encode_all(text.as_bytes(), 1).unwrap());
    assert!(home.output(&["restore", "last"]).contains("already there"));
    fs::remove_dir_all(home.join(".codex")).unwrap();
    home.output(&["restore", "last"]);
    assert_eq!(fs::read_to_string(plain).unwrap(), text);
}

#[test]
fn nothing_is_written_outside_the_target_whatever_is_stored() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    home.sync();
    let db = rusqlite::Connection::open(home.database()).unwrap();
    for (path, part) in [
        ("/../../escaped.jsonl", ""),
        ("../escaped.jsonl", ""),
        ("/a/b.jsonl", "../../../escaped.jsonl"),
        ("/.bashrc", ""),
    ] {
        db.execute("UPDATE file_states SET path = CAST(? AS BLOB), part = ?", [path, part]).unwrap();
        assert!(
            home.run(&["restore", "s1", "--no-sync", "--to", "deep/er/out"])
                .fails(1)
                .contains("not the path of a transcript")
        );
        assert!(!home.join("deep").exists() && !home.join("escaped.jsonl").exists());
    }

    db.execute("UPDATE file_states SET path = CAST('/link/-p/s1.jsonl' AS BLOB), part = ''", []).unwrap();
    ["out", "outside"].iter().for_each(|folder| fs::create_dir(home.join(folder)).unwrap());
    symlink(home.join("outside"), home.join("out/link")).unwrap();
    assert!(home.run(&["restore", "s1", "--no-sync", "--to", "out"]).fails(1).contains("is a link"));
    assert_eq!(home.join("outside").read_dir().unwrap().count(), 0);
}

#[test]
fn the_resume_command_shell_quotes_values_from_the_transcript() {
    let home = Home::new();
    Claude { cwd: "/work/a b; rm -rf $HOME".to_owned(), ..Claude::new("$(id)") }.say(&home, "one");
    assert_eq!(
        home.json(&["restore", "last"])["resume"],
        "mkdir -p '/work/a b; rm -rf $HOME' && cd '/work/a b; rm -rf $HOME' && claude --resume '$(id)'"
    );
}

#[test]
fn no_resume_command_is_given_for_files_that_the_agent_would_not_read() {
    let (home, cwd) = (fixtures::installed("cursor"), std::env::temp_dir().display().to_string());
    let path = Claude { cwd: cwd.clone(), ..Claude::new("s1") }.say(&home, "one");
    assert_eq!(home.json(&["restore", "s1"])["resume"], format!("cd {cwd} && claude --resume s1"));
    write(&home.join("usb/-copy/s2.jsonl"), fs::read(path).unwrap());
    home.output(&["sync", "--root", "claude=usb"]);
    let chat = home.value("SELECT min(id) FROM sessions WHERE agent = 'cursor' AND parent_id IS NULL");
    for (args, reason) in [
        (&["s1", "--to", "out"][..], "does not look in that folder"),
        (&["s2", "--root", "claude=usb"], "does not look in that folder"),
        (&[&chat], "needs its own database"),
    ] {
        let report = home.json(&[&["restore"], args].concat());
        assert!(report["resume"].is_null() && report["not_resumable"].as_str().unwrap().contains(reason), "{report}");
    }
}

#[test]
fn a_file_is_restored_to_its_own_path_not_to_the_path_of_a_copy() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (first, moved) = (claude.say(&home, "one"), home.join(".claude/projects/-worktree/s1.jsonl"));
    home.sync();
    fs::create_dir(moved.parent().unwrap()).unwrap();
    fs::rename(first, &moved).unwrap();
    home.sync();
    write(&home.join("usb/-copy/s1.jsonl"), fs::read(&moved).unwrap());
    home.output(&["sync", "--root", "claude=usb"]);

    fs::remove_dir_all(home.join(".claude")).unwrap();
    home.output(&["restore", "s1"]);
    assert!(moved.is_file());
}

#[test]
fn a_file_overwritten_with_garbage_is_restored_to_its_last_good_version() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    let (path, text) = (codex.path(&home), codex.header() + &codex.turn("one"));
    for version in [&text, &"\0".repeat(text.len())] {
        write(&path, version);
        home.sync();
    }
    assert_eq!(home.value("SELECT path FROM sessions"), path.display().to_string());
    fs::remove_file(&path).unwrap();
    home.output(&["restore", "last"]);
    assert_eq!(fs::read_to_string(path).unwrap(), text);

    home.output(&["forget", "last", "--yes"]);
    assert_eq!(home.value("SELECT count(*) FROM chunks"), "0");
}

#[test]
fn an_unparsed_line_survives_a_rewrite_and_an_empty_side_file_is_restored() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (path, one) = (claude.path(&home), claude.turn("one"));
    let empty = path.with_extension("").join("tool-results/nothing.txt");
    write(&empty, "");
    for rest in ["{\"type\":\"brand-new\"}\n".to_owned(), "{\"type\":\"another\"}\n".to_owned() + &claude.turn("two")] {
        write(&path, one.clone() + &rest);
        home.sync();
    }
    home.output(&["restore", "s1", "--to", "out", "--all-versions"]);
    let files = below(&home.join("out"), path.parent().unwrap()).read_dir().unwrap();
    assert!(files.flat_map(|file| fs::read_to_string(file.unwrap().path())).any(|text| text.contains("brand-new")));
    assert!(below(&home.join("out"), &empty).is_file());
}

#[test]
fn a_deleted_session_is_restored_to_its_listed_path() {
    let home = Home::new();
    let (path, copy) = (Claude::new("s1").say(&home, "one"), home.join(".claude/projects/-copy/s1.jsonl"));
    home.sync();
    write(&copy, fs::read(&path).unwrap());
    write(&path, "");
    home.sync();
    fs::remove_dir_all(home.join(".claude")).unwrap();
    let gone = home.json(&["sessions"]);
    assert_eq!([&gone["path"], &home.json(&["restore", "s1"])["files"][0]["path"]], [path.to_str().unwrap(); 2]);
}

/// A new home with a copy of the archive.
fn moved_from(old: &Home) -> Home {
    let new = Home::new();
    write(&new.database(), fs::read(old.database()).unwrap());
    new
}

fn restored_files(home: &Home, reports: &[serde_json::Value]) -> Vec<(PathBuf, Vec<u8>)> {
    let files = reports.iter().flat_map(|report| report["files"].as_array().unwrap());
    let paths =
        files.filter(|file| file["outcome"] != "superseded").map(|file| Path::new(file["path"].as_str().unwrap()));
    let paths = paths.filter(|path| path.extension().is_none_or(|extension| extension != "opencode-import"));
    paths.map(|path| (path.strip_prefix(home.path()).unwrap().to_owned(), fs::read(path).unwrap())).collect()
}

#[test]
fn every_agents_sessions_are_restored_into_the_home_of_a_new_machine() {
    let agents = "claude codex gemini antigravity copilot cursor opencode pi qwen cline roo \
                  openclaw hermes goose droid grok vibe openhands amp";
    for agent in agents.split(' ') {
        let old = fixtures::installed(agent);
        old.sync();
        let new = moved_from(&old);
        let expected = restored_files(&old, &old.json_lines(&["restore", "--agent", agent]));
        drop(old);
        new.sync();
        assert_eq!(new.rows("SELECT DISTINCT on_disk FROM sessions"), ["0"], "{agent}");
        let restored = restored_files(&new, &new.json_lines(&["restore", "--agent", agent]));
        let paths = |files: &[(PathBuf, Vec<u8>)]| files.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>();
        assert_eq!(paths(&restored), paths(&expected));
        assert!(restored == expected && !restored.is_empty(), "{agent}");
    }
}

#[test]
fn a_session_from_a_folder_of_another_name_goes_where_the_agent_looks() {
    let (old, mut codex) = (Home::new(), Codex::new(1));
    let text = codex.header() + &codex.turn("one");
    write(&old.join("work").join(codex.path(&old).strip_prefix(old.join(".codex")).unwrap()), &text);
    old.output(&["sync", "--root", "codex=work"]);
    let new = moved_from(&old);
    assert!(new.json(&["restore", "last"])["resume"].as_str().unwrap().contains("codex resume"));
    assert_eq!(fs::read_to_string(codex.path(&new)).unwrap(), text);
}

#[test]
fn no_stored_path_leads_out_of_the_agents_folders() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "one");
    home.sync();
    fs::remove_file(path).unwrap();
    let (root, outside) = (home.join(".claude/projects"), home.join("outside"));
    for (path, relative, part, compressed) in [
        (outside.join("-p/s1.jsonl"), "-p/s1.jsonl", "", 0),
        (outside.join("-p/s1.jsonl"), "../../outside/s1.jsonl", "", 0),
        (outside.join("-p/s1.jsonl"), outside.join("s1.jsonl").to_str().unwrap(), "", 0),
        (outside.join("s1/tool-results/.bashrc"), ".bashrc", "", 0),
        (root.join("../../outside/s1.jsonl"), "s1.jsonl", "", 0),
        (root.join("-p/s1.jsonl"), "-p/s1.jsonl", "..", 0),
        (root.join("-p/CLAUDE.md.jsonl"), "-p/s1.jsonl", "", 1),
        (home.join(".claude/settings.json"), "settings.json", "", 0),
    ] {
        home.tamper(&format!(
            "UPDATE file_states SET path = CAST('{}' AS BLOB), part = '{part}', compressed = {compressed};
             UPDATE originals SET relative = CAST('{relative}' AS BLOB)",
            path.display()
        ));
        let run = home.run(&["restore", "s1", "--no-sync", "--json"]);
        let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        let written = Path::new(report["files"][0]["path"].as_str().unwrap());
        let is_inside = run.code == 0 && written.canonicalize().unwrap().starts_with(root.canonicalize().unwrap());
        assert!(is_inside || run.stderr.contains("not the path of a transcript"), "{run:?}");
        assert!(!outside.exists() && !root.join("-p/CLAUDE.md").exists(), "{run:?}");
    }
}

#[test]
fn filters_restore_many_sessions_and_one_failure_stops_no_other() {
    let home = Home::new();
    let elsewhere = Claude { cwd: "/work/blog".to_owned(), ..Claude::new("other") }.say(&home, "other");
    let paths = ["s1", "s2", "s3"].map(|id| Claude::new(id).say(&home, id));
    home.sync();
    fs::remove_dir_all(home.join(".claude")).unwrap();
    home.run(&["restore"]).fails(2);
    home.run(&["restore", "s1", "--project", "shop"]).fails(2);
    assert_eq!(home.json_lines(&["restore", "--limit", "2", "--to", "out"]).len(), 2);

    write(&paths[1], "someone's work");
    assert!(home.run(&["restore", "--project", "shop", "--no-sync"]).fails(1).contains("1 of 3 sessions"));
    assert!(paths[0].exists() && paths[2].exists() && !elsewhere.exists());
}

#[test]
fn a_damaged_original_gives_its_intact_parts_under_other_names() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.path(&home);
    let turns = ["one", "two", "three"].map(|prompt| claude.turn(prompt));
    for turn in &turns {
        append(&path, turn);
        home.sync();
    }
    fs::remove_file(&path).unwrap();
    let middle = format!("(SELECT chunk FROM pieces WHERE start = {})", turns[0].len());
    let wrong: String = zstd::encode_all(turns[1].replace("two", "owt").as_bytes(), 1)
        .unwrap()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    for damage in [format!("UPDATE chunks SET data = x'{wrong}'"), "DELETE FROM chunks".to_owned()] {
        home.tamper(&format!("{damage} WHERE id = {middle}"));
        let error = home.run(&["restore", "s1", "--no-sync"]).fails(1);
        assert!(error.contains(&format!("{} of its {} bytes", turns[1].len(), turns.concat().len())), "{error}");
        let mut parts: Vec<_> = path.parent().unwrap().read_dir().unwrap().map(|file| file.unwrap().path()).collect();
        parts.sort();
        assert!(!path.exists() && parts[1].to_str().unwrap().ends_with(&format!("-{}", turns.concat().len())));
        let texts: Vec<_> = parts.iter().map(|part| fs::read_to_string(part).unwrap()).collect();
        assert_eq!(texts, [turns[0].as_str(), &turns[2]]);
    }
}
