//! Reading and forgetting on a disk that is full or nearly so, and what `status` warns of.

use std::fs;

use crate::support::{Claude, Home, Run, Views, append, can_unshare};

/// Runs a script with the archive on a disk that has `free` bytes left, and a temporary folder with no room.
/// `$0` is wakelog. The archive is copied back afterwards.
fn with_free_space(home: &Home, free: u64, script: &str) -> Run {
    let script = format!(
        r#"set -e; data=.local/share/wakelog; mv $data saved; mkdir $data small
        mount -t tmpfs -o size=64m tmpfs $data; cp saved/* $data
        mount -t tmpfs -o size=4k tmpfs small; export TMPDIR=$PWD/small
        cat /dev/zero > $data/ballast 2> /dev/null || truncate -s -{free} $data/ballast
        {script}
        rm $data/ballast saved/*; cp $data/* saved; umount $data; rmdir $data; mv saved $data"#
    );
    Run::of(&mut home.command_under(&["unshare", "-Urm", "sh", "-c", &script], &[]), "")
}

/// Stores a session of `prompts` prompts, each with 100 words that occur nowhere else.
fn store_prose(home: &Home, id: &str, prompts: usize) {
    let (mut claude, mut random) = (Claude::new(id), fastrand::Rng::with_seed(prompts as u64));
    let mut prompt = || (0..100).map(|_| format!("{:x} ", random.u64(..))).collect::<String>();
    append(&claude.path(home), (0..prompts).map(|_| claude.turn(&prompt())).collect::<String>());
    home.sync();
}

fn risks(home: &Home) -> Vec<String> {
    let status = home.json(&["status"]);
    status["risks"].as_array().unwrap().iter().map(|risk| risk["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_full_disk_can_be_read_including_the_log_of_a_killed_daemon() {
    if !can_unshare() {
        return;
    }
    for is_killed in [false, true] {
        let home = Home::new();
        let daemon = home.watch(&[]);
        let path = Claude::new("s1").say(&home, "needle");
        home.wait_for_prompts(&["needle"]);
        if is_killed {
            drop(daemon);
            fs::remove_file(home.database().with_extension("db-shm")).unwrap();
        } else {
            daemon.stop().ok();
        }
        let script = format!(
            r#"for command in "show s1" "search needle" "grep needle" "export s1"; do "$0" $command | grep -q needle; done
            "$0" status; "$0" usage; "$0" restore s1 --to out; cmp {0} out/{0}"#,
            path.display()
        );
        with_free_space(&home, 0, &script).ok();
    }
}

#[test]
fn forget_needs_less_room_than_the_index_and_no_temporary_folder() {
    if !can_unshare() {
        return;
    }
    let home = Home::new();
    Claude::new("small").say(&home, "0xyzzyplugh");
    store_prose(&home, "large", 2000);
    // One segment for all rows is the most that a wipe can have to merge.
    home.tamper("INSERT INTO words (words) VALUES ('optimize')");
    assert!(home.value("SELECT sum(length(block)) FROM words_data").parse::<u64>().unwrap() > 3_000_000);
    let has_word = || fs::read(home.database()).unwrap().windows(7).any(|bytes| bytes == b"zyplugh");
    assert!(has_word());

    with_free_space(&home, 500_000, r#""$0" forget small --yes"#).ok();
    assert!(!has_word() && risks(&home).is_empty());
    let word = home.value("SELECT substr(text, 1, instr(text, ' ') - 1) FROM messages WHERE role = 'user' LIMIT 1");
    assert_eq!(home.json(&["search", &word])["session_id"], "large");
}

#[test]
fn forgetting_a_recent_session_leaves_the_rest_of_the_index_alone() {
    let home = Home::new();
    // Merging two segments moves them above the level that new ones enter.
    store_prose(&home, "large", 300);
    store_prose(&home, "larger", 310);
    home.tamper("INSERT INTO words (words) VALUES ('optimize')");
    let pages = || home.rows("SELECT id, hex(block) FROM words_data WHERE id > 10");
    let before = pages();
    store_prose(&home, "recent", 3);
    assert!(pages() != before);
    home.output(&["forget", "recent", "--yes"]);
    assert!(pages() == before);
}

#[test]
fn a_forget_without_room_changes_nothing_and_keeps_no_space() {
    if !can_unshare() {
        return;
    }
    let home = Home::new();
    store_prose(&home, "large", 500);
    let script = r#""$0" watch; "$0" forget large --yes && exit 1
        wal=$(wc -c < $data/sessions.db-wal); "$0" stop; test $wal -lt 100000"#;
    let run = with_free_space(&home, 400_000, script);
    assert!(run.code == 0 && run.stderr.contains("disk is full"), "{run:?}");
    assert_eq!(home.prompts().len(), 500);
}

#[test]
fn status_warns_of_a_pending_wipe_until_a_sync_finishes_it() {
    let home = Home::new();
    store_prose(&home, "s1", 1);
    assert!(risks(&home).is_empty());
    home.tamper("UPDATE archive SET remains = 2");
    assert!(home.output(&["status"]).contains("not wiped yet"));
    home.sync();
    assert!(risks(&home).is_empty());
}

#[test]
fn status_warns_of_a_reader_that_keeps_the_log_growing() {
    let home = Home::new();
    store_prose(&home, "s1", 1);
    let reader = home.connect().unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM sessions").unwrap();
    home.tamper("INSERT INTO chunks (data) VALUES (zeroblob(70000000))");
    assert_eq!(risks(&home), ["growing_log"]);
    drop(reader);
    home.sync();
    assert!(risks(&home).is_empty());
}
