//! The daemon in the foreground: appends, moved files, kills, full disks and kernel limits.

use std::fs;
use std::io::Write;

use nix::sys::signal::Signal;

#[cfg(target_os = "linux")]
use crate::support::can_unshare;
use crate::support::{Claude, Codex, Home, Views, append, wait_until, write};

#[test]
fn the_daemon_stores_appends_and_new_folders_and_logs_a_line_for_each_batch() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "old");
    let daemon = home.watch(&[]);
    home.wait_for_prompts(&["old"]);
    claude.say(&home, "new");
    home.wait_for_prompts(&["old", "new"]);
    write(&home.join(".claude/projects/-fresh/s2.jsonl"), Claude::new("s2").turn("elsewhere"));
    home.wait_for_prompts(&["old", "new", "elsewhere"]);

    let run = daemon.stop();
    assert_eq!(run.code, 0);
    assert_eq!(run.stderr.lines().filter(|line| line.contains("Z stored ")).count(), 3, "{run:?}");
    assert!(run.stderr.lines().last().unwrap().contains("stored 2 new sessions, 6 messages, 3 tool calls"), "{run:?}");
}

#[test]
fn stopping_stores_the_watchers_pending_changes() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    let daemon = home.watch(&["--debounce", "600000"]);
    home.wait_for_prompts(&["one"]);
    claude.say(&home, "two");
    daemon.signal(Signal::SIGINT);
    daemon.finish().ok();
    assert_eq!(home.prompts(), ["one", "two"]);
}

#[test]
fn a_second_watcher_names_the_first_and_a_killed_one_leaves_no_lock() {
    let home = Home::new();
    let first = home.watch(&[]);
    assert!(home.run(&["watch", "--no-daemon"]).fails(3).contains(&format!("process {}", first.pid())));
    first.signal(Signal::SIGKILL);
    first.finish();
    home.watch(&[]).stop().ok();
}

#[test]
fn folders_without_a_watch_are_polled() {
    for flags in [&["--max-watches", "2"][..], &["--poll"]] {
        let home = Home::new();
        let mut sessions: Vec<_> = (0..4)
            .map(|number| Claude { cwd: format!("/work/p{number}"), ..Claude::new(&format!("s{number}")) })
            .collect();
        sessions.iter_mut().for_each(|claude| drop(claude.say(&home, "one")));
        let _daemon = home.watch(&[flags, &["--interval", "0.1"]].concat());
        home.wait_for_prompts(&["one"; 4]);
        sessions.iter_mut().for_each(|claude| drop(claude.say(&home, "two")));
        home.wait_for_prompts(&["one", "two"].repeat(4));
        assert!(!home.json(&["status"])["daemon"]["polled"].as_array().unwrap().is_empty());
    }
}

#[test]
fn a_writer_that_keeps_its_file_open_and_never_pauses_is_read() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.say(&home, "one");
    let _daemon = home.watch(&[]);
    home.wait_for_prompts(&["one"]);
    let mut file = fs::OpenOptions::new().append(true).open(path).unwrap();
    file.write_all(claude.prompt("two").as_bytes()).unwrap();
    wait_until("the prompt is stored", || {
        file.write_all(claude.shell("ls", "", true).as_bytes()).unwrap();
        home.prompts().len() == 2
    });
}

#[test]
fn a_transcript_moved_before_it_is_read_is_read_at_its_new_path() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.say(&home, "one");
    let daemon = home.watch(&["--interval", "0.1"]);
    home.wait_for_prompts(&["one"]);

    daemon.signal(Signal::SIGSTOP);
    claude.say(&home, "two");
    fs::rename(&path, home.join("away.jsonl")).unwrap();
    daemon.signal(Signal::SIGCONT);
    home.wait_for_rows("SELECT on_disk FROM sessions", &["0"]);

    fs::remove_dir_all(home.join(".claude")).unwrap();
    write(&home.join(".claude/projects/-moved/s1.jsonl"), fs::read(home.join("away.jsonl")).unwrap());
    home.wait_for_prompts(&["one", "two"]);
    home.wait_for_rows("SELECT on_disk FROM sessions", &["1"]);
}

