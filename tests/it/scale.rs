//! Time and memory stay in proportion for sources of an unusual size or shape.

use crate::support::{Claude, Home, Views, append};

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

#[test]
fn many_forks_of_one_session_count_their_shared_turn_once() {
    const FORKS: usize = 300;
    let home = Home::new();
    let fork = |number| {
        let (mut source, id) = (Claude::new("source"), format!("s{number}"));
        append(&Claude::new(&id).path(&home), source.turn("context"));
        source.fork(&id)
    };
    let mut forks: Vec<_> = (0..FORKS).map(fork).collect();
    for round in 1..=2 {
        forks.iter_mut().for_each(|fork| drop(fork.say(&home, &format!("prompt {round} of {}", fork.id))));
        home.sync();
        assert_eq!(home.value("SELECT count(event) FROM turns"), (1 + round * FORKS).to_string());
    }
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
