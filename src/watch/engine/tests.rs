//! Runs the engine turn by turn with a simulated clock, over real folders and real watches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::UNIX_EPOCH;

use tempfile::TempDir;

use super::*;
use crate::watch::{Found, scan};

const NOTHING: [&str; 0] = [];

struct Fixture {
    home: TempDir,
    engine: Engine,
    start: Now,
}

impl Fixture {
    /// Creates the files with old modification times, in ascending order, and watches `root`.
    fn new(max_watches: usize, files: &[&str]) -> Self {
        Self::with(|options| options.max_watches = max_watches, files).watching("root", |root| root)
    }

    fn watching(mut self, folder: &str, narrow: impl FnOnce(Root) -> Root) -> Self {
        self.engine.add(narrow(Root::recursive(self.at(folder))), self.start);
        self
    }

    fn with(change: impl FnOnce(&mut Options), files: &[&str]) -> Self {
        let mut options = Options {
            strategy: Strategy::EachFolder,
            debounce: Duration::from_millis(200),
            shares_batches: false,
            exclusions: Exclusions::default(),
            max_watches: 99,
            poll_only: false,
            samples_slow_mounts: true,
            poll_interval: Duration::from_secs(5),
        };
        change(&mut options);
        let start = Now::read();
        let engine = Engine::new(options, Arc::new(|_| {}), start);
        let fixture = Self { home: tempfile::tempdir().unwrap(), engine, start };
        files.iter().for_each(|file| fixture.append(file));
        for (day, file) in (1..).zip(files) {
            for path in fixture.at(file).ancestors().take_while(|path| *path != fixture.home.path()) {
                File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(day * 86_400)).unwrap();
            }
        }
        fixture
    }

    fn at(&self, path: &str) -> PathBuf {
        self.home.path().join(path)
    }

    fn append(&self, file: &str) {
        fs::create_dir_all(self.at(file).parent().unwrap()).unwrap();
        File::options().create(true).append(true).open(self.at(file)).unwrap().write_all(b"line\n").unwrap();
    }

    /// Moving a folder out and back ends the watches in it and changes no inode.
    fn end_watches_on(&self, folder: &str) {
        fs::rename(self.at(folder), self.at("away")).unwrap();
        fs::rename(self.at("away"), self.at(folder)).unwrap();
    }

    /// Discards the pending events, and returns their paths.
    fn discard_events(&mut self) -> Vec<PathBuf> {
        self.engine.context.kernel.drain();
        self.engine.context.kernel.pending().take_all().0
    }

    /// Discards the pending events, runs a turn at this time, and returns the changed files.
    fn turn_without_events(&mut self, seconds: u32) -> Vec<String> {
        self.discard_events();
        let batch = self.engine.turn(Vec::new(), self.start.after(seconds.into()));
        self.names(batch)
    }

    /// Runs such a turn every five seconds, and returns all the changed files.
    fn polls_without_events(&mut self, seconds: RangeInclusive<u32>) -> Vec<String> {
        seconds.step_by(5).flat_map(|second| self.turn_without_events(second)).collect()
    }

    fn polled(&mut self) -> Vec<String> {
        let coverage = self.engine.take_coverage().unwrap();
        self.names(coverage.polled.into_iter().map(|polled| polled.path).collect())
    }

    fn names(&self, paths: Vec<PathBuf>) -> Vec<String> {
        paths.iter().map(|path| path.strip_prefix(self.home.path()).unwrap().display().to_string()).collect()
    }
}

#[test]
fn writes_raise_events_and_reads_do_not() {
    let mut fixture = Fixture::new(99, &["root/a/log"]);
    fs::read(fixture.at("root/a/log")).unwrap();
    fixture.engine.run(Round::Renewal);
    assert!(fixture.discard_events().is_empty());
    for _ in 0..3 {
        fixture.append("root/a/log");
        assert_eq!(fixture.discard_events(), [fixture.at("root/a/log")]);
    }
}

