//! The monitor over a real archive, with a clock that the test turns.

use std::io::Write;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::analysis::monitor::event::Reason;
use crate::analysis::waste;
use crate::app::settings::Settings;
use crate::{Archive, Roots};

const MINUTE: u64 = 60;

/// A Claude Code session and the archive that holds it.
struct Scene {
    folder: TempDir,
    archive: Archive,
    store: Store,
    rules: Rules,
    lines: std::cell::Cell<u32>,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("projects/shop")).unwrap();
        let database = folder.path().join("sessions.db");
        let (archive, store) = (Archive::open(&database).unwrap(), Store::open(&database).unwrap());
        let scene = Self { folder, archive, store, rules: Rules::default(), lines: 0.into() };
        scene.line("user", json!({"content": "Fix the cart"}));
        scene
    }

    fn line(&self, kind: &str, message: Value) -> u32 {
        let number = self.lines.replace(self.lines.get() + 1);
        let path = self.folder.path().join("projects/shop/s1.jsonl");
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        writeln!(file, "{}", json!({"type": kind, "uuid": number.to_string(), "message": message})).unwrap();
        number
    }

    fn ask(&self, command: &str) -> u32 {
        let id = self.lines.get().to_string();
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
        self.line("assistant", json!({"id": id, "content": [call]}))
    }

    fn answer(&self, call: u32, output: &str, fails: bool) {
        let result =
            json!({"type": "tool_result", "tool_use_id": call.to_string(), "content": output, "is_error": fails});
        self.line("user", json!({"content": [result]}));
    }

    fn reply(&self) {
        self.line("assistant", json!({"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}));
    }

    /// Adds so many steps, of which the last `wasted` are blind retries.
    fn work(&self, steps: usize, wasted: usize) {
        for step in 0..steps {
            let fails = wasted > 0 && step + wasted + 1 >= steps;
            let command = if fails { "./deploy".to_owned() } else { format!("./task {}", self.lines.get()) };
            self.answer(self.ask(&command), if fails { "error: no key" } else { "done" }, fails);
        }
    }

    fn sync(&self) -> Session {
        self.archive.sync(&Roots::default().with("claude", self.folder.path().join("projects")).unwrap()).unwrap();
        self.store.find_session("s1").unwrap()
    }

    fn watch(&self) -> Watch<'_> {
        let limits = Limits { interval: Duration::from_secs(MINUTE), ..Settings::default().monitor.limits() };
        Watch::new(&self.store, &self.sync(), &self.rules, limits, Timestamp::now()).unwrap()
    }

    fn at(&self, second: u64, watch: &mut Watch) -> (Vec<Event>, Option<Ending>) {
        self.sync();
        watch.news();
        let elapsed = Duration::from_secs(second);
        let now = Now { elapsed, timestamp: watch.began_at + elapsed };
        let ending = watch.turn(now).unwrap();
        (watch.save(now).unwrap().into_iter().map(|entry| entry.event).collect(), ending)
    }

    fn alerts_at(&self, second: u64, watch: &mut Watch) -> Vec<Reason> {
        let events = self.at(second, watch).0.into_iter();
        events.filter_map(|event| if let Event::Alert(alert) = event { Some(alert.reason) } else { None }).collect()
    }
}

#[test]
fn crossing_alerts_between_checks_and_once_until_it_has_calmed() {
    let scene = Scene::new();
    scene.work(20, 3);
    let watch = &mut scene.watch();
    assert_eq!(scene.alerts_at(0, watch), [], "15% is not over 15%");
    scene.work(3, 2);
    assert_eq!(scene.alerts_at(4, watch), []);
    assert_eq!(scene.alerts_at(5, watch), [Reason::HighRate]);
    scene.work(12, 0);
    assert_eq!(scene.alerts_at(10, watch), []);
    scene.work(3, 2);
    assert_eq!(scene.alerts_at(MINUTE, watch), [], "it only dipped under the threshold");
    scene.work(25, 0);
    scene.work(6, 5);
    assert_eq!(scene.alerts_at(70, watch), [Reason::HighRate]);
}

#[test]
fn a_loop_late_in_a_long_session_alerts_by_the_recent_rate() {
    let scene = Scene::new();
    scene.work(400, 16);
    let [Event::Check(check), Event::Alert(alert)] = &scene.at(0, &mut scene.watch()).0[..] else { panic!() };
    assert_eq!((check.waste_rate.0, check.recent_rate.0), (0.04, 0.32));
    assert!(alert.message.starts_with("32.0% of the last 50 steps"), "{}", alert.message);
}

#[test]
fn three_rises_alert_once_with_advice_and_an_idle_check_does_not_break_them() {
    let scene = Scene::new();
    scene.work(40, 0);
    let watch = &mut scene.watch();
    scene.at(0, watch);
    for minute in [1, 2] {
        scene.work(3, 1);
        assert_eq!(scene.alerts_at(minute * MINUTE, watch), []);
    }
    assert_eq!(scene.alerts_at(3 * MINUTE, watch), []);
    scene.work(4, 2);
    let [Event::Check(check), Event::Alert(alert)] = &scene.at(4 * MINUTE, watch).0[..] else { panic!() };
    assert_eq!(
        (check.level, check.change.0, &check.emerging[..]),
        (Level::Note, 0.08, &["BLIND_RETRY".to_owned()][..])
    );
    assert_eq!(alert.reason, Reason::Rising);
    assert!(alert.advice.contains("`./deploy`") && alert.advice.contains("Stop repeating"), "{}", alert.advice);
    scene.work(3, 1);
    assert_eq!(scene.alerts_at(5 * MINUTE, watch), []);
}

#[test]
fn an_error_that_no_pattern_explains_alerts_once() {
    let scene = Scene::new();
    scene.work(20, 0);
    let watch = &mut scene.watch();
    for (round, expected) in [(0, &[][..]), (1, &[]), (2, &[Reason::UnexplainedFailure]), (3, &[])] {
        scene.answer(scene.ask(&format!("./upload {round}")), &format!("error: quota is {round} over"), true);
        scene.work(1, 0);
        assert_eq!(scene.alerts_at(round * 5, watch), expected);
    }
}

#[test]
fn it_ends_after_three_clean_checks_but_not_while_a_turn_is_stuck() {
    let scene = Scene::new();
    scene.work(5, 0);
    let watch = &mut scene.watch();
    for minute in 0..5 {
        assert_eq!(scene.at(minute * MINUTE, watch).1, None);
    }
    scene.work(5, 0);
    assert_eq!(scene.at(5 * MINUTE, watch).1, None);
    scene.reply();
    assert_eq!(scene.at(6 * MINUTE, watch).1, Some(Ending::Clean));
}

#[test]
fn it_ends_once_the_session_has_been_quiet_for_ten_minutes() {
    let scene = Scene::new();
    scene.work(20, 2);
    scene.reply();
    let watch = &mut scene.watch();
    for minute in 0..5 {
        assert_eq!(scene.at(minute * MINUTE, watch).1, None, "a note is not a clean check");
    }
    assert_eq!(scene.at(10 * MINUTE, watch).1, Some(Ending::Closed));
}

#[test]
fn what_cannot_be_stored_is_not_reported_and_only_the_probes_output_is_dropped() {
    let scene = Scene::new();
    let (watch, now) = (&mut scene.watch(), Now { elapsed: Duration::ZERO, timestamp: Timestamp::now() });
    watch.turn(now).unwrap();
    watch.record(now, Event::Probe { output: "1 file changed".to_owned(), truncated: false });
    let held = scene.store.write(now.timestamp).unwrap();
    assert!(watch.save(now).is_err());
    drop(held);
    assert!(matches!(watch.save(now).unwrap()[..], [TimelineEvent { event: Event::Check(_), .. }]));
}

#[test]
fn following_gives_the_score_of_a_fresh_reading_however_late_results_come() {
    const COMMANDS: [&str; 6] = ["./deploy", "cat a.py", "pytest", "sed -i s/a/b/ a.py", "bash -n a.sh", "rg cart"];
    for seed in 0..4 {
        let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(seed));
        let session = scene.sync().row;
        let (mut tracker, mut pending) = (Tracker::new(session, &scene.rules), Vec::new());
        for _ in 0..120 {
            match random.u8(..20) {
                0 => drop(scene.line("user", json!({"content": "Go on"}))),
                1 => scene.reply(),
                2..10 => pending.push(scene.ask(COMMANDS[random.usize(..COMMANDS.len())])),
                _ if pending.is_empty() => {}
                _ => scene.answer(pending.swap_remove(random.usize(..pending.len())), "error: no", random.bool()),
            }
            scene.sync();
            assert_eq!(
                tracker.update(&scene.store).unwrap(),
                waste::score(&scene.store, session, &scene.rules).unwrap()
            );
        }
        assert!(tracker.update(&scene.store).unwrap().wasted_steps > 0);
    }
}
