//! Damaged, unusual and very large input is reported, and does not affect other data.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::{Claude, Codex, Home, Run, Views, append, can_unshare, write};

#[test]
fn a_bad_line_is_skipped_and_status_gives_its_line_number() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.path(&home);
    let torn = claude.prompt("torn")[..60].to_owned() + "\n";
    let padded = format!("\0\0\0{}\0\0\n", claude.prompt("padded").trim_end());
    write(
        &path,
        [
            &claude.prompt("one"),
            &torn,
            "\0\0\0\0\n",
            "[1]\n",
            "{\"type\":\"brand-new\"}\n",
            &padded,
            &claude.prompt("a\u{2028}b"),
        ]
        .concat(),
    );

    let run = home.run(&["sync"]);
    assert!(run.stderr.contains("3 damaged lines"), "{run:?}");
    run.ok();
    assert_eq!(home.prompts(), ["one", "padded", "a\u{2028}b"]);
    let status = home.json(&["status"]);
    assert_eq!((&status["damaged_lines"], &status["unknown_lines"]), (&json!(3), &json!(1)));
    let lines: Vec<_> =
        status["problems"].as_array().unwrap().iter().map(|problem| problem["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, [2, 3, 4, 5]);
    assert!(home.output(&["status"]).contains("s1.jsonl:2: "));

    append(&path, claude.prompt("later"));
    assert_eq!(home.sync()["damaged_lines"], 0, "they are not read again");
    home.output(&["sync", "--full"]);
    assert_eq!(home.json(&["status"])["damaged_lines"], 3, "nor counted twice");
}

#[test]
fn a_last_line_is_stored_once_wherever_the_writer_pauses() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (archive, roots) = (wakelog::Archive::open(home.database()).unwrap(), wakelog::Roots::in_home(home.path()));
    let text = claude.prompt("zwei Hälften 😀") + &claude.prompt("next");
    for byte in text.bytes() {
        append(&claude.path(&home), [byte]);
        archive.sync(&roots).unwrap();
    }
    assert_eq!(home.prompts(), ["zwei Hälften 😀", "next"]);
    assert_eq!(home.json(&["status"])["damaged_lines"], 0);
}

#[test]
fn objects_that_share_a_line_are_all_read() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let text = [claude.prompt("one").trim_end(), claude.prompt("two").trim_end(), " trailing\n"].concat();
    write(&claude.path(&home), text);
    assert_eq!(home.sync()["damaged_lines"], 1);
    assert_eq!(home.prompts(), ["one", "two"]);
}

#[test]
fn a_record_after_a_truncated_one_and_nul_padding_is_read() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    write(&claude.path(&home), [&claude.prompt("torn")[..50], "\0\0\0", &claude.prompt("whole")].concat());
    assert_eq!(home.sync()["damaged_lines"], 1);
    assert_eq!(home.prompts(), ["whole"]);
}

#[test]
fn any_number_of_bad_lines_is_counted_and_the_first_are_located() {
    let home = Home::new();
    write(&Claude::new("s1").path(&home), "oops\n".repeat(300_000));
    assert_eq!(home.sync()["damaged_lines"], 300_000);
    assert_eq!(home.json(&["status"])["problems"].as_array().unwrap().len(), 20);
}

#[test]
fn half_an_emoji_or_a_stray_byte_becomes_a_replacement_character() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let cases = [
        (r"a\ud83d", "a\u{fffd}"),
        (r"\uDCB2b", "\u{fffd}b"),
        (r"\ud83d\ud83d\ude00", "\u{fffd}😀"),
        (r"\\ud83d", r"\ud83d"),
        (r"\\\ud83d", "\\\u{fffd}"),
    ];
    let mut bytes: Vec<u8> =
        cases.iter().flat_map(|(written, _)| claude.prompt("@").replace('@', written).into_bytes()).collect();
    bytes.extend(claude.prompt("caf@").bytes().map(|byte| if byte == b'@' { 0xe9 } else { byte }));
    write(&claude.path(&home), bytes);
    home.sync();
    assert_eq!(home.prompts(), cases.map(|(_, read)| read).into_iter().chain(["caf\u{fffd}"]).collect::<Vec<_>>());
}