#[test]
fn an_append_in_a_watched_folder_leaves_no_timer_behind() {
    let mut fixture = Fixture::new(99, &["root/log"]);
    fixture.append("root/log");
    fixture.engine.context.kernel.drain();
    assert_eq!(fixture.engine.turn(vec![fixture.at("root/log")], fixture.start), [fixture.at("root/log")]);
    assert_eq!(fixture.engine.deadline(), fixture.start.after(5.0).monotonic);
}

#[test]
fn the_sweep_finds_exactly_what_changed_without_an_event() {
    let mut fixture = Fixture::new(99, &["root/a/grows", "root/a/same", "root/b/goes", "root/locked"]);
    fixture.append("root/a/grows");
    fixture.append("root/c/d/new");
    fs::remove_dir_all(fixture.at("root/b")).unwrap();
    fs::set_permissions(fixture.at("root/locked"), fs::Permissions::from_mode(0o400)).unwrap();
    for second in (5..300).step_by(5) {
        assert_eq!(fixture.turn_without_events(second), NOTHING);
    }
    assert_eq!(fixture.turn_without_events(300), ["root/a/grows", "root/b/goes", "root/c/d/new", "root/locked"]);
}

#[test]
fn a_sweep_checks_the_files_of_an_unchanged_folder_without_listing_it() {
    let mut fixture = Fixture::new(99, &["other/log", "other/unwanted"]);
    let (log, listed) = (fixture.at("other/log"), Arc::new(AtomicBool::new(false)));
    let flag = Arc::clone(&listed);
    let root = Root::recursive(fixture.at("other")).filter(move |path, _| {
        flag.fetch_or(path == "unwanted", Ordering::Relaxed);
        path != "unwanted"
    });
    fixture.engine.add(root, fixture.start.after(60.0));
    assert!(listed.swap(false, Ordering::Relaxed));
    assert_eq!(fixture.polls_without_events(5..=300), NOTHING);
    assert!(!listed.load(Ordering::Relaxed));
    fs::write(log, "more than before").unwrap();
    assert_eq!(fixture.polls_without_events(305..=600), ["other/log"]);
}

#[test]
fn in_a_large_tree_a_sweep_finds_every_new_file_and_checks_old_ones_in_rotation() {
    let mut fixture = Fixture::new(99, &[]);
    let logs: Vec<_> = (0..40).map(|folder| format!("other/{folder:02}/log")).collect();
    for log in &logs {
        fixture.append(log);
        (0..100).for_each(|more| fixture.append(&format!("{log}{more}")));
    }
    fixture.engine.add(Root::recursive(fixture.at("other")), fixture.start.after(60.0));
    logs.iter().for_each(|log| fixture.append(log));
    // The engine's clock is a minute ahead, so it trusts the folder's change time. Wait until that really differs.
    let changed_at = || fixture.at("other/00").metadata().unwrap().ctime();
    let listed_at = changed_at();
    while changed_at() == listed_at {
        fixture.append("draft");
        fs::rename(fixture.at("draft"), fixture.at("other/00/new")).unwrap();
    }

    let (first, second) = (fixture.polls_without_events(5..=300), fixture.polls_without_events(305..=600));
    assert!(first.contains(&"other/00/new".to_owned()) && !second.is_empty());
    assert_eq!(BTreeSet::from_iter(first.into_iter().chain(second)).len(), logs.len() + 1);
}

#[test]
fn after_a_sleep_changes_are_found_and_dead_watches_renewed() {
    let mut fixture = Fixture::new(99, &["root/a/b/log"]);
    fixture.end_watches_on("root/a");
    fixture.append("root/a/b/log");
    assert_eq!(fixture.turn_without_events(8 * 3600), ["root/a/b/log"]);
    fixture.append("root/a/b/log");
    assert_eq!(fixture.discard_events(), [fixture.at("root/a/b/log")]);
}

