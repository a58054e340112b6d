//! The daemon stores transcripts from agent folders that are created after it starts.

use crate::fixtures;
use crate::support::{Home, Views, wait_until, write};

#[test]
fn files_written_under_the_daemon_give_the_rows_of_a_sync() {
    let agents = ["gemini", "copilot", "cursor", "pi", "qwen", "cline", "roo", "droid", "kimi", "grok", "amp"];
    let files: Vec<_> =
        agents.into_iter().flat_map(fixtures::files).filter(|file| !file.has_extension("sql")).collect();
    let (live, synced) = (Home::new(), Home::new());
    files.iter().for_each(|file| file.install(&synced));
    synced.sync();

    let _daemon = live.watch(&["--interval", "1"]);
    for file in &files {
        write(&live.join(&file.path), &file.text.as_bytes()[..file.text.len() / 2]);
    }
    live.wait_for_rows("SELECT count(*) FROM file_states", &[&files.len().to_string()]);
    files.iter().for_each(|file| file.install(&live));
    let expected = synced.contents();
    wait_until("the daemon has caught up", || live.contents() == expected);
}
