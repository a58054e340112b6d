//! `wakelog repair`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::FileExt;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Claude, Home, Run, Views, append, wait_until, write};

const PAGE: usize = 4096;

fn overwrite_page(home: &Home, page: usize, bytes: &[u8]) {
    let file = fs::OpenOptions::new().write(true).open(home.database()).unwrap();
    file.write_all_at(bytes, ((page - 1) * PAGE) as u64).unwrap();
}

fn zero_page(home: &Home, condition: &str) {
    let page = home.value(&format!("SELECT pageno FROM dbstat WHERE {condition} LIMIT 1"));
    overwrite_page(home, page.parse().unwrap(), &[0; PAGE]);
}

/// The stored bytes of each file, by its name.
fn originals(home: &Home) -> BTreeMap<String, String> {
    let (db, mut files) = (Connection::open(home.database()).unwrap(), BTreeMap::<_, String>::new());
    let sql = "SELECT CAST(o.relative AS TEXT), c.data FROM originals o JOIN pieces p ON p.original = o.id
               JOIN chunks c ON c.id = p.chunk ORDER BY o.id, p.start";
    for row in db.prepare(sql).unwrap().query_map([], |row| <(String, Vec<u8>)>::try_from(row)).unwrap() {
        let (name, chunk) = row.unwrap();
        files.entry(name).or_default().push_str(str::from_utf8(&zstd::decode_all(&chunk[..]).unwrap()).unwrap());
    }
    files
}

/// Stores a session in three chunks of several pages each, and returns its turns.
fn three_chunks(home: &Home, claude: &mut Claude) -> [String; 3] {
    let mut random = fastrand::Rng::with_seed(1);
    ["one", "two", "three"].map(|prompt| {
        let noise: String = (0..20_000).map(|_| random.alphanumeric()).collect();
        let turn = claude.prompt(prompt) + &claude.shell("cat", &noise, true) + &claude.reply("Done.");
        append(&claude.path(home), &turn);
        home.sync();
        turn
    })
}

fn zero_page_of_second_chunk(home: &Home) {
    let overflow = "name = 'chunks' AND pagetype = 'overflow'";
    zero_page(home, &format!("pageno = (SELECT pageno FROM dbstat WHERE {overflow} ORDER BY path LIMIT 1 OFFSET 4)"));
}

