//! What the tests share: a scratch home in which to run the real binary, and transcripts to put in it.

mod browser;
mod home;
mod process;
mod terminal;
mod transcripts;
mod viewer;
mod views;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use home::Home;
pub use process::{Process, Run, can_unshare};
pub use terminal::Terminal;
pub use transcripts::{Claude, Codex, split_last_line};
pub use viewer::Viewer;
pub use views::Views;

/// The limit on each wait. It is long to allow for a busy machine, and only a failing test reaches it.
const TIMEOUT: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Returns `is_available`. A missing prerequisite fails the test in CI, and prints a skip notice elsewhere.
pub fn has_prerequisite(prerequisite: &str, is_available: bool) -> bool {
    if !is_available {
        assert!(std::env::var_os("CI").is_none(), "CI must have {prerequisite}");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // The harness hides what a passing test prints, so write directly. One write keeps the line whole.
        let _ = std::io::stderr().write_all(format!("skipped {test}: it needs {prerequisite}\n").as_bytes());
    }
    is_available
}

/// Appends to a file, creating it and its folders if necessary.
pub fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// Creates a file and its folders, or overwrites the file in place.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Sets a file's modification time to `by` before now.
pub fn age(path: &Path, by: Duration) {
    fs::File::open(path).unwrap().set_modified(std::time::SystemTime::now() - by).unwrap();
}