#[test]
fn an_event_for_a_folder_renews_the_watches_below_it() {
    let mut fixture = Fixture::new(99, &["root/a/b/log"]);
    fixture.end_watches_on("root/a");
    let events = fixture.discard_events();
    fixture.engine.handle_events(&events);
    fixture.append("root/a/b/log");
    assert_eq!(fixture.discard_events(), [fixture.at("root/a/b/log")]);
}

#[test]
fn a_root_that_was_replaced_without_an_event_is_noticed_at_the_next_poll() {
    let mut fixture = Fixture::new(99, &["root/a/old"]);
    fs::rename(fixture.at("root"), fixture.at("backup")).unwrap();
    fixture.append("root/a/new");
    assert_eq!(fixture.turn_without_events(5), ["root/a/new", "root/a/old"]);
    fixture.append("backup/a/old");
    fixture.append("root/a/new");
    assert_eq!(fixture.discard_events(), [fixture.at("root/a/new")]);
}

#[test]
fn a_polled_file_that_changed_is_then_checked_each_second() {
    let mut fixture = Fixture::new(0, &["root/busy", "root/idle"]);
    fixture.append("root/busy");
    assert_eq!(fixture.turn_without_events(4), NOTHING);
    assert_eq!(fixture.turn_without_events(5), ["root/busy"]);
    fixture.append("root/busy");
    fixture.append("root/idle");
    assert_eq!(fixture.turn_without_events(6), ["root/busy"]);
    assert_eq!(fixture.turn_without_events(7), NOTHING);
    assert_eq!(fixture.turn_without_events(10), ["root/idle"]);
}

#[test]
fn recent_folders_get_the_watches_first() {
    let mut fixture = Fixture::new(3, &["root/a/x/log", "root/b/log", "root/c/y/log"]);
    assert_eq!(fixture.polled(), ["root/a", "root/b"]);
    fixture.append("root/a/x/log");
    assert_eq!(fixture.turn_without_events(5), ["root/a/x/log"]);
    assert_eq!(fixture.polled(), ["root/b", "root/c"]);
    fixture.append("root/a/x/log");
    assert_eq!(fixture.discard_events(), [fixture.at("root/a/x/log")]);
}

#[test]
fn a_polled_subtree_is_watched_again_when_watches_are_free() {
    let mut fixture = Fixture::new(3, &["root/a/x/log", "root/b/y/log"]);
    assert_eq!(fixture.polled(), ["root/a"]);
    fs::remove_dir_all(fixture.at("root/b")).unwrap();
    fixture.engine.context.kernel.drain();
    assert_eq!(fixture.engine.turn(vec![fixture.at("root/b")], fixture.start), [fixture.at("root/b/y/log")]);
    assert_eq!(fixture.turn_without_events(5), NOTHING);
    assert_eq!(fixture.polled(), NOTHING);
}

#[test]
fn links_are_followed_as_their_targets_come_and_go() {
    let mut fixture = Fixture::new(99, &["root/log"]);
    symlink("../away", fixture.at("root/first")).unwrap();
    symlink("../away", fixture.at("root/second")).unwrap();
    assert_eq!(fixture.turn_without_events(300), NOTHING);
    fixture.append("away/log");
    assert_eq!(fixture.turn_without_events(305), ["root/first/log"]);
    fs::remove_file(fixture.at("root/first")).unwrap();
    assert_eq!(fixture.turn_without_events(310), ["root/first/log", "root/second/log"]);
}

#[test]
fn a_folder_skipped_as_a_duplicate_is_entered_once_its_other_path_is_gone() {
    let mut fixture = Fixture::new(99, &["root/log", "away/inner/log"]);
    symlink("../away/inner", fixture.at("root/first")).unwrap();
    symlink("../away", fixture.at("root/second")).unwrap();
    assert_eq!(fixture.turn_without_events(300), ["root/first/log"]);
    fs::remove_file(fixture.at("root/first")).unwrap();
    assert_eq!(fixture.turn_without_events(305), ["root/first/log", "root/second/inner/log"]);
}