#[test]
fn an_idle_daemon_reads_and_commits_nothing_even_with_a_broken_file() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    write(&Codex::new(1).path(&home).with_extension("jsonl.zst"), "broken");
    let daemon = home.watch(&["-v"]);
    home.wait_for_rows("SELECT count(failure), count(original) FROM file_states", &["1|1"]);
    let db = home.connect().unwrap();
    let version = || db.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = version();

    // A read by another process raises no event, and a full scan finds nothing to do.
    fs::read(claude.path(&home)).unwrap();
    let scans = || daemon.log().matches("1 files, 0 new or changed").count();
    let seen = scans();
    daemon.signal(Signal::SIGUSR1);
    wait_until("both roots are scanned", || scans() >= seen + 2);
    let log = daemon.stop().stderr;
    assert_eq!((log.matches(": read ").count(), log.matches("skipped until it changes").count()), (1, 1), "{log}");
    assert_eq!(version(), before);
}

#[test]
#[cfg(target_os = "linux")]
fn read_ahead_of_an_excluded_session_does_not_keep_the_daemon_awake() {
    let home = Home::new();
    home.settings("exclude_projects = ['*']");
    home.sync();
    for mut private in ["one", "two"].map(Claude::new) {
        write(&private.path(&home), private.shell("cat", &"word ".repeat(20_000), true).repeat(120));
    }

    // While the writer waits for the lock, the workers read as far ahead as they may.
    let other_writer = rusqlite::Connection::open(home.database()).unwrap();
    other_writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    let daemon = home.watch(&[]);
    let proc = |file: &str| format!("/proc/{}/{file}", daemon.pid());
    let number = |file: &std::path::Path, name: &str| -> u64 {
        let text = fs::read_to_string(file).unwrap_or_default();
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or_default()
    };
    wait_until("it has read ahead", || number(proc("io").as_ref(), "rchar:") > 15_000_000);
    drop(other_writer);
    home.wait_for_rows("SELECT count(*) FROM file_states WHERE refused", &["2"]);

    let mut wake_ups = Vec::new();
    wait_until("the daemon's threads stop waking", || {
        let threads = fs::read_dir(proc("task")).unwrap().flatten();
        wake_ups.push(threads.map(|it| number(&it.path().join("status"), "voluntary_ctxt_switches:")).sum::<u64>());
        wake_ups.rchunks_exact(10).next().is_some_and(|latest| latest[0] == latest[9])
    });
}

#[test]
fn excluding_every_folder_leaves_the_files_of_the_root_itself() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let file = home.join("logs/s1.jsonl");
    append(&file, claude.turn("one"));
    let _daemon = home.watch(&["--root", "claude=logs", "--exclude", "*/"]);
    home.wait_for_prompts(&["one"]);
    append(&file, claude.turn("two"));
    home.wait_for_prompts(&["one", "two"]);
}

#[test]
fn kill_9_at_any_point_of_an_import_loses_and_duplicates_nothing() {
    let (home, fresh) = (Home::new(), Home::new());
    for number in 0..3 {
        let mut codex = Codex::new(number);
        let text = codex.header() + &(0..700).map(|_| codex.turn(&"the same words ".repeat(600))).collect::<String>();
        [&home, &fresh].iter().for_each(|home| write(&codex.path(home), &text));
    }
    for slices in [1, 3, 9, 18, 20] {
        let daemon = home.watch(&["-v"]);
        wait_until("enough slices are read", || {
            daemon.log().matches(": read ").count() >= slices || home.prompts().len() == 2100
        });
        daemon.signal(Signal::SIGKILL);
        daemon.finish();
    }
    home.sync();
    fresh.sync();
    assert!(home.contents() == fresh.contents());
    assert_eq!(home.journal_length(), fresh.journal_length());
    home.output(&["verify"]);
}

