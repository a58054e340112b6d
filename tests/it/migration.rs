//! Reading an archive of format 1 as it is, and upgrading it.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::signal::Signal;
use regex::Regex;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use wakelog::{Archive, Roots};

use crate::support::{Claude, Home, Run, Views, can_unshare, wait_until};

const READS: [&str; 17] = [
    "sessions",
    "show parent --full",
    "search rounding",
    "grep failed",
    "usage --by session",
    "sql SELECT*FROM(all_tool_calls)",
    "export parent",
    "feed",
    "feed --kind turn --project shop",
    "consumers",
    "pairs --min-quality 0",
    "waste fork",
    "timeline fork",
    "restore parent --to out",
    "restore fork --to out --all-versions",
    "verify",
    "status",
];

/// What consumers and replicas depend on.
const IDENTITY: [&str; 8] = [
    "SELECT id FROM archive",
    "SELECT seq, kind, session, subject, body FROM journal",
    "SELECT id, session, key, digest, result_digest, event, revision FROM steps",
    "SELECT id, session, key, digest, event, revision FROM responses",
    "SELECT id, digest, event, revision FROM turns",
    "SELECT name, cursor, delivered FROM consumers",
    "SELECT agent, name, reason FROM tombstones",
    "SELECT * FROM marks, written_pairs",
];

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

/// What each reading command prints, without the archive's size and the current time.
fn answers(home: &Home, flags: &[&str]) -> Vec<String> {
    let _ = fs::remove_dir_all(home.join("out"));
    let varying = Regex::new(r#""(database_bytes|extracted_at)":[^,}]*"#).unwrap();
    let answer =
        |read| varying.replace_all(&home.output(&[&["--json"], flags, &words(read)].concat()), "").into_owned();
    READS.into_iter().map(answer).collect()
}

fn identity(home: &Home) -> Vec<Vec<String>> {
    IDENTITY.iter().map(|sql| home.rows(sql)).collect()
}

fn format(home: &Home) -> String {
    home.value("PRAGMA user_version")
}

/// The database and SQLite's files beside it. The content of `-shm` is only an index of the WAL.
fn files(home: &Home) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = ["db", "db-wal", "db-shm", "db-journal"].map(|suffix| home.database().with_extension(suffix));
    let read = |path: PathBuf| {
        let bytes = fs::read(&path).ok()?;
        Some((path.clone(), if path.ends_with("sessions.db-shm") { Vec::new() } else { bytes }))
    };
    paths.into_iter().filter_map(read).collect()
}

/// Holds the daemon's lock, as a daemon of format 1 does.
fn older_daemon(home: &Home) -> File {
    let file = File::create(home.database().with_extension("db.daemon.lock")).unwrap();
    let lock = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    fcntl(&file, FcntlArg::F_SETLK(&lock)).unwrap();
    file
}

/// An archive with 400 more messages of 100 kB, so that each step of its upgrade takes a while.
fn large_archive() -> Home {
    let home = Home::with_format(1);
    home.tamper(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
         INSERT INTO steps (session, key, position, role, text)
         SELECT id, i, last_position + i, 'assistant', 'haystack' || printf('%.*c', 100000, ' ') FROM n, threads WHERE name = 'fork';
         INSERT INTO words (rowid, text) SELECT id, text FROM steps WHERE text LIKE 'haystack%';
         PRAGMA journal_mode = WAL;",
    );
    home
}

fn assert_is_whole(home: &Home, before: &[Vec<String>]) {
    assert!(identity(home) == before);
    assert_eq!(home.value("SELECT count(*) FROM words WHERE words MATCH 'haystack'"), "400");
    assert_eq!(home.json_lines(&["search", "rounding", "--no-sync"])[0]["session_id"], "parent");
    home.output(&["verify"]);
}

fn is_upgraded(home: &Home) -> bool {
    format(home) == "2" && home.try_rows("SELECT * FROM migration").is_err() && home.value("PRAGMA auto_vacuum") == "2"
}

