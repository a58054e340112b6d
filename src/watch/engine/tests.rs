//! Turns driven by hand, at made-up times, over real folders and real watches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::UNIX_EPOCH;

use tempfile::TempDir;

use super::*;
use crate::watch::{Found, scan};

const NOTHING: [&str; 0] = [];

struct Scene {
    home: TempDir,
    engine: Engine,
    start: Now,
}

impl Scene {
    /// Watches `root`, in a home that holds these files, all last used long ago and in this order.
    fn new(max_watches: usize, files: &[&str]) -> Self {
        let options = Options {
            debounce: Duration::from_millis(200),
            shares_batches: false,
            exclusions: Exclusions::default(),
            max_watches,
            poll_only: false,
            poll_interval: Duration::from_secs(5),
        };
        let start = Now::read();
        let engine = Engine::new(options, Arc::new(|_| {}), start);
        let mut scene = Self { home: tempfile::tempdir().unwrap(), engine, start };
        files.iter().for_each(|file| scene.append(file));
        for (day, file) in (1..).zip(files) {
            for path in scene.at(file).ancestors().take_while(|path| *path != scene.home.path()) {
                File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(day * 86_400)).unwrap();
            }
        }
        scene.engine.add(Root::recursive(scene.at("root")), start);
        scene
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

    /// Throws away the events so far, and says which paths they named.
    fn lose_events(&mut self) -> Vec<PathBuf> {
        self.engine.context.kernel.drain();
        self.engine.context.kernel.pending().take_all().0
    }

    /// What a turn at this time finds with no event to help it.
    fn deaf_turn(&mut self, seconds: u32) -> Vec<String> {
        self.lose_events();
        let batch = self.engine.turn(Vec::new(), self.start.after(seconds.into()));
        self.names(batch)
    }

