//! Sources of an unusual size or shape cost no more than their share.

use serde_json::json;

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
    append(&path, session.call("Load", json!({"rows": "@"}), "ok", true).replace(r#""@""#, &rows));
    let sql = "SELECT input FROM tool_calls WHERE name = 'Load'";
    crate::support::wait_until("the call is stored", || !home.rows(sql).is_empty());
    assert!(home.value(sql) == format!(r#"{{"rows":{rows}}}"#));
    let growth = daemon.peak_memory() - before;
    assert!(growth < 40, "a line of 4 MB took {growth} MB");
}
