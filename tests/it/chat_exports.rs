//! Importing the exports of ChatGPT and claude.ai.

use std::fs;
use std::io::{Cursor, Write};

use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::fixtures;
use crate::support::{Home, Run, Views, write};
use crate::views::{calls, described, messages, results};

fn export_of(agent: &str) -> String {
    fixtures::files(agent).remove(0).text
}

fn zipped(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn import(home: &Home, name: &str, bytes: impl AsRef<[u8]>) -> Value {
    write(&home.join(name), bytes);
    home.json(&["import", name])
}

#[test]
fn chatgpt_keeps_every_branch_and_ends_with_the_visible_one() {
    let home = Home::new();
    import(&home, "any name.json", export_of("chatgpt"));
    assert_eq!(messages(&home, "tide")[1..], ["assistant|At noon.", "assistant|At 06:10."]);
    assert_eq!(calls(&home, "tide"), ["web.run|web|tide table|ok|NULL", "python|other|NULL|error|NULL"]);
    assert_eq!(results(&home, "tide"), ["06:10\n18:30", "NameError"]);
    assert_eq!(messages(&home, "loop"), ["user|Is this a loop? }", "assistant|Yes."]);
    assert_eq!(described(&home, "tide"), "NULL|NULL|NULL|NULL|Tides");
    assert_eq!(home.value("SELECT DISTINCT path FROM sessions"), home.join("any name.json").to_str().unwrap());

    assert!(home.output(&["show", "tide"]).contains("wakelog restore tide --to DIR"));
    assert!(home.run(&["restore", "tide"]).stderr.contains("--to"));
    home.output(&["restore", "tide", "--to", "out"]);
    let restored = home.join("out").join(home.path().strip_prefix("/").unwrap()).join("tide.chatgpt.json");
    assert!(export_of("chatgpt").contains(&fs::read_to_string(restored).unwrap()));
}

#[test]
fn claude_ai_pairs_calls_without_ids_and_takes_a_pasted_prompt() {
    let home = Home::new();
    Run::of(&mut home.command(&["import", "-"]), &export_of("claude-ai")).ok();
    assert_eq!(messages(&home, "moon")[1..], ["thinking|Search.", "assistant|On Tuesday.", "user|A long almanac"]);
    assert_eq!(calls(&home, "moon"), ["web_search|web|full moon|ok|NULL", "repl|other|NULL|error|NULL"]);
}

#[test]
fn a_zip_of_several_files_and_its_folder_give_the_same_rows_as_one_file() {
    let (chats, plain) = (serde_json::from_str::<Vec<Value>>(&export_of("chatgpt")).unwrap(), Home::new());
    import(&plain, "conversations.json", export_of("chatgpt"));
    let [first, second] = [0, 1].map(|index| json!([chats[index]]).to_string());
    let files = [("x/conversations-000.json", &*first), ("x/conversations-001.json", &second), ("x/user.json", "[1")];

    let (from_zip, from_folder) = (Home::new(), Home::new());
    import(&from_zip, "export.zip", zipped(&files));
    files.iter().for_each(|(name, text)| write(&from_folder.join(name), text));
    from_folder.output(&["import", "x"]);
    assert_eq!([from_zip.contents(), from_folder.contents()], [plain.contents(), plain.contents()]);
}

#[test]
fn a_newer_export_adds_only_what_is_new() {
    let (home, mut chats) = (Home::new(), serde_json::from_str::<Value>(&export_of("chatgpt")).unwrap());
    import(&home, "1.json", chats.to_string());
    let state = || (home.journal_length(), home.value("SELECT count(*) FROM chunks"));
    let before = state();
    import(&home, "1.json", chats.to_string());
    assert_eq!(state(), before);

    chats[0]["mapping"]["n"] =
        json!({"parent": "a", "message": {"author": {"role": "user"}, "content": {"parts": ["Low?"]}}});
    let report = import(&home, "2.json", json!([chats[0]]).to_string());
    assert_eq!([&report["sessions"], &report["messages"], &report["tool_calls"]], [0, 1, 0]);
    assert_eq!(home.prompts(), ["Is this a loop? }", "When is high tide? 🌊", "Low?"]);
    assert_eq!(home.value("SELECT count(*) FROM originals WHERE name = 'loop.chatgpt.json'"), "1");

    home.output(&["forget", "tide", "--yes"]);
    assert_eq!(import(&home, "2.json", chats.to_string())["refused_sessions"], 1);
}

#[test]
fn a_bad_export_is_refused_with_its_cause() {
    let (home, export) = (Home::new(), export_of("chatgpt"));
    let zip = zipped(&[("conversations.json", &export)]);
    let cases: [(&[u8], &str); 5] = [
        (&export.as_bytes()[..export.len() - 9], "cut short"),
        (&zip[..zip.len() / 2], "not a whole zip"),
        (&zipped(&[("photo.png", "")]), "no chats"),
        (br#"[{"name": "other"}]"#, "no chats"),
        (br#"[{"mapping": {,}}]"#, "not valid JSON"),
    ];
    for (bytes, cause) in cases {
        write(&home.join("download"), bytes);
        let stderr = home.run(&["import", "download"]).stderr;
        assert!(stderr.contains("download: ") && stderr.contains(cause), "{stderr}");
    }
    assert_eq!(home.value("SELECT count(*) FROM originals"), "0");
}

#[test]
fn an_older_export_reverts_nothing_whenever_it_was_saved() {
    for (agent, id, title, time) in
        [("chatgpt", "tide", "title", "update_time"), ("claude-ai", "moon", "name", "updated_at")]
    {
        let version = |name: &str, at: u32| {
            let mut chat = serde_json::from_str::<Value>(&export_of(agent)).unwrap()[0].take();
            (chat[title], chat[time]) = (name.into(), at.into());
            json!([chat]).to_string()
        };
        let (old, new) = (version("The old name", 1_780_000_000), version("The new name", 1_780_000_100));
        for order in [[&old, &new], [&new, &old]] {
            let home = Home::new();
            import(&home, "first.json", order[0]);
            import(&home, "second.zip", zipped(&[("conversations.json", order[1])]));
            assert_eq!(described(&home, id), "NULL|NULL|NULL|NULL|The new name");
        }
    }
}
