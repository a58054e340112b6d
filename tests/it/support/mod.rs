//! What the tests share: a scratch home in which to run the real binary, and transcripts to put in it.

mod home;
mod process;
mod transcripts;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

pub use home::{Home, Run};
pub use process::{Process, can_unshare};
pub use transcripts::{Claude, Codex};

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
