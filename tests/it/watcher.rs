//! The watcher as a library, over real folders and the real kernel.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wakelog::watch::{Builder, EntryKind, Error, Exclusions, PollCause, Root, Watcher};

const TIMEOUT: Duration = Duration::from_secs(30);
const NEVER: Duration = Duration::from_secs(3600);

/// A watcher that relies on events and never polls.
fn events_only() -> Builder {
    Watcher::builder().debounce(Duration::from_millis(20)).poll_interval(NEVER)
}

fn events_and_polling() -> Builder {
    events_only().poll_interval(Duration::from_millis(30))
}

struct Fixture {
    watcher: Watcher,
    batches: Receiver<Vec<PathBuf>>,
    home: TempDir,
    /// Everything that was expected so far. A late event may report any of it again.
    expected: BTreeSet<PathBuf>,
}

impl Fixture {
    /// Creates the files in a temporary folder, and starts a watcher with no roots.
    fn new(builder: Builder, files: &[&str]) -> Self {
        let (sender, batches) = mpsc::channel();
        let watcher = builder.start(move |batch| drop(sender.send(batch))).unwrap();
        let fixture = Self { watcher, batches, home: tempfile::tempdir().unwrap(), expected: BTreeSet::new() };
        fixture.append(files);
        fixture
    }

    /// Like `new`, but also watches `root`.
    fn watching(builder: Builder, files: &[&str]) -> Self {
        let fixture = Self::new(builder, files);
        fixture.watcher.watch(Root::recursive(fixture.at("root"))).unwrap();
        fixture
    }

    fn at(&self, path: &str) -> PathBuf {
        self.home.path().join(path)
    }

    fn append(&self, files: &[&str]) {
        for file in files {
            fs::create_dir_all(self.at(file).parent().unwrap()).unwrap();
            File::options().create(true).append(true).open(self.at(file)).unwrap().write_all(b"line\n").unwrap();
        }
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.at(from), self.at(to)).unwrap();
    }

    /// Waits until all these files are reported, and fails if an unexpected one is.
    #[track_caller]
    fn expect(&mut self, files: &[&str]) {
        let mut missing: BTreeSet<_> = files.iter().map(|file| self.at(file)).collect();
        self.expected.extend(missing.iter().cloned());
        while !missing.is_empty() {
            let Ok(batch) = self.batches.recv_timeout(TIMEOUT) else { panic!("never reported: {missing:?}") };
            self.check(&batch);
            missing.retain(|path| !batch.contains(path));
        }
    }

    #[track_caller]
    fn append_and_expect(&mut self, files: &[&str]) {
        self.append(files);
        self.expect(files);
    }

    #[track_caller]
    fn expect_nothing_else(self) {
        self.watcher.stop();
        self.batches.try_iter().for_each(|batch| self.check(&batch));
    }

    #[track_caller]
    fn check(&self, batch: &[PathBuf]) {
        assert_eq!(batch.iter().collect::<BTreeSet<_>>().len(), batch.len(), "a path twice in {batch:?}");
        assert!(!batch.is_empty() && batch.iter().all(|path| self.expected.contains(path)), "unexpected: {batch:?}");
    }

    fn polled(&self) -> Vec<(PathBuf, PollCause)> {
        self.watcher.coverage().polled.into_iter().map(|polled| (polled.path, polled.cause)).collect()
    }
}

#[test]
fn reports_files_that_are_created_changed_and_removed() {
    for builder in [events_only(), events_and_polling().poll_only(true)] {
        let mut fixture = Fixture::watching(builder, &["root/a/grows", "root/a/goes", "root/a/stays"]);
        fixture.append(&["root/a/grows", "root/new"]);
        fs::remove_file(fixture.at("root/a/goes")).unwrap();
        fixture.expect(&["root/a/grows", "root/a/goes", "root/new"]);
        fixture.expect_nothing_else();
    }
}

#[test]
fn a_tree_made_at_once_is_listed_and_watched() {
    let mut fixture = Fixture::watching(events_only(), &["root/old"]);
    fixture.append_and_expect(&["root/a/b/c/one", "root/a/two"]);
    fixture.append_and_expect(&["root/a/b/c/three"]);
    fixture.expect_nothing_else();
}

#[test]
fn a_renamed_folder_reports_its_files_under_both_names() {
    let mut fixture = Fixture::watching(events_only(), &["root/old/deep/log"]);
    fixture.rename("root/old", "root/new");
    fixture.expect(&["root/old/deep/log", "root/new/deep/log"]);
    fixture.append_and_expect(&["root/new/deep/next"]);
    fixture.rename("root/new", "away");
    fixture.expect(&["root/new/deep/log", "root/new/deep/next"]);
    fixture.append(&["away/deep/unseen"]);
    fixture.expect_nothing_else();
}

