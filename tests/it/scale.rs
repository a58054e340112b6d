//! Time and memory stay in proportion for sources of an unusual size or shape.

use crate::support::{Claude, Home, Run, Views, append};

#[test]
#[cfg(target_os = "linux")]
fn a_tool_input_of_many_small_objects_takes_a_few_times_its_size_in_memory() {
    let (home, mut session) = (Home::new(), Claude::new("loader"));
    let path = session.say(&home, "load the rows");
    let daemon = home.watch(&[]);
    daemon.wait_for_log("stored ");
    let before = daemon.peak_memory();

    let rows = format!("[{}0]", r#"{"a":0},"#.repeat(500_000));
    append(&path, session.call("Load", serde_json::json!({"rows": "@"}), "ok", true).replace(r#""@""#, &rows));
    let sql = "SELECT input FROM tool_calls WHERE name = 'Load'";
    crate::support::wait_until("the call is stored", || !home.rows(sql).is_empty());
    assert!(home.value(sql) == format!(r#"{{"rows":{rows}}}"#));
    let growth = daemon.peak_memory() - before;
    assert!(growth < 40, "a line of 4 MB took {growth} MB");
}

/// The CPU seconds of a sync. The shell's `times` prints its children's on the last line, as `0m1.5s 0m0.2s`.
fn cpu_of_sync(home: &Home) -> f64 {
    let times = Run::of(&mut home.command_under(&["sh", "-c", r#""$0" "$@" && times"#], &["sync"]), "").ok();
    let seconds = |time: &str| {
        let (minutes, seconds) = time.trim_end_matches('s').split_once('m').unwrap();
        60.0 * minutes.parse::<f64>().unwrap() + seconds.parse::<f64>().unwrap()
    };
    times.lines().last().unwrap().split(' ').map(seconds).sum()
}

#[test]
fn many_forks_of_one_session_cost_about_as_much_as_unrelated_sessions() {
    const SESSIONS: usize = 1000;
    let [forks, unrelated] = [true, false].map(|are_forks| {
        let home = Home::new();
        let mut sessions: Vec<_> = (0..SESSIONS).map(|number| Claude::new(&format!("s{number}"))).collect();
        for session in &mut sessions {
            let mut source = Claude::new(if are_forks { "source" } else { &session.id });
            append(&session.path(&home), source.turn("context"));
            *session = source.fork(&session.id);
        }
        let costs = ["first", "second"].map(|prompt| {
            sessions.iter_mut().for_each(|session| drop(session.say(&home, &format!("{prompt} of {}", session.id))));
            cpu_of_sync(&home)
        });
        let turns = 2 * SESSIONS + if are_forks { 1 } else { SESSIONS };
        assert_eq!(home.value("SELECT count(event) FROM turns"), turns.to_string());
        costs
    });
    assert!(forks[0] < 2.0 * unrelated[0] && forks[1] < 2.0 * unrelated[1], "{forks:?} s against {unrelated:?} s");
}

#[test]
#[cfg(target_os = "linux")]
fn a_json_export_is_written_while_it_is_read() {
    let (home, mut session) = (Home::new(), Claude::new("long"));
    let prompt = "word ".repeat(800);
    append(&session.path(&home), (0..10_000).map(|_| session.prompt(&prompt)).collect::<String>());
    home.sync();
    let mut command = home.command(&["export", "long", "--json", "--reveal", "--no-sync"]);
    let mut export = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut output = export.stdout.take().unwrap();
    // The rest of the output does not fit the pipe, so the process is still there to be measured.
    std::io::Read::read_exact(&mut output, &mut vec![0; 39_000_000]).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", export.id())).unwrap();
    let held: u64 = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    drop(output);
    assert!(export.wait().unwrap().success(), "a closed pipe is success");
    assert!(held < 20_000, "40 MB of prompts took {held} kB");
}