#[test]
fn the_write_ahead_log_shrinks_after_a_long_reader_ends() {
    let (home, mut claude, mut random) = (Home::new(), Claude::new("s1"), fastrand::Rng::with_seed(2));
    claude.say(&home, "one");
    let _daemon = home.watch(&["--debounce", "5"]);
    home.wait_for_prompts(&["one"]);
    let reader = home.connect().unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM sessions;").unwrap();
    let noise: String = (0..16_000_000).map(|_| random.alphanumeric()).collect();
    append(&claude.path(&home), claude.clone().shell("cat", &noise, true) + &claude.fork("x").prompt("two"));
    home.wait_for_prompts(&["one", "two"]);

    let log_size = || home.database().with_extension("db-wal").metadata().unwrap().len();
    assert!(log_size() > 8 << 20);
    drop(reader);
    wait_until("the log has shrunk", || {
        claude.say(&home, "more");
        log_size() <= 4 << 20
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_daemon_survives_the_kernel_running_out_of_watches() {
    if !can_unshare() {
        return;
    }
    let home = Home::new();
    let mut sessions: Vec<_> =
        (0..8).map(|number| Claude { cwd: format!("/work/p{number}"), ..Claude::new(&format!("s{number}")) }).collect();
    sessions.iter().for_each(|claude| fs::create_dir_all(claude.path(&home).parent().unwrap()).unwrap());
    let limited = ["unshare", "-Ur", "sh", "-c", r#"echo 3 > /proc/sys/user/max_inotify_watches && exec "$@""#, "-"];
    let _daemon = home.watch_under(&limited, &["--max-watches", "100", "--interval", "0.1"]);
    sessions.iter_mut().for_each(|claude| drop(claude.say(&home, "one")));
    home.wait_for_prompts(&["one"; 8]);
    assert!(home.output(&["status"]).contains("max_user_watches"), "status gives the remedy");
}

#[test]
#[cfg(target_os = "linux")]
fn the_daemon_survives_an_overflow_of_the_kernels_queue() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.say(&home, "one");
    let daemon = home.watch(&[]);
    home.wait_for_prompts(&["one"]);

    daemon.signal(Signal::SIGSTOP);
    wait_until("it has stopped", || {
        fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap().contains("(stopped)")
    });
    let capacity: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    // The kernel merges consecutive identical events, so the writes alternate between two files.
    let mut noise = ["a.txt", "b.txt"].map(|name| fs::File::create(path.with_file_name(name)).unwrap());
    (0..capacity + 100).for_each(|count| noise[count % 2].write_all(b"x").unwrap());
    let mut other = Claude { cwd: "/work/unseen".to_owned(), ..Claude::new("s2") };
    other.say(&home, "two");
    daemon.signal(Signal::SIGCONT);

    home.wait_for_prompts(&["one", "two"]);
    other.say(&home, "three");
    home.wait_for_prompts(&["one", "two", "three"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_delays_storing_and_loses_nothing() {
    if !can_unshare() {
        return;
    }
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    let data = home.database().parent().unwrap().to_owned();
    fs::create_dir_all(&data).unwrap();
    let small_disk =
        ["unshare", "-Urm", "sh", "-c", r#"mount -t tmpfs -o size=4m tmpfs .local/share/wakelog && exec "$@""#, "-"];
    let daemon = home.watch_under(&small_disk, &[]);
    daemon.wait_for_log("stored 1 new session");

    let filler = format!("/proc/{}/root{}/ballast", daemon.pid(), data.display());
    assert!(fs::write(&filler, vec![0; 8 << 20]).is_err());
    let turns: String = (0..100).map(|turn| claude.turn(&format!("prompt {turn}"))).collect();
    append(&claude.path(&home), turns);
    daemon.wait_for_log("disk is full");

    let pid = daemon.pid().to_string();
    let inside = |args: &[&str]| {
        crate::support::Run::of(
            &mut home.command_under(&["nsenter", "-U", "-m", "--preserve-credentials", "-t", &pid], args),
            "",
        )
        .ok()
    };
    wait_until("status says why", || inside(&["status"]).contains("disk is full"));
    fs::remove_file(filler).unwrap();
    daemon.wait_for_log("writing works again");
    wait_until("all is stored", || {
        inside(&["sql", "SELECT count(*) FROM messages WHERE role = 'user'"]).ends_with("\n101\n")
    });
    inside(&["verify"]);
}
