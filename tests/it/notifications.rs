//! `watch --notify`, against a session bus of the test's own.
#![cfg(target_os = "linux")]

use std::process::Command;

use jiff::{SignedDuration, Timestamp};

use crate::attention::{api_error, question};
use crate::support::{Claude, Home, Process, append, has_prerequisite, wait_until, write};

const SERVICE: &str = "org.freedesktop.Notifications";

/// A bus that starts no services, and a monitor that prints each notification.
struct Bus {
    address: String,
    monitor: Process,
    _daemon: Process,
}

impl Bus {
    fn start(home: &Home) -> Option<Self> {
        let has_tools = ["dbus-daemon", "dbus-monitor", "dbus-test-tool"].iter().all(|it| which::which(it).is_ok());
        if !has_prerequisite("dbus-daemon, dbus-bin and dbus-tests", has_tools) {
            return None;
        }
        let (address, settings) = (format!("unix:path={}", home.join("bus").display()), home.join("bus.conf"));
        let policy = r#"<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>"#;
        write(
            &settings,
            format!(r#"<busconfig><listen>{address}</listen><policy context="default">{policy}</policy></busconfig>"#),
        );
        let daemon =
            Process::spawn(Command::new("dbus-daemon").args(["--print-address", "--config-file"]).arg(settings));
        daemon.wait_for_stdout("unix:");
        let rules = ["member=Notify", "member=NameOwnerChanged"];
        let monitor = Process::spawn(Command::new("dbus-monitor").args(["--address", &address]).args(rules));
        monitor.wait_for_stdout("NameLost");
        Some(Self { address, monitor, _daemon: daemon })
    }

    fn serve_notifications(&self) -> Process {
        let mut command = Command::new("dbus-test-tool");
        command.args(["echo", &format!("--name={SERVICE}")]).env("DBUS_SESSION_BUS_ADDRESS", &self.address);
        let service = Process::spawn(&mut command);
        self.monitor.wait_for_stdout(SERVICE);
        service
    }

    /// The title and body of each notification so far, once one has the text `last`.
    fn shown_until(&self, last: &str) -> Vec<String> {
        let shown = || -> Vec<String> {
            let texts = |call: &str| {
                let (_, texts) = call.split_once("string \"\"\n   string \"")?;
                Some(texts.split_once("\"\n   array [")?.0.replace("\"\n   string \"", ": "))
            };
            self.monitor.stdout().split("member=Notify").filter_map(texts).collect()
        };
        wait_until(&format!("a notification says {last:?}"), || shown().iter().any(|text| text.contains(last)));
        shown()
    }
}

fn watch(home: &Home, flags: &[&str], (variable, value): (&str, &str)) -> Process {
    let daemon = Process::spawn(home.command(&[&["watch", "--no-daemon"], flags].concat()).env(variable, value));
    daemon.wait_for_log("watching ");
    daemon
}

fn started_ago(id: &str, minutes: i64) -> Claude {
    Claude { now: Timestamp::now() - SignedDuration::from_mins(minutes), ..Claude::new(id) }
}

#[test]
fn each_occasion_notifies_once_with_masked_plain_text() {
    let home = Home::new();
    let Some(bus) = Bus::start(&home) else { return };
    let _service = bus.serve_notifications();
    let mut old = Claude::new("old");
    write(&old.path(&home), old.prompt("Long ago") + &question(&mut old, "Stale?").0);
    let daemon = watch(&home, &["--notify"], ("DBUS_SESSION_BUS_ADDRESS", &bus.address));

    let mut claude = started_ago("s1", 5);
    let path = claude.path(&home);
    append(&path, claude.turn("Glaze") + &claude.prompt("Fire"));
    let (asked, answered) =
        question(&mut claude, "Use <b>ghp_Zx81kQp0aLm3Vn7Rt5Yw2Ec9Ub4Hs6Jd1FgT</b>\u{0}\u{1b}[1m & é?");
    append(&path, asked);
    bus.shown_until("has a question");
    claude.now += SignedDuration::from_mins(3);
    append(&path, answered + &claude.reply("Fired."));
    bus.shown_until("finished");
    append(&path, claude.reply("And cooled."));
    home.sync();
    append(&path, claude.prompt("More"));
    claude.now += SignedDuration::from_secs(90);
    append(&path, api_error(&mut claude, "rate_limit", "Back at 3pm"));
    bus.shown_until("limit");
    append(&path, api_error(&mut claude, "rate_limit", "Still back at 3pm"));
    home.sync();

    let mut stuck = started_ago("s2", 1);
    let opening = stuck.prompt("Build");
    let failures: String = (0..30).map(|_| stuck.shell("make", "Exit code 2\nerror: no rule", false)).collect();
    append(&stuck.path(&home), opening + &failures);
    let shown = bus.shown_until("raised an alert");
    let [question, finished, limit, ..] = &shown[..] else { panic!("{shown:?}") };
    assert!(
        question.starts_with("claude in shop has a question: Use &lt;b&gt;") && question.ends_with("&amp; é?\nGlaze"),
        "{question}"
    );
    assert!(!question.contains("Zx81kQp0aLm3") && !question.contains('\u{1b}'), "{question}");
    assert_eq!(finished, "claude in shop finished after 3m 3s: Fired.\nGlaze");
    assert_eq!(limit, "claude in shop has hit a limit: Back at 3pm\nGlaze");
    assert!(shown[3].contains("raised an alert"), "{shown:?}");
    assert!(!daemon.stop().stderr.contains("cannot show"));
}

#[test]
fn the_setting_works_too_and_a_desktop_that_comes_later_is_used() {
    let (home, mut claude) = (Home::new(), Claude::live("s1"));
    let Some(bus) = Bus::start(&home) else { return };
    home.settings("[watch]\nnotify = true\nlong_turn = 2");
    let daemon = watch(&home, &[], ("XDG_RUNTIME_DIR", home.path().to_str().unwrap()));
    claude.say(&home, "one");
    daemon.wait_for_log(&format!("cannot show a notification: The name {SERVICE} was not provided"));
    let _service = bus.serve_notifications();
    append(&claude.path(&home), claude.prompt("two") + &question(&mut claude, "Now?").0);
    bus.shown_until("Now?");
    assert_eq!(daemon.stop().stderr.matches("cannot show").count(), 1);
}