#[test]
fn watching_goes_on_after_a_great_many_folders_are_removed() {
    let files: Vec<_> = (0..600).map(|n| format!("root/old/{n}/log")).chain(["root/kept/log".to_owned()]).collect();
    let mut fixture = Fixture::new(999, &files.iter().map(String::as_str).collect::<Vec<_>>());
    fs::rename(fixture.at("root/old"), fixture.at("away")).unwrap();
    assert_eq!(fixture.turn_without_events(300).len(), 600);
    assert_eq!(fixture.engine.take_coverage().unwrap().watches, 2);
    fixture.append("root/kept/log");
    assert_eq!(fixture.discard_events(), [fixture.at("root/kept/log")]);
}

fn like_macos(options: &mut Options) {
    options.strategy = Strategy::WholeTree;
}

/// Ten projects with 1,500 sessions over 30 days, each with four more files in a folder. Returns a count of each
/// stat or listing that a poll makes.
fn large_tree(change: fn(&mut Options)) -> (Fixture, Arc<AtomicUsize>) {
    let (mut fixture, calls) = (Fixture::with(change, &[]), Arc::new(AtomicUsize::new(0)));
    for number in (0..1500).rev() {
        let session = format!("root/{}/{number}", number % 10);
        let files = [".log", "/a", "/b", "/c", "/d"].map(|file| session.clone() + file);
        files.iter().for_each(|file| fixture.append(file));
        for path in files.iter().chain([&session]) {
            let modified = fixture.start.wall - Duration::from_secs(number * 1728);
            File::open(fixture.at(path)).unwrap().set_modified(modified).unwrap();
        }
    }
    fixture = fixture.watching("root", |root| root);
    let counter = Arc::clone(&calls);
    fixture.engine.context.on_access = Arc::new(move |root| {
        counter.fetch_add(root.iter().count(), Ordering::Relaxed);
    });
    (fixture, calls)
}

#[test]
fn on_macos_a_poll_checks_only_the_recent_files() {
    let (mut fixture, calls) = large_tree(like_macos);
    assert_eq!((fixture.turn_without_events(5), calls.load(Ordering::Relaxed)), (Vec::new(), 49));
    // A write to a file that stays open raises no event there.
    fixture.append("root/3/3.log");
    assert_eq!(fixture.turn_without_events(10), ["root/3/3.log"]);
    assert_eq!(fixture.engine.context.kernel.watches(), 1);
}

#[test]
fn on_macos_an_unwanted_tree_raises_no_event_even_if_it_comes_later() {
    let fixture = Fixture::with(like_macos, &["root/index", "root/sessions/a/log"]);
    let mut fixture = fixture.watching("root", |root| root.filter(|path, _| !path.starts_with("worktrees")));
    fs::create_dir(fixture.at("root/worktrees")).unwrap();
    let events = fixture.discard_events();
    fixture.engine.handle_events(&events);

    fixture.append("root/worktrees/a/build");
    fixture.append("root/sessions/a/log");
    assert_eq!(fixture.discard_events(), [fixture.at("root/sessions/a/log")]);
    fixture.append("root/index");
    fixture.append("root/archived/log");
    let found = fixture.turn_without_events(5);
    assert!(["root/archived/log", "root/index"].iter().all(|it| found.contains(&it.to_string())), "{found:?}");
    fixture.append("root/archived/log");
    assert_eq!(fixture.discard_events(), [fixture.at("root/archived/log")]);
}

#[test]
fn on_macos_two_spellings_of_a_root_both_get_its_events() {
    let fixture = Fixture::with(like_macos, &["root/a/log"]);
    symlink("root", fixture.at("link")).unwrap();
    let mut fixture = fixture.watching("root", |root| root).watching("link", |root| root);
    let append = |fixture: &mut Fixture| {
        fixture.append("root/a/log");
        let events = fixture.discard_events();
        fixture.engine.handle_events(&events);
        let batch = fixture.engine.take_batch();
        fixture.names(batch)
    };
    assert_eq!(append(&mut fixture), ["link/a/log", "root/a/log"]);
    fs::remove_file(fixture.at("link")).unwrap();
    assert_eq!(fixture.turn_without_events(5), ["link/a/log"]);
    assert_eq!(append(&mut fixture), ["root/a/log"]);
}

