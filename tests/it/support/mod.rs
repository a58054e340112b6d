//! What the tests share: a scratch home in which to run the real binary, and transcripts to put in it.

mod home;
mod process;
mod transcripts;
mod views;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

pub use home::Home;
pub use process::{Process, Run, can_unshare};
pub use transcripts::{Claude, Codex, split_last_line};
pub use views::Views;

/// Long enough for a machine that is busy with other things. A passing test never waits it out.
const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Returns `is_there`. What a test needs may be missing, and then it says so, but not in CI.
pub fn has_prerequisite(need: &str, is_there: bool) -> bool {
    if !is_there {
        assert!(std::env::var_os("CI").is_none(), "CI must have {need}");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Written directly, since the test harness hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "skipped {test}: it needs {need}");
    }
    is_there
}

/// Makes the file and its folders if need be.
pub fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// Makes the file and its folders, or rewrites it in place.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Sets a file's modification time this far back.
pub fn age(path: &Path, by: Duration) {
    fs::File::open(path).unwrap().set_modified(std::time::SystemTime::now() - by).unwrap();
}