#[test]
fn damage_to_any_one_page_loses_only_the_chunks_on_it() {
    let (sound, mut random) = (Home::new(), fastrand::Rng::with_seed(17));
    let mut sessions: Vec<_> = (0..6).map(|number| Claude::new(&format!("s{number}"))).collect();
    for _ in 0..3 {
        for claude in &mut sessions {
            let noise: String = (0..random.usize(100..16_000)).map(|_| random.alphanumeric()).collect();
            let lines = claude.prompt("go") + &claude.shell("cat", &noise, true);
            append(&claude.path(&sound), lines);
        }
        sound.sync();
    }
    sound.output(&["forget", "s5", "--yes"]);
    Run::of(&mut sound.command(&["scrub", "--yes"]), "zq9Xv7Lm2Rt4Kc1Nw5").ok();
    fs::remove_dir_all(sound.join(".claude")).unwrap();
    sound.sync();
    let (archive, files, contents) = (fs::read(sound.database()).unwrap(), originals(&sound), sound.contents());
    let kept =
        "SELECT id FROM archive UNION ALL SELECT name FROM tombstones UNION ALL SELECT hex(hash) FROM scrub_rules";
    let (identity, head) = (sound.rows(kept), sound.journal_length());
    let sql =
        "SELECT pageno, iif(pagetype = 'leaf', ncell, 1) FROM dbstat WHERE name = 'chunks' AND pagetype <> 'internal'";
    let chunks_on: BTreeMap<usize, usize> = Connection::open(sound.database())
        .and_then(|db| db.prepare(sql)?.query_map([], |row| row.try_into())?.collect())
        .unwrap();

    // Every page is zeroed once. The other trials write noise over a random page from a random byte on.
    let pages = archive.len() / PAGE;
    assert!(pages < 150, "{pages}");
    let has_loss = |&trial: &usize| {
        let mut random = fastrand::Rng::with_seed(trial as u64);
        let (home, mut damaged) = (Home::new(), archive.clone());
        let page = if trial < pages { trial + 1 } else { random.usize(1..=pages) };
        let bytes = &mut damaged[(page - 1) * PAGE..][..PAGE];
        if trial < pages {
            bytes.fill(0)
        } else {
            random.fill(&mut bytes[random.clone().usize(..PAGE)..])
        }
        write(&home.database(), damaged);
        let (report, case) = (home.json(&["repair"]), format!("trial {trial}, page {page}"));

        let (mut expected, losses) = (files.clone(), report["lost"].as_array().unwrap());
        let mut lost_lines = 0;
        for loss in losses {
            let text = expected.iter_mut().find(|(name, _)| loss["path"].as_str().unwrap().ends_with(*name)).unwrap().1;
            for range in loss["ranges"].as_array().unwrap().iter().rev() {
                let [start, end] = ["start", "end"].map(|end| range[end].as_u64().unwrap() as usize);
                lost_lines += text.drain(start..end).as_str().lines().count();
            }
        }
        expected.retain(|_, text| !text.is_empty());
        assert!(originals(&home) == expected, "{case}: the report is not exact: {report}");
        assert!(lost_lines <= 3 * chunks_on.get(&page).unwrap_or(&0), "{case}: {report}");
        assert!(!losses.is_empty() || home.contents() == contents, "{case}");
        assert_eq!(home.rows(kept), identity, "{case}");
        assert_eq!(
            home.value(&format!("SELECT count(*) FROM journal WHERE seq <= {head} AND body ISNULL")),
            "0",
            "{case}"
        );
        assert_eq!(home.value("PRAGMA quick_check"), "ok", "{case}");
        !losses.is_empty()
    };
    let trials_with_loss: usize = std::thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|first| scope.spawn(move || (first..200).step_by(4).filter(has_loss).count()));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert!(trials_with_loss > 10);
}

#[test]
fn a_lost_chunk_is_named_and_the_rest_is_never_restored_as_the_whole() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let [first, second, third] = three_chunks(&home, &mut claude);
    fs::remove_file(claude.path(&home)).unwrap();
    zero_page_of_second_chunk(&home);
    let damaged = fs::read(home.database()).unwrap();
    assert!(home.run(&["verify"]).stdout.contains("wakelog repair"));

    let report = home.json(&["repair"]);
    assert_eq!(report["lost"][0]["ranges"], json!([{"start": first.len(), "end": first.len() + second.len()}]));
    assert!(fs::read(report["damaged_archive"].as_str().unwrap()).unwrap() == damaged);
    assert_eq!(home.prompts(), ["one", "three"]);
    home.output(&["verify"]);
    assert_eq!(home.run(&["restore", "s1"]).code, 1);
    assert!(!claude.path(&home).exists());
    assert!(fs::read_to_string(claude.path(&home).with_extension("jsonl.incomplete")).unwrap() == first + &third);
}

#[test]
fn a_lost_chunk_comes_back_from_the_file_or_from_a_backup() {
    for flags in [&[][..], &["--from", "copy.db"]] {
        let (home, mut claude) = (Home::new(), Claude::new("s1"));
        let whole = three_chunks(&home, &mut claude).concat();
        home.output(&["backup", "copy.db"]);
        if !flags.is_empty() {
            fs::remove_file(claude.path(&home)).unwrap();
        }
        zero_page_of_second_chunk(&home);
        assert!(home.output(&[&["repair"], flags].concat()).contains("Nothing was lost"));
        assert!(originals(&home).into_values().eq([whole]));
        assert_eq!(home.value("SELECT on_disk FROM sessions") == "1", flags.is_empty());
        home.output(&["verify"]);
    }
}

