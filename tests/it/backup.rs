//! `wakelog backup`, and the daemon's daily backups.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::support::{Claude, Home, Views, append, wait_until, write};

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn home_with(backup: &Path) -> Home {
    let home = Home::new();
    write(&home.database(), fs::read(backup).unwrap());
    home
}

#[test]
fn a_backup_beside_the_daemon_is_one_private_and_compact_file() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    let _daemon = home.watch(&[]);
    claude.say(&home, "two");
    home.wait_for_prompts(&["one", "two"]);
    home.tamper("CREATE TABLE ballast AS SELECT zeroblob(500000); DROP TABLE ballast");
    fs::create_dir(home.join("out")).unwrap();
    assert_eq!(home.json(&["backup", "out/copy.db"])["sessions"], 1);

    assert_eq!(names_in(&home.join("out")), ["copy.db"]);
    assert_eq!(home.join("out/copy.db").metadata().unwrap().mode() & 0o077, 0);
    home.output(&["verify", "--db", "out/copy.db"]);
    let copy = home_with(&home.join("out/copy.db"));
    assert_eq!(copy.contents(), home.contents());
    assert_eq!((copy.value("PRAGMA freelist_count"), copy.value("PRAGMA journal_mode")), ("0".into(), "wal".into()));
}

#[test]
fn a_backup_replaces_a_file_only_when_forced_and_never_the_archive() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    write(&home.join("copy.db"), "mine");
    assert!(home.run(&["backup", "copy.db"]).fails(1).contains("--force"));
    assert_eq!(fs::read(home.join("copy.db")).unwrap(), b"mine");
    home.output(&["backup", "copy.db", "--force"]);
    home.output(&["verify", "--db", "copy.db"]);
    assert!(home.run(&["backup", home.database().to_str().unwrap(), "--force"]).fails(1).contains("archive itself"));
    assert!(home.run(&["backup", "absent/copy.db"]).fails(1).contains("absent"));
}

#[test]
fn a_filtered_backup_holds_no_byte_of_another_session() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    Claude { cwd: "/work/zebrafish".to_owned(), ..Claude::new("quokka") }.say(&home, "xylophone");
    assert_eq!(home.json(&["backup", "shop.db", "--project", "shop"])["sessions"], 1);

    let bytes = String::from_utf8_lossy(&fs::read(home.join("shop.db")).unwrap()).into_owned();
    assert!(!["zebrafish", "quokka", "xylophone"].iter().any(|word| bytes.contains(word)));
    let copy = home_with(&home.join("shop.db"));
    assert_eq!((copy.prompts(), copy.value("SELECT count(*) FROM chunks")), (vec!["one".to_owned()], "1".to_owned()));
    copy.output(&["verify"]);
}

#[test]
fn a_backup_of_format_1_leaves_it_as_it_is() {
    let home = Home::with_format(1);
    let (before, db) = (fs::read(home.database()).unwrap(), home.database());
    let whole = home.json(&["backup", "all.db", "--db", db.to_str().unwrap()]);
    let filtered = home.json(&["backup", "some.db", "--limit", "1000", "--db", db.to_str().unwrap()]);
    assert!(whole["sessions"] == filtered["sessions"] && whole["sessions"] != 0, "{whole} {filtered}");
    assert!(fs::read(db).unwrap() == before);
}

#[test]
fn the_daemon_keeps_the_last_daily_backups_of_its_own_archive() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    home.sync();
    home.settings("[backup]\nfolder = '~/daily'\nkeep = 2");
    let (folder, id) = (home.join("daily"), home.value("SELECT substr(id, 1, 8) FROM archive"));
    let [oldest, older] = ["2020-01-01", "2020-01-02"].map(|day| format!("wakelog-{id}-{day}.db"));
    let of_another = "wakelog-zzzzzzzz-2019-01-01.db";
    [&oldest, &older, of_another].iter().for_each(|name| append(&folder.join(name), "old"));

    let daemon = home.watch(&[]);
    daemon.wait_for_log("backed up to");
    wait_until("the scratch folder is gone", || names_in(&folder).len() == 3);
    let [kept, today, other] = names_in(&folder).try_into().unwrap();
    assert_eq!((kept, other), (older, of_another.to_owned()));
    assert_eq!(home_with(&folder.join(today)).prompts(), ["one"]);
}

#[test]
fn a_damaged_archive_does_not_push_out_a_daily_backup() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    home.sync();
    home.tamper("UPDATE chunks SET data = x'00'");
    home.settings("[backup]\nfolder = '~/daily'\nkeep = 1");
    let sound = format!("wakelog-{}-2020-01-01.db", home.value("SELECT substr(id, 1, 8) FROM archive"));
    append(&home.join("daily").join(&sound), "old");
    home.watch(&[]).wait_for_log("wakelog repair");
    assert_eq!(names_in(&home.join("daily")), [sound]);
}

#[test]
fn a_copy_of_a_damaged_archive_does_not_replace_a_backup() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    home.output(&["backup", "copy.db"]);
    let sound = fs::read(home.join("copy.db")).unwrap();
    home.tamper("UPDATE chunks SET data = x'00'");
    assert!(home.run(&["backup", "--force", "copy.db"]).fails(1).contains("not replaced"));
    assert!(fs::read(home.join("copy.db")).unwrap() == sound);
}