#[test]
fn a_folder_that_is_removed_and_made_again_is_watched_again() {
    let mut fixture = Fixture::watching(events_only(), &["root/a/old"]);
    fs::remove_dir_all(fixture.at("root/a")).unwrap();
    fixture.append(&["root/a/new"]);
    fixture.expect(&["root/a/old", "root/a/new"]);
    fixture.append_and_expect(&["root/a/next"]);
}

#[test]
fn a_root_is_picked_up_whenever_it_appears() {
    let mut fixture = Fixture::watching(events_and_polling(), &[]);
    fixture.append_and_expect(&["root/a/first"]);
    fs::remove_dir_all(fixture.at("root")).unwrap();
    fixture.expect(&["root/a/first"]);
    fixture.append_and_expect(&["root/a/second"]);
    fixture.append_and_expect(&["root/a/third"]);
}

#[test]
fn a_file_replaced_by_rename_is_reported_and_its_temporary_file_is_not() {
    let mut fixture = Fixture::watching(events_only(), &["root/log"]);
    fixture.append(&["root/log.tmp"]);
    fixture.rename("root/log.tmp", "root/log");
    fixture.expect(&["root/log"]);
    fixture.expect_nothing_else();
}

#[test]
fn a_writer_that_never_pauses_is_reported() {
    let fixture = Fixture::watching(events_only().debounce(Duration::from_millis(400)), &["root/log"]);
    let mut file = File::options().append(true).open(fixture.at("root/log")).unwrap();
    let began = Instant::now();
    let batch = loop {
        file.write_all(b"line\n").unwrap();
        if let Ok(batch) = fixture.batches.recv_timeout(Duration::from_millis(10)) {
            break batch;
        }
        assert!(began.elapsed() < TIMEOUT, "starved");
    };
    assert_eq!(batch, [fixture.at("root/log")]);
}

#[test]
fn what_is_excluded_is_neither_watched_nor_reported() {
    let exclusions = Exclusions::new(Exclusions::DEFAULT_GLOBS.iter().copied().chain(["./a/cache/"])).unwrap();
    let mut fixture = Fixture::new(events_only().exclusions(exclusions), &["tmp/root/.git/x", "tmp/root/a/cache/x"]);
    fixture.watcher.watch(Root::recursive(fixture.at("tmp/root"))).unwrap();
    fixture.append(&["tmp/root/.git/x", "tmp/root/a/cache/x", "tmp/root/a/node_modules/b/x", "tmp/root/a/tmp/x"]);
    fixture.append_and_expect(&["tmp/root/a/log"]);
    assert!(fixture.watcher.coverage().watches <= 2);
    fixture.expect_nothing_else();
}

#[test]
fn equal_and_nested_roots_each_keep_their_own_rules() {
    let ending = |end: &'static str| {
        move |path: &Path, kind| kind == EntryKind::Folder || path.extension().is_some_and(|found| found == end)
    };
    let mut fixture = Fixture::new(events_only(), &["root/inner/deep/old"]);
    fixture.watcher.watch(Root::recursive(fixture.at("root")).filter(ending("log"))).unwrap();
    fixture.watcher.watch(Root::shallow(fixture.at("root")).filter(ending("idx"))).unwrap();
    fixture.watcher.watch(Root::shallow(fixture.at("root/inner"))).unwrap();
    fixture.append(&["root/a.txt", "root/new/a.idx", "root/inner/deep/a.txt"]);
    fixture.append_and_expect(&["root/a.log", "root/a.idx", "root/inner/a.txt", "root/inner/a.log", "root/new/a.log"]);
    fixture.expect_nothing_else();
}

