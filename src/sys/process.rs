//! Runs a user's program: never through a shell, and never for longer than it was given.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);

/// The most that is read in one go. It is also the most that a pipe can be made to hold.
const PIPEFUL: u64 = 1 << 20;

/// How to run a program.
pub(crate) struct Run<'a> {
    /// Its standard input. It need not read it.
    pub input: &'a [u8],
    pub time_limit: Duration,
    /// Asked several times a second; the program is ended once it says yes.
    pub stop: &'a dyn Fn() -> bool,
    /// How many bytes to keep of each output. With `None` it writes where this process does.
    pub capture: Option<usize>,
}

pub(crate) struct Outcome {
    pub end: End,
    /// The start of its standard output.
    pub stdout: Vec<u8>,
    /// The end of its standard error, which is where a program says why it gave up.
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Exited(ExitStatus),
    TimedOut(Duration),
    Stopped,
}

impl End {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

/// Reads on from the program's name.
impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(status) => match status.code() {
                Some(code) => write!(f, "exited with {code}"),
                None => write!(f, "was killed by signal {}", status.signal().unwrap_or_default()),
            },
            Self::TimedOut(limit) => {
                write!(f, "did not finish within {} s", limit.as_secs_f64())
            }
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

impl Run<'_> {
    /// The program gets a process group of its own, so that all it started ends with it when it
    /// is cut short. What a program that exits by itself leaves running is left alone.
    pub fn run(&self, command: &mut Command) -> io::Result<Outcome> {
        let output = || if self.capture.is_some() { Stdio::piped() } else { Stdio::inherit() };
        command.stdin(Stdio::piped()).stdout(output()).stderr(output()).process_group(0);
        let mut child = command.spawn()?;
        let outcome = self.attend(&mut child);
        if !matches!(outcome, Ok(Outcome { end: End::Exited(_), .. })) {
            terminate(&mut child)?;
        }
        outcome
    }

    fn attend(&self, child: &mut Child) -> io::Result<Outcome> {
        let (started, limit) = (Instant::now(), self.capture.unwrap_or_default());
        let mut input = self.input;
        let (mut stdin, mut stdout, mut stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        for pipe in [fd(&stdin), fd(&stdout), fd(&stderr)].into_iter().flatten() {
            fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        let (mut printed, mut complained) = (Vec::new(), Vec::new());
        let end = loop {
            // Asked first, so that all it wrote before it exited is read below.
            let status = child.try_wait()?;
            send(&mut stdin, &mut input)?;
            receive(&mut stdout, &mut printed)?;
            receive(&mut stderr, &mut complained)?;
            printed.truncate(limit);
            complained.drain(..complained.len().saturating_sub(limit));

            if let Some(status) = status {
                break End::Exited(status);
            } else if started.elapsed() >= self.time_limit {
                break End::TimedOut(self.time_limit);
            } else if (self.stop)() {
                break End::Stopped;
            }
            let readable = [fd(&stdout), fd(&stderr)].map(|pipe| (pipe, PollFlags::POLLIN));
            let mut pipes: Vec<_> = (readable.into_iter())
                .chain([(fd(&stdin), PollFlags::POLLOUT)])
                .filter_map(|(pipe, ready)| Some(PollFd::new(pipe?, ready)))
                .collect();
            // No portable descriptor tells of an exit. Looking less often as it runs on is cheap.
            let pause = (started.elapsed().as_millis() / 8).clamp(1, 100) as u8;
            match poll(&mut pipes, PollTimeout::from(pause)) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        };
        Ok(Outcome { end, stdout: printed, stderr: complained })
    }
}

fn fd(pipe: &Option<impl AsFd>) -> Option<BorrowedFd<'_>> {
    pipe.as_ref().map(AsFd::as_fd)
}

/// Writes what the pipe has room for, and closes it after the last byte.
fn send(pipe: &mut Option<impl Write>, input: &mut &[u8]) -> io::Result<()> {
    while let Some(open) = pipe.as_mut().filter(|_| !input.is_empty()) {
        match open.write(input) {
            Ok(written) => *input = &input[written..],
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            Err(error) => return Err(error),
        }
    }
    *pipe = None;
    Ok(())
}

/// Reads what the pipe holds, and closes it at its end.
fn receive(pipe: &mut Option<impl Read>, into: &mut Vec<u8>) -> io::Result<()> {
    let Some(open) = pipe else { return Ok(()) };
    match open.take(PIPEFUL).read_to_end(into) {
        Ok(read) if (read as u64) < PIPEFUL => *pipe = None,
        Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    Ok(())
}

fn terminate(child: &mut Child) -> io::Result<()> {
    let (group, asked) = (Pid::from_raw(child.id() as i32), Instant::now());
    // These fail only when nothing is left to signal.
    let _ = killpg(group, Signal::SIGTERM);
    while child.try_wait()?.is_none() && asked.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = killpg(group, Signal::SIGKILL);
    // It may have left its group.
    child.kill()?;
    child.wait().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENT: Run = Run { input: b"", time_limit: Duration::MAX, stop: &|| false, capture: Some(1 << 22) };

    fn script(text: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", text]);
        command
    }

    #[test]
    fn input_larger_than_a_pipe_comes_back_whole_or_may_go_unread() {
        let input = b"0123456789".repeat(300_000);
        let run = Run { input: &input, ..PATIENT };
        assert!(run.run(&mut Command::new("cat")).unwrap().stdout == input);
        assert!(run.run(&mut Command::new("true")).unwrap().end.is_success());
    }

    #[test]
    fn the_start_of_stdout_and_the_end_of_stderr_are_kept() {
        let run = Run { capture: Some(3), ..PATIENT };
        let outcome = run.run(&mut script("printf abcdef; printf uvwxyz >&2; exit 7")).unwrap();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), (&b"abc"[..], &b"xyz"[..]));
        assert_eq!(outcome.end.to_string(), "exited with 7");
    }

    #[test]
    fn a_program_that_never_stops_writing_times_out() {
        let run = Run { time_limit: Duration::from_millis(50), capture: Some(8), ..PATIENT };
        assert_eq!(run.run(&mut Command::new("yes")).unwrap().end, End::TimedOut(run.time_limit));
    }

    #[test]
    fn stopping_ends_the_whole_group_even_if_it_ignores_sigterm() {
        let folder = tempfile::tempdir().unwrap();
        let (fifo, ready) = (folder.path().join("fifo"), folder.path().join("ready"));
        nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
        // The read ends only once every process that holds the other end has gone.
        let held = std::thread::spawn(move || std::fs::read(fifo).unwrap());
        let mut command = script("trap '' TERM; exec 3>fifo; sleep 9999 & touch ready; wait");
        let run = Run { stop: &|| ready.exists(), ..PATIENT };
        assert_eq!(run.run(command.current_dir(&folder)).unwrap().end, End::Stopped);
        assert!(held.join().unwrap().is_empty());
    }
}
