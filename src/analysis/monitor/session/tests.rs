//! Tests the monitor on a real archive, with a simulated clock.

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
struct Fixture {
    folder: TempDir,
    archive: Archive,
    store: Store,
    rules: Rules,
    lines: std::cell::Cell<u32>,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("projects/shop")).unwrap();
        let database = folder.path().join("sessions.db");
        let (archive, store) = (Archive::open(&database).unwrap(), Store::open(&database).unwrap());
        let fixture = Self { folder, archive, store, rules: Rules::default(), lines: 0.into() };
        fixture.line("user", json!({"content": "Fix the cart"}));
        fixture
    }

    fn line(&self, kind: &str, message: Value) -> u32 {
        let number = self.lines.replace(self.lines.get() + 1);
        let path = self.folder.path().join("projects/shop/s1.jsonl");
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        writeln!(file, "{}", json!({"type": kind, "uuid": number.to_string(), "message": message})).unwrap();
        number
    }

    fn add_call(&self, command: &str) -> u32 {
        let id = self.lines.get().to_string();
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
        self.line("assistant", json!({"id": id, "content": [call]}))
    }

    fn add_result(&self, call: u32, output: &str, fails: bool) {
        let result =
            json!({"type": "tool_result", "tool_use_id": call.to_string(), "content": output, "is_error": fails});
        self.line("user", json!({"content": [result]}));
    }

    fn reply(&self) {
        self.line("assistant", json!({"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}));
    }

    /// Adds `steps` steps, of which the last `wasted` are blind retries.
    fn add_steps(&self, steps: usize, wasted: usize) {
        for step in 0..steps {
            let fails = wasted > 0 && step + wasted + 1 >= steps;
            let command = if fails { "./deploy".to_owned() } else { format!("./task {}", self.lines.get()) };
            self.add_result(self.add_call(&command), if fails { "error: no key" } else { "done" }, fails);
        }
    }

    fn sync(&self) -> Session {
        self.archive.sync(&Roots::default().with("claude", self.folder.path().join("projects")).unwrap()).unwrap();
        self.store.find_session("s1").unwrap()
    }

    fn monitor(&self) -> SessionMonitor<'_> {
        let limits = Limits { interval: Duration::from_secs(MINUTE), ..Settings::default().monitor.limits() };
        SessionMonitor::new(&self.store, &self.sync(), &self.rules, limits, Timestamp::now()).unwrap()
    }

    fn tick_at(&self, second: u64, monitor: &mut SessionMonitor) -> (Vec<Event>, Option<StopReason>) {
        self.sync();
        monitor.on_commit();
        let elapsed = Duration::from_secs(second);
        let now = Now { elapsed, timestamp: monitor.began_at + elapsed };
        let ending = monitor.tick(now).unwrap();
        (monitor.save(now).unwrap().into_iter().map(|entry| entry.event).collect(), ending)
    }

    fn alerts_at(&self, second: u64, monitor: &mut SessionMonitor) -> Vec<Reason> {
        let events = self.tick_at(second, monitor).0.into_iter();
        events.filter_map(|event| if let Event::Alert(alert) = event { Some(alert.reason) } else { None }).collect()
    }
}

#[test]
fn a_high_rate_alerts_between_checks_and_again_only_after_staying_low() {
    let fixture = Fixture::new();
    fixture.add_steps(20, 3);
    let monitor = &mut fixture.monitor();
    assert_eq!(fixture.alerts_at(0, monitor), [], "15% is not over 15%");
    fixture.add_steps(3, 2);
    assert_eq!(fixture.alerts_at(4, monitor), []);
    assert_eq!(fixture.alerts_at(5, monitor), [Reason::HighRate]);
    fixture.add_steps(12, 0);
    assert_eq!(fixture.alerts_at(10, monitor), []);
    fixture.add_steps(3, 2);
    assert_eq!(fixture.alerts_at(MINUTE, monitor), [], "it only dipped under the threshold");
    fixture.add_steps(25, 0);
    fixture.add_steps(6, 5);
    assert_eq!(fixture.alerts_at(70, monitor), [Reason::HighRate]);
}

#[test]
fn a_loop_late_in_a_long_session_alerts_by_the_recent_rate() {
    let fixture = Fixture::new();
    fixture.add_steps(400, 16);
    let [Event::Check(check), Event::Alert(alert)] = &fixture.tick_at(0, &mut fixture.monitor()).0[..] else {
        panic!()
    };
    assert_eq!((check.waste_rate.0, check.recent_rate.0), (0.04, 0.32));
    assert!(alert.message.starts_with("32.0% of the last 50 steps"), "{}", alert.message);
}

#[test]
fn a_short_session_that_keeps_failing_the_same_way_alerts_once() {
    let fixture = Fixture::new();
    let build = |times, fails| {
        let output = if fails { "error[E0425]: cannot find value `cart`" } else { "Finished" };
        (0..times).for_each(|_| fixture.add_result(fixture.add_call("cargo build"), output, fails));
    };
    build(7, true);
    let monitor = &mut fixture.monitor();
    assert_eq!(fixture.alerts_at(0, monitor), []);
    build(1, true);
    let [Event::Alert(alert)] = &fixture.tick_at(5, monitor).0[..] else { panic!() };
    assert_eq!(alert.reason, Reason::Stuck);
    assert!(alert.message.contains("8 times: error[E0425]") && alert.advice.starts_with("Stop"), "{alert:?}");
    build(4, true);
    assert_eq!(fixture.alerts_at(10, monitor), []);
}

#[test]
fn failures_that_have_been_resolved_are_not_stuck() {
    let fixture = Fixture::new();
    fixture.add_steps(12, 11);
    fixture.add_result(fixture.add_call("./deploy"), "done", false);
    assert_eq!(fixture.alerts_at(0, &mut fixture.monitor()), []);
}

#[test]
fn three_rises_alert_once_with_advice_even_across_an_idle_check() {
    let fixture = Fixture::new();
    fixture.add_steps(40, 0);
    let monitor = &mut fixture.monitor();
    fixture.tick_at(0, monitor);
    for minute in [1, 2] {
        fixture.add_steps(3, 1);
        assert_eq!(fixture.alerts_at(minute * MINUTE, monitor), []);
    }
    assert_eq!(fixture.alerts_at(3 * MINUTE, monitor), []);
    fixture.add_steps(4, 2);
    let [Event::Check(check), Event::Alert(alert)] = &fixture.tick_at(4 * MINUTE, monitor).0[..] else { panic!() };
    assert_eq!(
        (check.level, check.change.0, &check.emerging[..]),
        (Level::Note, 0.08, &["BLIND_RETRY".to_owned()][..])
    );
    assert_eq!(alert.reason, Reason::Rising);
    assert!(alert.advice.contains("`./deploy`") && alert.advice.contains("Stop repeating"), "{}", alert.advice);
    fixture.add_steps(3, 1);
    assert_eq!(fixture.alerts_at(5 * MINUTE, monitor), []);
}

#[test]
fn an_error_that_no_pattern_explains_alerts_once() {
    let fixture = Fixture::new();
    fixture.add_steps(20, 0);
    let monitor = &mut fixture.monitor();
    for (round, expected) in [(0, &[][..]), (1, &[]), (2, &[Reason::UnexplainedFailure]), (3, &[])] {
        fixture.add_result(
            fixture.add_call(&format!("./upload {round}")),
            &format!("error: quota is {round} over"),
            true,
        );
        fixture.add_steps(1, 0);
        assert_eq!(fixture.alerts_at(round * 5, monitor), expected);
    }
}

#[test]
fn the_monitor_ends_after_three_clean_checks_but_not_while_a_turn_is_stuck() {
    let fixture = Fixture::new();
    fixture.add_steps(5, 0);
    let monitor = &mut fixture.monitor();
    for minute in 0..5 {
        assert_eq!(fixture.tick_at(minute * MINUTE, monitor).1, None);
    }
    fixture.add_steps(5, 0);
    assert_eq!(fixture.tick_at(5 * MINUTE, monitor).1, None);
    fixture.reply();
    assert_eq!(fixture.tick_at(6 * MINUTE, monitor).1, Some(StopReason::Clean));
}

#[test]
fn the_monitor_ends_after_the_session_is_idle_for_ten_minutes() {
    let fixture = Fixture::new();
    fixture.add_steps(20, 2);
    fixture.reply();
    let monitor = &mut fixture.monitor();
    for minute in 0..5 {
        assert_eq!(fixture.tick_at(minute * MINUTE, monitor).1, None, "a note is not a clean check");
    }
    assert_eq!(fixture.tick_at(10 * MINUTE, monitor).1, Some(StopReason::Closed));
}

#[test]
fn a_failed_save_reports_nothing_and_drops_only_probe_output() {
    let fixture = Fixture::new();
    let (monitor, now) = (&mut fixture.monitor(), Now { elapsed: Duration::ZERO, timestamp: Timestamp::now() });
    monitor.tick(now).unwrap();
    monitor.record(now, Event::Probe { output: "1 file changed".to_owned(), truncated: false });
    let held = fixture.store.write(now.timestamp).unwrap();
    assert!(monitor.save(now).is_err());
    drop(held);
    assert!(matches!(monitor.save(now).unwrap()[..], [TimelineEvent { event: Event::Check(_), .. }]));
}

#[test]
fn incremental_scores_equal_full_scores_when_results_arrive_late() {
    const COMMANDS: [&str; 6] = ["./deploy", "cat a.py", "pytest", "sed -i s/a/b/ a.py", "bash -n a.sh", "rg cart"];
    for seed in 0..4 {
        let (fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(seed));
        let session = fixture.sync().row;
        let (mut tracker, mut pending) = (Tracker::new(session, &fixture.rules), Vec::new());
        for _ in 0..120 {
            match random.u8(..20) {
                0 => drop(fixture.line("user", json!({"content": "Go on"}))),
                1 => fixture.reply(),
                2..10 => pending.push(fixture.add_call(COMMANDS[random.usize(..COMMANDS.len())])),
                _ if pending.is_empty() => {}
                _ => fixture.add_result(pending.swap_remove(random.usize(..pending.len())), "error: no", random.bool()),
            }
            fixture.sync();
            assert_eq!(
                tracker.update(&fixture.store).unwrap(),
                waste::score(&fixture.store, session, &fixture.rules).unwrap()
            );
        }
        assert!(tracker.update(&fixture.store).unwrap().wasted_steps > 0);
    }
}