#[test]
fn links_are_followed_once_and_loops_and_special_files_are_skipped() {
    let mut fixture = Fixture::new(events_only(), &["real/z/log", "away/log", "lone", "beside"]);
    for (link, target) in [
        ("root", "real"),
        ("real/alias", "z"),
        ("real/folder", "../away"),
        ("real/twin", "../away"),
        ("real/file", "../lone"),
        ("real/dangling", "nowhere"),
        ("real/z/loop", "../.."),
    ] {
        symlink(target, fixture.at(link)).unwrap();
    }
    fixture.watcher.watch(Root::recursive(fixture.at("root"))).unwrap();
    nix::unistd::mkfifo(&fixture.at("real/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fixture.append(&["real/z/log", "away/log", "lone", "beside", "later/log"]);
    symlink("../later", fixture.at("real/later")).unwrap();
    fixture.expect(&["root/z/log", "root/folder/log", "root/file", "root/later/log"]);
    fixture.append(&["later/next"]);
    fixture.expect(&["root/later/next"]);
    fixture.expect_nothing_else();
}

#[test]
fn stopping_flushes_what_is_pending_and_may_be_repeated() {
    for builder in [events_only().debounce(NEVER), events_only().poll_only(true)] {
        let fixture = Fixture::watching(builder, &["root/log"]);
        fixture.append(&["root/log", "root/log", "root/new/log"]);
        fixture.watcher.stop();
        fixture.watcher.stop();
        assert_eq!(
            fixture.batches.try_iter().collect::<Vec<_>>(),
            [[fixture.at("root/log"), fixture.at("root/new/log")]]
        );
        assert!(matches!(fixture.watcher.watch(Root::shallow(fixture.at("root"))), Err(Error::Stopped)));
    }
}

#[test]
fn callbacks_and_filters_that_panic_do_not_stop_the_watcher() {
    let home = tempfile::tempdir().unwrap();
    let (sender, batches) = mpsc::channel();
    let on_change = move |batch| {
        sender.send(batch).unwrap();
        panic!("in on_change");
    };
    let watcher = events_only().on_coverage(|_| panic!("in on_coverage")).start(on_change).unwrap();
    let wanted = |path: &Path, _| if path == "bad" { panic!("in the filter") } else { true };
    watcher.watch(Root::recursive(home.path()).filter(wanted)).unwrap();
    fs::write(home.path().join("bad"), "").unwrap();
    for file in ["first", "second"].map(|name| home.path().join(name)) {
        fs::write(&file, "").unwrap();
        while !batches.recv_timeout(TIMEOUT).unwrap().contains(&file) {}
    }
}

#[test]
fn a_callback_may_stop_its_own_watcher() {
    let home = tempfile::tempdir().unwrap();
    let own = Arc::new(OnceLock::<Weak<Watcher>>::new());
    let (handle, (sender, stopped)) = (Arc::clone(&own), mpsc::channel());
    let on_change = move |_| {
        handle.wait().upgrade().inspect(|watcher| watcher.stop());
        let _ = sender.send(());
    };
    let watcher = Arc::new(events_only().start(on_change).unwrap());
    own.set(Arc::downgrade(&watcher)).unwrap();
    watcher.watch(Root::shallow(home.path())).unwrap();
    fs::write(home.path().join("log"), "").unwrap();
    stopped.recv_timeout(TIMEOUT).unwrap();
    assert!(matches!(watcher.watch(Root::shallow(home.path())), Err(Error::Stopped)));
}

#[test]
fn an_append_checks_no_other_path() {
    let files: Vec<_> = (0..100).map(|n| format!("root/{}/{n}", n % 5)).collect();
    let mut fixture = Fixture::new(events_only(), &files.iter().map(String::as_str).collect::<Vec<_>>());
    let others = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&others);
    let count = move |path: &Path, _| {
        counter.fetch_add(usize::from(path != "0/0"), Ordering::Relaxed);
        true
    };
    fixture.watcher.watch(Root::recursive(fixture.at("root")).filter(count)).unwrap();
    assert_eq!(others.swap(0, Ordering::Relaxed), 104);
    fixture.append_and_expect(&["root/0/0"]);
    assert_eq!(others.load(Ordering::Relaxed), 0);
}

#[test]
fn polling_on_request_takes_no_watch_and_says_so() {
    let (sender, reported) = mpsc::channel();
    let builder = events_only().poll_only(true).on_coverage(move |coverage| drop(sender.send(coverage.clone())));
    let fixture = Fixture::watching(builder, &["root/a/log"]);
    assert_eq!(fixture.polled(), [(fixture.at("root"), PollCause::Requested)]);
    assert_eq!(fixture.watcher.coverage().watches, 0);
    assert_eq!(reported.try_iter().collect::<Vec<_>>(), [fixture.watcher.coverage()]);
}

/// Tests for inotify, where each folder takes its own watch.
#[cfg(target_os = "linux")]
mod inotify {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use wakelog::watch::Coverage;

    use super::*;
    use crate::support::has_prerequisite;

    /// Runs `test` in a process and a user namespace of its own, whose limits it may lower.
    fn isolated(test: fn()) {
        const INSIDE: &str = "WAKELOG_TEST_ISOLATED";
        if std::env::var_os(INSIDE).is_some() {
            return test();
        }
        let probe = ["-Ur", "sh", "-c", "echo 1 > /proc/sys/user/max_inotify_watches"];
        let can_set_limits = Command::new("unshare").args(probe).output().is_ok_and(|output| output.status.success());
        if !has_prerequisite("user namespaces with their own inotify limits (unshare -Ur)", can_set_limits) {
            return;
        }
        let name = std::thread::current().name().unwrap().to_owned();
        let mut command = Command::new("unshare");
        command.arg("-Ur").arg(std::env::current_exe().unwrap()).args(["--exact", &name]).env(INSIDE, "1");
        let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(report.contains("ok. 1 passed"), "{report}");
    }

    fn set_limit(name: &str, value: u32) {
        fs::write(format!("/proc/sys/user/max_inotify_{name}"), value.to_string()).unwrap();
    }

    fn expect_no_polling(fixture: &Fixture) {
        let began = Instant::now();
        while !fixture.polled().is_empty() {
            assert!(began.elapsed() < TIMEOUT, "still polling {:?}", fixture.polled());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[test]
    fn exactly_the_subtrees_beyond_the_budget_are_polled() {
        let mut fixture = Fixture::watching(events_and_polling().max_watches(2), &["root/a/b/c/log"]);
        assert_eq!(fixture.polled(), [(fixture.at("root/a/b"), PollCause::BudgetSpent)]);
        fixture.append_and_expect(&["root/a/b/c/log", "root/a/b/d/log", "root/e/log"]);
        assert_eq!(fixture.watcher.coverage().watches, 2);
    }

    #[test]
    fn a_root_keeps_to_its_own_budget() {
        let mut fixture = Fixture::new(events_and_polling(), &["small/a/log", "large/a/log"]);
        fixture.watcher.watch(Root::budgeted(fixture.at("small"), 1)).unwrap();
        fixture.watcher.watch(Root::recursive(fixture.at("large"))).unwrap();
        assert_eq!(fixture.polled(), [(fixture.at("small/a"), PollCause::RootBudgetSpent)]);
        fixture.append_and_expect(&["small/a/log", "large/a/log"]);
    }

    #[test]
    fn coverage_of_a_name_that_is_not_utf8_can_be_saved_and_read() {
        let fixture = Fixture::new(events_only().max_watches(0), &[]);
        let root = fixture.home.path().join(OsStr::from_bytes(b"caf\xe9"));
        fs::create_dir(&root).unwrap();
        fixture.watcher.watch(Root::recursive(&root)).unwrap();
        let read: Coverage =
            serde_json::from_str(&serde_json::to_string(&fixture.watcher.coverage()).unwrap()).unwrap();
        assert_eq!(read.polled[0].path, fixture.at("caf\u{fffd}"));
    }

    #[test]
    fn polls_while_the_kernel_is_out_of_watches() {
        isolated(|| {
            set_limit("watches", 2);
            let mut fixture = Fixture::watching(events_and_polling().max_watches(99), &["root/a/b/c/log"]);
            assert_eq!(fixture.polled(), [(fixture.at("root/a/b"), PollCause::KernelLimit)]);
            fixture.append_and_expect(&["root/a/b/c/log", "root/new/log"]);
            set_limit("watches", 99);
            expect_no_polling(&fixture);
            fixture.append_and_expect(&["root/a/b/c/next"]);
        });
    }

    #[test]
    fn polls_while_the_kernel_is_out_of_instances() {
        isolated(|| {
            set_limit("instances", 0);
            let mut fixture = Fixture::watching(events_and_polling(), &["root/a/log"]);
            assert_eq!(fixture.polled(), [(fixture.at("root"), PollCause::EventsUnavailable)]);
            fixture.append_and_expect(&["root/a/log"]);
            set_limit("instances", 1);
            expect_no_polling(&fixture);
            fixture.append_and_expect(&["root/a/next"]);
        });
    }

    #[test]
    fn an_overflow_of_the_queue_loses_nothing() {
        // The kernel merges consecutive identical events, so the writes alternate between two files.
        const WHILE_STOPPED: &str = r#"
            kill -STOP $PPID
            while grep -h ^State /proc/$PPID/task/*/status | grep -qv stopped; do :; done
            left=$(cat /proc/sys/fs/inotify/max_queued_events)
            while [ $((left -= 1)) -gt 0 ]; do echo >> a.tmp; echo >> b.tmp; done
            echo >> log; mkdir new; echo >> new/log
            kill -CONT $PPID"#;
        isolated(|| {
            let mut fixture = Fixture::watching(events_only(), &["root/log", "root/same"]);
            Command::new("sh").args(["-c", WHILE_STOPPED]).current_dir(fixture.at("root")).status().unwrap();
            fixture.expect(&["root/log", "root/new/log"]);
            fixture.append_and_expect(&["root/new/next"]);
            fixture.expect_nothing_else();
        });
    }
}