#[test]
fn a_consumer_goes_on_with_the_events_that_it_had_not_got() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    Claude::new("s2").say(&home, "other");
    let delivered = home.json_lines(&["feed", "--consumer", "c"]);
    claude.say(&home, "two");
    append(&claude.path(&home), claude.prompt("three"));
    let [(asked, answered), (open, _)] = ["Matt?", "Gloss?"].map(|text| crate::attention::question(&mut claude, text));
    for line in [asked, answered, open] {
        append(&claude.path(&home), line);
        home.sync();
    }
    home.tamper("UPDATE waits SET revision = 3");
    home.output(&["forget", "s2", "--yes"]);
    let pending = home.json_lines(&["feed", "--after", &delivered.last().unwrap()["seq"].to_string()]);
    zero_page(&home, "name = 'steps_in_order'");
    home.output(&["repair"]);

    let got = home.json_lines(&["feed", "--consumer", "c"]);
    let summary = |events: &[Value]| -> Vec<_> {
        events
            .iter()
            .map(|event| ["archive", "kind", "session_id", "text", "revision"].map(|key| event[key].clone()))
            .collect()
    };
    assert_eq!(summary(&got), summary(&pending));
    assert_eq!(got.iter().filter(|event| event["kind"] == "attention").count(), 2);
    assert!(got[0]["seq"].as_u64() > pending.last().unwrap()["seq"].as_u64());
}

#[test]
fn an_archive_that_is_all_noise_is_rebuilt_from_a_backup_and_the_disk() {
    let home = Home::new();
    let gone = Claude::new("s1").say(&home, "one");
    home.output(&["backup", "copy.db"]);
    fs::remove_file(gone).unwrap();
    Claude::new("s2").say(&home, "two");
    home.sync();
    let (id, head) = (home.value("SELECT id FROM archive"), home.journal_length());
    for bytes in [vec![], vec![0x5a; 50_000]] {
        write(&home.database(), bytes);
        assert!(home.run(&["verify"]).fails(1).contains("wakelog repair"));
        home.output(&["repair", "--from", "copy.db"]);
        assert_eq!(
            (home.prompts(), home.value("SELECT id FROM archive")),
            (vec!["one".into(), "two".into()], id.clone())
        );
        assert!(home.json_lines(&["feed"]).iter().all(|event| event["seq"].as_u64() > Some(head)));
    }
}

#[test]
fn commits_that_a_killed_daemon_left_in_the_log_are_kept() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    home.sync();
    let daemon = home.watch(&[]);
    claude.say(&home, "two");
    home.wait_for_prompts(&["one", "two"]);
    assert!(home.run(&["repair"]).fails(3).contains("wakelog stop"));
    daemon.signal(nix::sys::signal::Signal::SIGKILL);
    wait_until("the daemon is gone", || home.run(&["repair", "--no-sync"]).code == 0);
    assert_eq!(home.prompts(), ["one", "two"]);
}

#[test]
fn a_repair_keeps_a_session_of_an_excluded_project_and_reads_format_1() {
    let (home, upgraded) = (Home::with_format(1), Home::with_format(1));
    upgraded.output(&["sync", "--full"]);
    home.settings("exclude_projects = ['*']");
    assert_eq!(home.json(&["repair"])["lost"], json!([]));
    assert_eq!(home.contents(), upgraded.contents());
    let ids = |home: &Home| BTreeSet::from_iter(home.rows("SELECT id FROM archive UNION SELECT name FROM consumers"));
    assert_eq!(ids(&home), ids(&upgraded));
}

#[test]
fn a_file_that_is_no_archive_of_ours_is_left_alone() {
    let home = Home::new();
    Connection::open(home.join("other.db")).unwrap().execute_batch("CREATE TABLE mine (x)").unwrap();
    write(&home.join("notes.txt"), "these are not the bytes of a database, and there are enough of them");
    for file in ["other.db", "notes.txt"] {
        let before = fs::read(home.join(file)).unwrap();
        home.run(&["repair", "--db", file]).fails(1);
        assert!(fs::read(home.join(file)).unwrap() == before);
    }
}