#[test]
fn on_a_slow_mount_a_poll_finds_recent_changes_at_once_and_old_ones_in_rotation() {
    let (mut fixture, calls) = large_tree(|options| options.poll_only = true);
    let at_once = ["root/3/3.log", "root/7/new.log", "root/new/log"];
    at_once.iter().chain(&["root/9/999/d"]).for_each(|file| fixture.append(file));
    assert_eq!(fixture.turn_without_events(5), at_once);
    let mut found = Vec::new();
    for second in (10..=600).step_by(5) {
        calls.store(0, Ordering::Relaxed);
        found.extend(fixture.turn_without_events(second));
        assert!(calls.load(Ordering::Relaxed) < 200);
    }
    assert_eq!(found, ["root/9/999/d"]);
}

/// Makes one random change under `root` or its sibling `away`. Many changes fail, which is harmless.
fn random_change(fixture: &Fixture, random: &mut fastrand::Rng) -> std::io::Result<()> {
    let mut path = || {
        let top = fixture.at(["root", "root", "away"][random.usize(..3)]);
        (0..random.usize(..4)).fold(top, |path, _| path.join(["a", "b"][random.usize(..2)]))
    };
    let (one, other) = (path(), path());
    // A change made through a link could escape the test's folder, or make the root a loop.
    if [&one, &other].iter().any(|path| path.ancestors().skip(1).any(|above| above.is_symlink())) {
        return Ok(());
    }
    match random.u8(..10) {
        0..=3 if !one.is_symlink() => {
            fs::create_dir_all(&one)?;
            File::options().create(true).append(true).open(one.join(["a", "log"][random.usize(..2)]))?.write_all(b"x")
        }
        4..=6 => fs::rename(one, other),
        7 => symlink(other, one),
        _ => fs::remove_dir_all(&one).or_else(|_| fs::remove_file(&one)),
    }
}

#[test]
fn a_reader_of_the_batches_ends_up_with_what_a_scan_finds() {
    let state = |file: &fs::Metadata| (file.ino(), file.len());
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let change = |options: &mut Options| {
            (options.max_watches, options.poll_only) = ([99, 99, 3, 0][seed as usize % 4], seed >= 24);
        };
        let mut fixture = Fixture::with(change, &[]).watching("root", |root| root);
        let (mut read, mut now) = (BTreeMap::new(), fixture.start);
        for step in 0..40 {
            (0..random.u8(1..6)).for_each(|_| drop(random_change(&fixture, &mut random)));
            let events = fixture.discard_events();
            fixture.engine.handle_events(&events);
            // Two polls are needed, because a link gets a folder only after its other path has released it.
            for _ in 0..2 {
                now = now.after(5.0);
                for path in fixture.engine.turn(Vec::new(), now) {
                    match fs::metadata(&path).ok().filter(fs::Metadata::is_file) {
                        Some(file) => read.insert(path, state(&file)),
                        None => read.remove(&path),
                    };
                }
            }
            let mut found = BTreeSet::new();
            scan(&Root::recursive(fixture.at("root")), &Exclusions::default(), &mut |item| {
                if let Found::File(_, file) = item {
                    found.insert(state(&file));
                }
            });
            // A folder with two paths can switch between them, and its files then still exist under the old path.
            read.retain(|path, _| fixture.engine.trees[0].holds_file(path) || !path.is_file());
            assert_eq!(read.values().copied().collect::<BTreeSet<_>>(), found, "seed {seed}, step {step}: {read:?}");
        }
        let _ = fs::remove_dir_all(fixture.at("root"));
        fixture.engine.turn(Vec::new(), now.after(5.0));
        assert_eq!(fixture.engine.context.kernel.watches(), 0, "seed {seed} leaked a watch");
    }
}