#[test]
fn an_argument_that_cannot_be_parsed_is_kept_as_text() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let odd = ["1e999999".to_owned(), "[".repeat(100_000) + &"]".repeat(100_000)];
    for odd in &odd {
        let call = claude.call("Bash", json!({"command": "make", "x": "@"}), "built", true);
        append(&claude.path(&home), call.replace(r#""@""#, odd));
    }
    assert_eq!(home.sync()["damaged_lines"], 0);
    assert_eq!(
        home.rows(r#"SELECT target, status, replace(input ->> 'x', '"', '') FROM tool_calls ORDER BY position"#),
        odd.map(|odd| format!("make|ok|{odd}"))
    );
    assert_eq!(home.json(&["verify"])["ok"], true);
}

#[test]
fn a_count_out_of_range_does_not_affect_other_fields() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    write(&claude.path(&home), claude.reply("Done.").replace(r#""output_tokens":5"#, r#""output_tokens":1e999999"#));
    home.sync();
    assert_eq!(home.value("SELECT text, input_tokens, output_tokens FROM messages, usage"), "Done.|10|NULL");
}

#[test]
fn a_nul_does_not_end_a_title() {
    let home = Home::new();
    Claude::new("s1").say(&home, "Fix\0the cart");
    let named = Claude::new("s2").say(&home, "Go");
    append(&named, format!("{}\n", json!({"type": "custom-title", "customTitle": "\0Empty\0cart"})));
    home.sync();
    assert_eq!(home.rows("SELECT title FROM sessions ORDER BY id"), ["Fix the cart", "Empty cart"]);
}

#[test]
fn inline_media_stays_out_of_the_rows_and_in_the_original() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let url = format!("data:image/png;base64,{}", "QUJD".repeat(500_000));
    let text = claude.prompt(&format!("see {url} here")) + &claude.call("Fetch", json!({"url": url}), &url, true);
    write(&claude.path(&home), &text);
    home.sync();

    assert!(home.prompts()[0].starts_with("see data:image/png;base64,[1500000 bytes, "));
    assert!(home.contents().concat().len() < 2000);
    assert_eq!(home.value("SELECT size FROM originals"), text.len().to_string());
}

/// Writes a prompt, a call whose result has this many megabytes, and another prompt.
fn write_long_line(home: &Home, megabytes: usize) {
    let mut claude = Claude::new("s1");
    let text = claude.prompt("before") + &claude.shell("cat log", "@", true) + &claude.prompt("after");
    let (head, tail) = text.split_once('@').unwrap();
    write(&claude.path(home), head);
    let mut file = fs::OpenOptions::new().append(true).open(claude.path(home)).unwrap();
    let megabyte = "123456789 ".repeat(100_000);
    (0..megabytes).for_each(|_| file.write_all(megabyte.as_bytes()).unwrap());
    file.write_all(tail.as_bytes()).unwrap();
}

#[test]
fn a_line_of_100_megabytes_is_read() {
    let home = Home::new();
    write_long_line(&home, 100);
    home.sync();
    assert_eq!(home.prompts(), ["before", "after"]);
    assert_eq!(home.value("SELECT status, result_bytes, length(result) < 1000 FROM tool_calls"), "ok|100000000|1");
}

#[test]
fn a_line_past_the_limit_is_kept_but_not_parsed() {
    let home = Home::new();
    write_long_line(&home, 140);
    home.sync();
    assert_eq!(home.prompts(), ["before", "after"]);
    let problem = &home.json(&["status"])["problems"][0];
    assert_eq!((&problem["line"], &problem["detail"]), (&json!(3), &json!("longer than the limit of 128 MiB")));
    assert_eq!(home.json(&["verify"])["ok"], true);
}

#[test]
fn a_bad_file_is_skipped_until_it_changes() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    Claude::new("s1").say(&home, "fine");
    let broken = codex.path(&home).with_extension("jsonl.zst");
    write(&broken, "this is no zstd stream");
    assert_eq!(home.sync()["failed_files"], 1);
    assert_eq!(home.sync()["failed_files"], 0);
    assert_eq!(home.json(&["status"])["problems"][0]["path"], json!(broken));

    write(&broken, zstd::encode_all((codex.header() + &codex.turn("mended")).as_bytes(), 1).unwrap());
    home.sync();
    assert_eq!(home.prompts(), ["mended", "fine"]);
    assert_eq!(home.json(&["status"])["failed_files"], 0);
}

#[test]
fn an_unreadable_file_or_folder_is_reported_and_read_once_it_can_be() {
    if !can_unshare() {
        return;
    }
    let home = Home::new();
    Claude::new("s1").say(&home, "open");
    let file = Claude::new("s2").say(&home, "locked file");
    let folder = home.join(".claude/projects/-locked");
    write(&folder.join("s3.jsonl"), Claude::new("s3").turn("locked folder"));
    let set_mode = |mode| {
        [&file, &folder]
            .into_iter()
            .for_each(|path| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap())
    };
    // In a user namespace without a mapping, file permissions apply even to root.
    let sync = || Run::of(&mut home.command_under(&["unshare", "-U"], &["sync"]), "").ok();

    set_mode(0);
    sync();
    assert_eq!(home.prompts(), ["open"]);
    let status = home.json(&["status"]);
    assert_eq!(status["failed_files"], 2);
    assert!(status["problems"][0]["detail"].as_str().unwrap().contains("Permission denied"));

    set_mode(0o700);
    sync();
    assert_eq!(home.prompts(), ["open", "locked file", "locked folder"]);
    assert_eq!(home.json(&["status"])["failed_files"], 0);
}

#[test]
fn links_are_followed_once_and_special_files_are_skipped() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let projects = home.join(".claude/projects");
    write(&home.join("elsewhere/s1.jsonl"), claude.turn("linked"));
    fs::create_dir_all(projects.join("-odd/folder.jsonl")).unwrap();
    for (link, target) in [
        ("-one", home.join("elsewhere")),
        ("-two", home.join("elsewhere")),
        ("-odd/loop", projects.clone()),
        ("-odd/gone.jsonl", "nowhere".into()),
    ] {
        symlink(target, projects.join(link)).unwrap();
    }
    nix::unistd::mkfifo(&projects.join("-odd/pipe.jsonl"), nix::sys::stat::Mode::S_IRWXU).unwrap();

    assert_eq!(home.sync()["files"], 1);
    assert_eq!(home.prompts(), ["linked"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_path_that_is_not_utf8_is_read_and_restored() {
    use std::os::unix::ffi::OsStrExt;

    let home = Home::new();
    let path = home.join(std::ffi::OsStr::from_bytes(b".claude/projects/caf\xe9/s1.jsonl"));
    write(&path, Claude::new("s1").turn("bonjour"));
    home.sync();
    assert_eq!(home.sync()["bytes_read"], 0);
    fs::remove_file(&path).unwrap();
    home.json(&["restore", "s1"]);
    assert!(path.is_file());
}