#[test]
fn reading_changes_no_byte_and_answers_as_the_upgraded_archive_does() {
    for journal_mode in ["DELETE", "WAL"] {
        let home = Home::with_format(1);
        home.tamper(&format!("PRAGMA journal_mode = {journal_mode}"));
        let (before, old) = (files(&home), answers(&home, &["--no-sync"]));
        assert_eq!(answers(&home, &["--db", home.database().to_str().unwrap()]), old);
        home.output(&["status"]);
        home.output(&["verify"]);
        assert!(files(&home) == before);

        home.sync();
        assert!(is_upgraded(&home));
        assert_eq!(answers(&home, &["--no-sync"]), old);
    }
}

#[test]
fn reading_leaves_the_wal_of_a_killed_writer_as_it_is() {
    let home = Home::with_format(1);
    let writer = Connection::open(home.database()).unwrap();
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    writer.execute_batch("PRAGMA journal_mode = WAL; UPDATE threads SET title = 'only in the WAL'").unwrap();
    drop(writer);
    let before = files(&home);
    assert!(home.output(&["sessions", "--no-sync"]).contains("only in the WAL"));
    assert!(files(&home) == before);
}

#[test]
fn a_read_only_backup_is_read_and_a_write_to_it_is_refused() {
    if !can_unshare() {
        return;
    }
    let home = Home::with_format(1);
    home.tamper("PRAGMA journal_mode = WAL");
    let (backup, before) = (home.database(), files(&home));
    let set_mode = |mode| fs::set_permissions(backup.parent().unwrap(), Permissions::from_mode(mode)).unwrap();
    fs::set_permissions(&backup, Permissions::from_mode(0o400)).unwrap();
    set_mode(0o500);
    // In a user namespace without a mapping, file permissions apply even to root.
    let run = |command| {
        let args = [&words(command)[..], &["--db", backup.to_str().unwrap()]].concat();
        Run::of(&mut home.command_under(&["unshare", "-U"], &args), "")
    };
    READS.into_iter().for_each(|read| drop(run(read).ok()));
    assert!(run("sync").fails(1).contains("permissions"));
    set_mode(0o700);
    assert!(files(&home) == before);
}

#[test]
fn without_an_archive_reading_creates_nothing() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    let status = home.json(&["status"]);
    assert_eq!((&status["sessions"], &status["files_behind"]), (&0.into(), &1.into()));
    assert_eq!(home.json(&["verify"])["ok"], true);
    for read in ["sessions", "usage", "feed", "consumers", "pairs", "sql SELECT*FROM(messages)"] {
        home.output(&[&words(read)[..], &["--no-sync"]].concat());
    }
    for search in ["search", "grep"] {
        home.run(&[search, "one", "--no-sync"]).fails(4);
    }
    assert!(!home.join(".local").exists());
}

#[test]
fn an_older_daemon_allows_reading_and_is_named_to_writers() {
    let home = Home::with_format(1);
    let (before, daemon) = (files(&home), older_daemon(&home));
    answers(&home, &[]);
    for write in ["sync", "watch", "watch --no-daemon", "forget fork --yes", "feed --consumer new", "monitor fork"] {
        let error = home.run(&words(write)).fails(3);
        assert!(error.contains(&format!("process {}", std::process::id())) && error.contains("wakelog stop"));
    }
    assert!(files(&home) == before);

    // A follower outlasts the daemon, upgrades the archive and reads on.
    let follower = home.spawn(&["feed", "--follow"]);
    follower.wait_for_stdout("List the routes");
    drop(daemon);
    Claude::new("s1").say(&home, "after the upgrade");
    follower.wait_for_stdout("after the upgrade");
    assert!(is_upgraded(&home));
}

#[test]
fn each_writer_upgrades_and_nothing_is_sent_again() {
    let writes = ["sync", "sessions", "pairs --output p --no-sync", "consumers reset memos --after now --no-sync"];
    for write in writes.into_iter().chain(["forget gone --yes --no-sync"]) {
        let home = Home::with_format(1);
        home.tamper("INSERT INTO marks VALUES ('other', 'fork', 1, 2); INSERT INTO written_pairs VALUES (3, 4, NULL)");
        let (before, events) = (identity(&home), home.output(&["feed", "--no-sync"]));
        home.output(&words(write));
        assert!(is_upgraded(&home), "{write}");
        if write == "sync" {
            assert_eq!(identity(&home), before);
        }
        assert_eq!(home.output(&["feed", "--no-sync"]), events);
        assert_eq!(home.output(&["feed", "--kind", "turn", "--consumer", "memos"]), "");
    }
}

