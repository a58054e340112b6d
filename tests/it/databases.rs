//! Reading an agent's own database is cheap, and leaves its files as they are.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::Connection;

use crate::fixtures;
use crate::support::{Home, Views, wait_until};

const FOLDER: &str = ".local/share/opencode";

/// Adds sessions through a connection like OpenCode's own. While it is open, they are only in the `-wal`.
fn add_sessions(home: &Home, count: usize) -> Connection {
    let database = Connection::open(home.join(FOLDER).join("opencode.db")).unwrap();
    let sql = format!(
        r#"PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;
        CREATE TEMP TABLE new AS WITH n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n LIMIT {count}) SELECT n FROM n;
        INSERT INTO session SELECT 'ses_' || n, NULL, '/srv', 'Added', '1.4.0', n, n FROM new;
        INSERT INTO message SELECT 'new_' || n, 'ses_' || n, n, n, '{{"role":"user"}}' FROM new;
        INSERT INTO part SELECT 'new_' || n, 'new_' || n, 'ses_' || n, n, n, json_object('type', 'text', 'text', 'Q' || n) FROM new"#
    );
    database.execute_batch(&sql).unwrap();
    database
}

const ADDED: &str = "SELECT count(*) FROM messages WHERE text GLOB 'Q[0-9]*'";

/// The size and time of each file. Opening one would drop this process's SQLite locks on it.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, (u64, SystemTime)> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let state = |file: fs::Metadata| (file.len(), file.modified().unwrap());
    files.map(|path| (path.clone(), state(path.metadata().unwrap()))).collect()
}

#[test]
fn the_sessions_of_a_database_share_commits_and_connections() {
    let home = fixtures::installed("opencode");
    let _database = add_sessions(&home, 400);
    let daemon = home.watch(&["--verbose"]);
    home.wait_for_rows(ADDED, &["400"]);
    wait_until("the database counts as read", || home.json(&["status"])["files_behind"] == 0);
    let log = daemon.stop().stderr;
    for event in ["stored ", "opening "] {
        assert!((1..100).contains(&log.matches(event).count()), "{event}: {log}");
    }
}

#[test]
fn a_live_database_is_read_without_writing_beside_it() {
    let home = fixtures::installed("opencode");
    let _database = add_sessions(&home, 3);
    let before = files_in(&home.join(FOLDER));
    home.sync();
    assert_eq!(home.value(ADDED), "3");
    assert_eq!(files_in(&home.join(FOLDER)), before);
}

/// A copy has no visible owner, like a database that an agent uses from another machine or container.
#[test]
fn a_write_ahead_log_without_an_owner_is_read_and_left_as_it_is() {
    let source = fixtures::installed("opencode");
    let _database = add_sessions(&source, 3);
    for suffixes in [&["", "-wal", "-shm"][..], &["", "-wal"]] {
        let home = Home::new();
        let folder = home.join(FOLDER);
        fs::create_dir_all(&folder).unwrap();
        for name in suffixes.iter().map(|suffix| format!("opencode.db{suffix}")) {
            fs::copy(source.join(FOLDER).join(&name), folder.join(&name)).unwrap();
        }
        let before = files_in(&folder);
        home.sync();
        assert_eq!(home.value(ADDED), "3", "{suffixes:?}");
        assert_eq!(files_in(&folder), before);
    }
}

/// SQLite publishes a commit in the header of the `-shm` file, some time after it has written it to the `-wal`.
#[test]
fn a_commit_that_becomes_visible_after_its_write_was_seen_is_read() {
    for has_daemon in [false, true] {
        let home = fixtures::installed("opencode");
        let database = add_sessions(&home, 3);
        let shm = fs::File::options().read(true).write(true).open(home.join(FOLDER).join("opencode.db-shm")).unwrap();
        let (mut before, mut after) = ([0; 96], [0; 96]);
        shm.read_exact_at(&mut before, 0).unwrap();
        database.execute("UPDATE part SET data = replace(data, 'Q3', 'Late') WHERE id = 'new_3'", []).unwrap();
        shm.read_exact_at(&mut after, 0).unwrap();
        shm.write_all_at(&before, 0).unwrap();

        let daemon = has_daemon.then(|| home.watch(&[]));
        if daemon.is_none() {
            home.sync();
        }
        home.wait_for_rows(ADDED, &["3"]);
        wait_until("the database counts as read", || home.json(&["status"])["files_behind"] == 0);
        shm.write_all_at(&after, 0).unwrap();
        if daemon.is_none() {
            home.sync();
        }
        home.wait_for_rows(ADDED, &["2"]);
    }
}

/// The fixtures have this wherever a database keeps a login or a key.
const TOKEN: &str = "hunter2-never-archived";

/// A token in a table of its own is planted too, in case a reader copies whole files or tables.
#[test]
fn a_login_token_reaches_no_file_of_ours() {
    let (home, mut databases) = (Home::new(), Vec::new());
    for file in fixtures::agents().iter().flat_map(|agent| fixtures::files(agent)) {
        if file.has_extension("sql") {
            file.install(&home);
            let database = home.join(file.path.with_extension(""));
            let plant = format!("CREATE TABLE planted (value); INSERT INTO planted VALUES ('{TOKEN}')");
            Connection::open(&database).unwrap().execute_batch(&plant).unwrap();
            databases.push(database);
        }
    }
    let sync = home.run(&["sync", "--verbose"]);
    home.output(&["backup", "backup.db"]);
    for id in home.rows("SELECT id FROM sessions") {
        home.output(&["restore", &id, "--to", "restored"]);
    }
    databases.iter().for_each(|database| fs::remove_file(database).unwrap());

    let (mut paths, mut texts) = (vec![home.path().to_owned()], vec![sync.stderr]);
    while let Some(path) = paths.pop() {
        match path.read_dir() {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => texts.push(String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()),
        }
    }
    let archive = home.connect().unwrap();
    let mut chunks = archive.prepare("SELECT data FROM chunks").unwrap();
    let chunks = chunks.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
    let originals: Vec<_> =
        chunks.map(|chunk| String::from_utf8(zstd::decode_all(&*chunk.unwrap()).unwrap()).unwrap()).collect();
    assert!(originals.iter().any(|text| text.contains("Prune the pear tree")));
    assert!(!texts.iter().chain(&originals).any(|text| text.contains(TOKEN)));
}
