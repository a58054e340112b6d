//! Detects a file system that does not respond, such as a network mount whose server is gone.
//!
//! A call into such a file system cannot be cancelled. So the thread that makes it records its
//! [`Activity`], and another thread stops waiting once a [`Monitor`] sees no progress. The folder then
//! counts as stalled in the whole process until that call returns, so that no more threads get stuck.

use std::cell::RefCell;
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SendError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a single file system call may take.
const TIMEOUT: Duration = Duration::from_secs(5);

/// How often to check a thread that is waiting for the disk.
pub(crate) const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// The most that one check adds to a wait. A longer gap may mean that the process was suspended.
const LONGEST_GAP: Duration = Duration::from_secs(1);

/// Each stalled thread, with the number of steps that it had made when it stalled.
static STALLED: Mutex<Vec<(Activity, u64)>> = Mutex::new(Vec::new());

type Call = Box<dyn FnOnce() + Send>;

thread_local! {
    static ACTIVITY: RefCell<Option<Activity>> = const { RefCell::new(None) };
    /// The thread that runs this thread's [`call`]s.
    static HELPER: RefCell<Option<Sender<Call>>> = const { RefCell::new(None) };
}

/// One thread's use of the disk.
#[derive(Clone, Default)]
pub(crate) struct Activity(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    folder: PathBuf,
    is_waiting: bool,
    steps: u64,
}

impl Activity {
    /// Makes this the calling thread's activity, and names the folder that it uses from now on.
    pub fn attach(&self, folder: &Path) {
        folder.clone_into(&mut lock(&self.0).folder);
        ACTIVITY.set(Some(self.clone()));
    }

    /// Records whether the thread may be in a file system call. Returns the previous value.
    pub fn set_waiting(&self, is_waiting: bool) -> bool {
        let mut state = lock(&self.0);
        state.steps += 1;
        std::mem::replace(&mut state.is_waiting, is_waiting)
    }
}

/// Runs file system calls. Work that may be long must call [`progress`].
pub(crate) fn access<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(Activity, bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.set_waiting(self.1);
        }
    }
    let _restore = ACTIVITY.with_borrow(Clone::clone).map(|activity| {
        let was_waiting = activity.set_waiting(true);
        Restore(activity, was_waiting)
    });
    work()
}

/// Records that the calling thread is not stuck.
pub(crate) fn progress() {
    ACTIVITY.with_borrow(|activity| activity.iter().for_each(|activity| lock(&activity.0).steps += 1));
}

/// Makes each read an [`access`].
pub(crate) struct Monitored<R>(pub R);

impl<R: Read> Read for Monitored<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        access(|| self.0.read(buffer))
    }
}

/// Whether the path is in a folder where a thread is stuck.
pub(crate) fn is_stalled(path: &Path) -> bool {
    let mut stalled = lock(&STALLED);
    stalled.retain(|(activity, steps)| lock(&activity.0).steps == *steps);
    stalled.iter().any(|(activity, _)| path.starts_with(&lock(&activity.0).folder))
}

/// Runs `work` as an [`access`] to `folder` on another thread. Returns `None` if the folder is stalled.
pub(crate) fn call<T: Send + 'static>(folder: &Path, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    if is_stalled(folder) {
        return None;
    }
    let (mut monitor, (sender, result)) = (Monitor::new(), mpsc::channel());
    let (activity, folder) = (monitor.activity(), folder.to_owned());
    let helper = HELPER.take().unwrap_or_else(|| {
        let (helper, calls) = mpsc::channel::<Call>();
        // If no thread can be started, the call comes back and runs here.
        let _ = std::thread::Builder::new().spawn(move || calls.into_iter().for_each(|call| call()));
        helper
    });
    let sent = helper.send(Box::new(move || {
        activity.attach(&folder);
        drop(sender.send(catch_unwind(AssertUnwindSafe(|| access(work)))));
    }));
    if let Err(SendError(call)) = sent {
        call();
    }
    let result = monitor.wait(&result)?;
    HELPER.set(Some(helper));
    Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
}

/// `None` if the folder does not respond.
pub(crate) fn is_dir(folder: &Path) -> Option<bool> {
    let path = folder.to_owned();
    call(folder, move || path.is_dir())
}

/// Those of `folders` that are known not to exist, found in one [`call`]. If any stalls, none is returned.
pub(crate) fn absent(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    folders.retain(|folder| !is_stalled(folder));
    let Some(first) = folders.first().cloned() else { return folders };
    let absent = call(&first, move || {
        let activity = ACTIVITY.with_borrow(Clone::clone).unwrap_or_default();
        folders.retain(|folder| {
            activity.attach(folder);
            progress();
            folder.metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        });
        folders
    });
    absent.unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Idle,
    Waiting,
    Stalled,
}

/// Checks the activity of another thread.
pub(crate) struct Monitor {
    activity: Activity,
    steps: u64,
    checked_at: Instant,
    waited: Duration,
}

impl Monitor {
    pub fn new() -> Self {
        Self { activity: Activity::default(), steps: 0, checked_at: Instant::now(), waited: Duration::ZERO }
    }

    /// The handle for the other thread.
    pub fn activity(&self) -> Activity {
        self.activity.clone()
    }

    /// Marks the thread's folder as stalled if one call has taken too long.
    pub fn check(&mut self, now: Instant) -> Verdict {
        let State { is_waiting, steps, .. } = *lock(&self.activity.0);
        let gap = now.duration_since(std::mem::replace(&mut self.checked_at, now)).min(LONGEST_GAP);
        if std::mem::replace(&mut self.steps, steps) != steps || !is_waiting {
            self.waited = Duration::ZERO;
            return if is_waiting { Verdict::Waiting } else { Verdict::Idle };
        }
        if self.waited < TIMEOUT {
            self.waited += gap;
            if self.waited < TIMEOUT {
                return Verdict::Waiting;
            }
            lock(&STALLED).push((self.activity(), steps));
        }
        Verdict::Stalled
    }

    /// Waits for a message. Returns `None` if the thread stalls or the sender is dropped.
    pub fn wait<T>(&mut self, messages: &Receiver<T>) -> Option<T> {
        while self.check(Instant::now()) != Verdict::Stalled {
            match messages.recv_timeout(CHECK_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                message => return message.ok(),
            }
        }
        None
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_call_without_progress_stalls_its_folder_and_only_until_it_returns() {
        let (mut monitor, mut now, folder) = (Monitor::new(), Instant::now(), Path::new("/mount/a"));
        monitor.activity().attach(folder);
        let mut check_after = |seconds| {
            now += Duration::from_secs(seconds);
            monitor.check(now)
        };
        assert_eq!([1; 9].map(&mut check_after), [Verdict::Idle; 9]);
        access(|| {
            for _ in 0..9 {
                progress();
                assert_eq!(check_after(1), Verdict::Waiting);
            }
            assert_eq!(check_after(3600), Verdict::Waiting, "the process was suspended");
            assert_eq!([1; 4].map(&mut check_after)[2..], [Verdict::Waiting, Verdict::Stalled]);
            assert!(is_stalled(&folder.join("file")) && !is_stalled(Path::new("/mount/ab")));
            assert_eq!(call(folder, || ()), None);
        });
        assert_eq!(call(folder, || 7), Some(7));
    }
}