    /// What the polls over these seconds find between them.
    fn deaf_polls(&mut self, seconds: RangeInclusive<u32>) -> Vec<String> {
        seconds.step_by(5).flat_map(|second| self.deaf_turn(second)).collect()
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
fn each_write_is_heard_at_once_and_no_read_is() {
    let mut scene = Scene::new(99, &["root/a/log"]);
    fs::read(scene.at("root/a/log")).unwrap();
    scene.engine.run(Round::Renewal);
    assert!(scene.lose_events().is_empty());
    for _ in 0..3 {
        scene.append("root/a/log");
        assert_eq!(scene.lose_events(), [scene.at("root/a/log")]);
    }
}

#[test]
fn an_append_in_a_watched_folder_leaves_no_timer_behind() {
    let mut scene = Scene::new(99, &["root/log"]);
    scene.append("root/log");
    scene.engine.context.kernel.drain();
    assert_eq!(scene.engine.turn(vec![scene.at("root/log")], scene.start), [scene.at("root/log")]);
    assert_eq!(scene.engine.deadline(), scene.start.after(5.0).steady);
}

#[test]
fn the_sweep_finds_exactly_what_changed_unheard() {
    let mut scene = Scene::new(99, &["root/a/grows", "root/a/same", "root/b/goes", "root/locked"]);
    scene.append("root/a/grows");
    scene.append("root/c/d/new");
    fs::remove_dir_all(scene.at("root/b")).unwrap();
    fs::set_permissions(scene.at("root/locked"), fs::Permissions::from_mode(0o400)).unwrap();
    for second in (5..300).step_by(5) {
        assert_eq!(scene.deaf_turn(second), NOTHING);
    }
    assert_eq!(scene.deaf_turn(300), ["root/a/grows", "root/b/goes", "root/c/d/new", "root/locked"]);
}

#[test]
fn a_sweep_checks_the_files_of_a_settled_folder_without_listing_it() {
    let mut scene = Scene::new(99, &["other/log", "other/unwanted"]);
    let (log, listed) = (scene.at("other/log"), Arc::new(AtomicBool::new(false)));
    let flag = Arc::clone(&listed);
    let root = Root::recursive(scene.at("other")).filter(move |path, _| {
        flag.fetch_or(path == "unwanted", Ordering::Relaxed);
        path != "unwanted"
    });
    scene.engine.add(root, scene.start.after(60.0));
    assert!(listed.swap(false, Ordering::Relaxed));
    assert_eq!(scene.deaf_polls(5..=300), NOTHING);
    assert!(!listed.load(Ordering::Relaxed));
    fs::write(log, "more than before").unwrap();
    assert_eq!(scene.deaf_polls(305..=600), ["other/log"]);
}

#[test]
fn in_a_large_tree_a_sweep_finds_every_new_file_and_the_old_ones_take_turns() {
    let mut scene = Scene::new(99, &[]);
    let logs: Vec<_> = (0..40).map(|folder| format!("other/{folder:02}/log")).collect();
    for log in &logs {
        scene.append(log);
        (0..100).for_each(|more| scene.append(&format!("{log}{more}")));
    }
    scene.engine.add(Root::recursive(scene.at("other")), scene.start.after(60.0));
    logs.iter().for_each(|log| scene.append(log));
    // The engine has been told that a minute has passed, so the folder's time has to move on too.
    let changed_at = || scene.at("other/00").metadata().unwrap().ctime();
    let listed_at = changed_at();
    while changed_at() == listed_at {
        scene.append("draft");
        fs::rename(scene.at("draft"), scene.at("other/00/new")).unwrap();
    }

    let (first, second) = (scene.deaf_polls(5..=300), scene.deaf_polls(305..=600));
    assert!(first.contains(&"other/00/new".to_owned()) && !second.is_empty());
    assert_eq!(BTreeSet::from_iter(first.into_iter().chain(second)).len(), logs.len() + 1);
}

#[test]
fn after_a_sleep_changes_are_found_and_dead_watches_renewed() {
    let mut scene = Scene::new(99, &["root/a/b/log"]);
    scene.end_watches_on("root/a");
    scene.append("root/a/b/log");
    assert_eq!(scene.deaf_turn(8 * 3600), ["root/a/b/log"]);
    scene.append("root/a/b/log");
    assert_eq!(scene.lose_events(), [scene.at("root/a/b/log")]);
}

#[test]
fn an_event_for_a_folder_renews_the_watches_below_it() {
    let mut scene = Scene::new(99, &["root/a/b/log"]);
    scene.end_watches_on("root/a");
    let events = scene.lose_events();
    scene.engine.handle_events(&events);
    scene.append("root/a/b/log");
    assert_eq!(scene.lose_events(), [scene.at("root/a/b/log")]);
}

#[test]
fn a_root_that_was_replaced_unheard_is_noticed_at_the_next_poll() {
    let mut scene = Scene::new(99, &["root/a/old"]);
    fs::rename(scene.at("root"), scene.at("backup")).unwrap();
    scene.append("root/a/new");
    assert_eq!(scene.deaf_turn(5), ["root/a/new", "root/a/old"]);
    scene.append("backup/a/old");
    scene.append("root/a/new");
    assert_eq!(scene.lose_events(), [scene.at("root/a/new")]);
}

#[test]
fn a_polled_file_that_changed_is_then_checked_each_second() {
    let mut scene = Scene::new(0, &["root/busy", "root/idle"]);
    scene.append("root/busy");
    assert_eq!(scene.deaf_turn(4), NOTHING);
    assert_eq!(scene.deaf_turn(5), ["root/busy"]);
    scene.append("root/busy");
    scene.append("root/idle");
    assert_eq!(scene.deaf_turn(6), ["root/busy"]);
    assert_eq!(scene.deaf_turn(7), NOTHING);
    assert_eq!(scene.deaf_turn(10), ["root/idle"]);
}

#[test]
fn recent_folders_get_the_watches_first() {
    let mut scene = Scene::new(3, &["root/a/x/log", "root/b/log", "root/c/y/log"]);
    assert_eq!(scene.polled(), ["root/a", "root/b"]);
    scene.append("root/a/x/log");
    assert_eq!(scene.deaf_turn(5), ["root/a/x/log"]);
    assert_eq!(scene.polled(), ["root/b", "root/c"]);
    scene.append("root/a/x/log");
    assert_eq!(scene.lose_events(), [scene.at("root/a/x/log")]);
}

#[test]
fn a_polled_subtree_is_watched_again_when_watches_are_free() {
    let mut scene = Scene::new(3, &["root/a/x/log", "root/b/y/log"]);
    assert_eq!(scene.polled(), ["root/a"]);
    fs::remove_dir_all(scene.at("root/b")).unwrap();
    scene.engine.context.kernel.drain();
    assert_eq!(scene.engine.turn(vec![scene.at("root/b")], scene.start), [scene.at("root/b/y/log")]);
    assert_eq!(scene.deaf_turn(5), NOTHING);
    assert_eq!(scene.polled(), NOTHING);
}

#[test]
fn links_are_followed_as_their_targets_come_and_go() {
    let mut scene = Scene::new(99, &["root/log"]);
    symlink("../away", scene.at("root/first")).unwrap();
    symlink("../away", scene.at("root/second")).unwrap();
    assert_eq!(scene.deaf_turn(300), NOTHING);
    scene.append("away/log");
    assert_eq!(scene.deaf_turn(305), ["root/first/log"]);
    fs::remove_file(scene.at("root/first")).unwrap();
    assert_eq!(scene.deaf_turn(310), ["root/first/log", "root/second/log"]);
}

#[test]
fn a_folder_passed_over_as_a_duplicate_is_entered_once_its_other_path_is_gone() {
    let mut scene = Scene::new(99, &["root/log", "away/inner/log"]);
    symlink("../away/inner", scene.at("root/first")).unwrap();
    symlink("../away", scene.at("root/second")).unwrap();
    assert_eq!(scene.deaf_turn(300), ["root/first/log"]);
    fs::remove_file(scene.at("root/first")).unwrap();
    assert_eq!(scene.deaf_turn(305), ["root/first/log", "root/second/inner/log"]);
}

#[test]
fn watching_goes_on_after_a_great_many_folders_are_removed() {
    let files: Vec<_> = (0..600).map(|n| format!("root/old/{n}/log")).chain(["root/kept/log".to_owned()]).collect();
    let mut scene = Scene::new(999, &files.iter().map(String::as_str).collect::<Vec<_>>());
    fs::rename(scene.at("root/old"), scene.at("away")).unwrap();
    assert_eq!(scene.deaf_turn(300).len(), 600);
    assert_eq!(scene.engine.take_coverage().unwrap().watches, 2);
    scene.append("root/kept/log");
    assert_eq!(scene.lose_events(), [scene.at("root/kept/log")]);
}

/// One random change under `root`, or beside it in `away`. Many fail, which is as good a case as any.
fn meddle(scene: &Scene, random: &mut fastrand::Rng) -> std::io::Result<()> {
    let mut path = || {
        let top = scene.at(["root", "root", "away"][random.usize(..3)]);
        (0..random.usize(..4)).fold(top, |path, _| path.join(["a", "b"][random.usize(..2)]))
    };
    let (one, other) = (path(), path());
    // A change made through a link could reach out of the scene, or loop the root itself.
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
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut scene = Scene::new([99, 99, 3, 0][seed as usize % 4], &[]);
        let (mut read, mut now) = (BTreeMap::new(), scene.start);
        for step in 0..40 {
            (0..random.u8(1..6)).for_each(|_| drop(meddle(&scene, &mut random)));
            let events = scene.lose_events();
            scene.engine.handle_events(&events);
            // Two polls, as a link takes over a folder only once another has let go of it.
            for _ in 0..2 {
                now = now.after(5.0);
                for path in scene.engine.turn(Vec::new(), now) {
                    match fs::metadata(&path).ok().filter(fs::Metadata::is_file) {
                        Some(file) => read.insert(path, state(&file)),
                        None => read.remove(&path),
                    };
                }
            }
            let mut found = BTreeSet::new();
            scan(&Root::recursive(scene.at("root")), &Exclusions::default(), &mut |item| {
                if let Found::File(_, file) = item {
                    found.insert(state(&file));
                }
            });
            // A folder that two paths lead to can change hands, and its files then still exist under the old one.
            read.retain(|path, _| scene.engine.trees[0].holds_file(path) || !path.is_file());
            assert_eq!(read.values().copied().collect::<BTreeSet<_>>(), found, "seed {seed}, step {step}: {read:?}");
        }
        let _ = fs::remove_dir_all(scene.at("root"));
        scene.engine.turn(Vec::new(), now.after(5.0));
        assert_eq!(scene.engine.context.kernel.watches(), 0, "seed {seed} leaked a watch");
    }
}