#[test]
fn the_library_upgrades_at_its_first_sync() {
    let home = Home::with_format(1);
    let (archive, reader) = (Archive::open(home.database()).unwrap(), Archive::open(home.database()).unwrap());
    assert_eq!(reader.steps("fork").unwrap().count(), 6);
    assert_eq!(format(&home), "1");

    Claude::new("s1").say(&home, "one");
    archive.sync(&Roots::in_home(home.path())).unwrap();
    assert!(is_upgraded(&home));
    assert_eq!(reader.steps("s1").unwrap().count(), 3);
}

#[test]
fn an_upgrade_that_is_killed_again_and_again_loses_nothing() {
    let home = large_archive();
    let before = identity(&home);
    let holds = |sql| home.try_rows(sql).is_ok_and(|rows| !rows.is_empty());
    let mut interrupted = 0;
    for moment in
        ["SELECT 1 FROM migration", "SELECT 1 FROM new_words_docsize", "SELECT 1 FROM migration WHERE steps_done = 4"]
    {
        let sync = home.spawn(&["sync"]);
        wait_until(moment, || holds(moment) || is_upgraded(&home));
        drop(sync);
        interrupted += usize::from(!is_upgraded(&home));
        assert_is_whole(&home, &before);
    }
    assert!(interrupted > 0);
    home.sync();
    assert!(is_upgraded(&home));
    assert_is_whole(&home, &before);
}

#[test]
fn a_second_writer_waits_for_the_upgrade_of_the_first() {
    let home = large_archive();
    let before = identity(&home);
    let first = home.spawn(&["sync"]);
    wait_until("the upgrade has begun", || format(&home) == "2");
    first.signal(Signal::SIGSTOP);
    let second = home.spawn(&["sync"]);
    wait_until("the second waits", || second.log().contains("waiting for another") || is_upgraded(&home));
    first.signal(Signal::SIGCONT);
    for sync in [first, second] {
        sync.finish().ok();
    }
    assert!(is_upgraded(&home));
    assert_is_whole(&home, &before);
}

#[test]
fn writers_may_start_at_the_same_moment() {
    for home in [Home::with_format(1), Home::new()] {
        Claude::new("s1").say(&home, "one");
        for sync in [(); 4].map(|()| home.spawn(&["sync"])) {
            sync.finish().ok();
        }
        assert!(is_upgraded(&home));
        assert_eq!(home.value("SELECT count(*) FROM messages WHERE session_id = 's1'"), "2");
    }
}

#[test]
fn without_space_the_upgrade_says_how_much_it_needs_and_reading_goes_on() {
    if !can_unshare() {
        return;
    }
    let home = Home::with_format(1);
    let script = r#"mv .local/share/wakelog/sessions.db 1.db && mount -t tmpfs -o size=500k tmpfs .local/share/wakelog &&
        cp 1.db .local/share/wakelog/sessions.db && ! "$0" sync && "$0" sessions && cmp 1.db .local/share/wakelog/sessions.db"#;
    let run = Run::of(&mut home.command_under(&["unshare", "-Urm", "sh", "-c", script], &[]), "");
    assert!(run.stderr.contains("kB of free space"), "{run:?}");
    assert!(run.ok().contains("List the routes"));
}

#[test]
fn an_upgrade_shows_its_progress_on_a_terminal() {
    let home = Home::with_format(1);
    let terminal = nix::pty::openpty(None, None).unwrap();
    // The clones are close-on-exec, so processes that other tests start do not inherit them.
    let [master, slave] = [terminal.master, terminal.slave].map(|end| end.try_clone().unwrap());
    let sync = home.command(&["sync"]).env("TERM", "xterm").stderr(slave).output().unwrap();
    let mut printed = Vec::new();
    // On Linux, reading from a closed terminal ends with an error.
    let _ = File::from(master).read_to_end(&mut printed);
    assert!(sync.status.success() && String::from_utf8_lossy(&printed).contains("Upgrading the archive"));
}
