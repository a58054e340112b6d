//! Runs a user's program directly, without a shell, and with a time limit.
//!
//! The pipes are polled here because `subprocess` waits for their end rather than for the program's exit, and its
//! time limit does not fire while a program keeps writing.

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
const KILL_DELAY: Duration = Duration::from_secs(1);

/// The most bytes to read from a pipe at once. It equals Linux's default limit on a pipe's size.
const MAX_READ: u64 = 1 << 20;

/// How to run a program.
pub(crate) struct Run<'a> {
    /// The program's standard input, which it need not read.
    pub input: &'a [u8],
    pub time_limit: Duration,
    /// Called several times a second. The program is terminated once this returns true.
    pub stop: &'a dyn Fn() -> bool,
    /// How many bytes to keep of each output. With `None` the program inherits this process's outputs.
    pub capture: Option<usize>,
}

pub(crate) struct Outcome {
    pub end: End,
    /// The start of the program's standard output.
    pub stdout: Vec<u8>,
    /// The end of the program's standard error, where the cause of a failure usually is.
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

/// A phrase to put after the program's name, such as "exited with 7".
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
    /// Runs the program in its own process group, so that a timeout or a stop also ends its children.
    /// If the program exits by itself, its children keep running and this does not wait for them.
    pub fn run(&self, command: &mut Command) -> io::Result<Outcome> {
        let output = || if self.capture.is_some() { Stdio::piped() } else { Stdio::inherit() };
        command.stdin(Stdio::piped()).stdout(output()).stderr(output()).process_group(0);
        let mut child = command.spawn()?;
        let outcome = self.communicate(&mut child);
        if !matches!(outcome, Ok(Outcome { end: End::Exited(_), .. })) {
            terminate(&mut child)?;
        }
        outcome
    }

    fn communicate(&self, child: &mut Child) -> io::Result<Outcome> {
        let (started, limit) = (Instant::now(), self.capture.unwrap_or_default());
        let mut input = self.input;
        let (mut stdin, mut stdout, mut stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        for pipe in [fd(&stdin), fd(&stdout), fd(&stderr)].into_iter().flatten() {
            fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        let (mut stdout_kept, mut stderr_kept) = (Vec::new(), Vec::new());
        let end = loop {
            // Check for an exit first, so that the reads below get all the output written before it.
            let status = child.try_wait()?;
            send(&mut stdin, &mut input)?;
            receive(&mut stdout, &mut stdout_kept)?;
            receive(&mut stderr, &mut stderr_kept)?;
            stdout_kept.truncate(limit);
            stderr_kept.drain(..stderr_kept.len().saturating_sub(limit));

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
            // No portable descriptor signals an exit, so check on a timer that slows as the program runs.
            let pause = (started.elapsed().as_millis() / 8).clamp(1, 100) as u8;
            match poll(&mut pipes, PollTimeout::from(pause)) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        };
        Ok(Outcome { end, stdout: stdout_kept, stderr: stderr_kept })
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

/// Reads what the pipe holds, and closes it at end of file.
fn receive(pipe: &mut Option<impl Read>, into: &mut Vec<u8>) -> io::Result<()> {
    let Some(open) = pipe else { return Ok(()) };
    match open.take(MAX_READ).read_to_end(into) {
        Ok(read) if (read as u64) < MAX_READ => *pipe = None,
        Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    Ok(())
}

fn terminate(child: &mut Child) -> io::Result<()> {
    let (group, signalled_at) = (Pid::from_raw(child.id() as i32), Instant::now());
    // `killpg` fails only when the group has no process left.
    let _ = killpg(group, Signal::SIGTERM);
    while child.try_wait()?.is_none() && signalled_at.elapsed() < KILL_DELAY {
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = killpg(group, Signal::SIGKILL);
    // The program may have left its group.
    child.kill()?;
    child.wait().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNLIMITED: Run = Run { input: b"", time_limit: Duration::MAX, stop: &|| false, capture: Some(1 << 22) };

    fn script(text: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", text]);
        command
    }

    #[test]
    fn input_larger_than_a_pipe_comes_back_whole_or_may_go_unread() {
        let input = b"0123456789".repeat(300_000);
        let run = Run { input: &input, ..UNLIMITED };
        assert!(run.run(&mut Command::new("cat")).unwrap().stdout == input);
        assert!(run.run(&mut Command::new("true")).unwrap().end.is_success());
    }

    #[test]
    fn the_start_of_stdout_and_the_end_of_stderr_are_kept() {
        let run = Run { capture: Some(3), ..UNLIMITED };
        let outcome = run.run(&mut script("printf abcdef; printf uvwxyz >&2; exit 7")).unwrap();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), (&b"abc"[..], &b"xyz"[..]));
        assert_eq!(outcome.end.to_string(), "exited with 7");
    }

    #[test]
    fn a_program_that_never_stops_writing_times_out() {
        let run = Run { time_limit: Duration::from_millis(50), capture: Some(8), ..UNLIMITED };
        assert_eq!(run.run(&mut Command::new("yes")).unwrap().end, End::TimedOut(run.time_limit));
    }

    #[test]
    fn stopping_ends_the_whole_group_even_if_it_ignores_sigterm() {
        let folder = tempfile::tempdir().unwrap();
        let (fifo, ready) = (folder.path().join("fifo"), folder.path().join("ready"));
        nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
        // The read returns only after every process that holds the other end has exited.
        let reader = std::thread::spawn(move || std::fs::read(fifo).unwrap());
        let mut command = script("trap '' TERM; exec 3>fifo; sleep 9999 & touch ready; wait");
        let run = Run { stop: &|| ready.exists(), ..UNLIMITED };
        assert_eq!(run.run(command.current_dir(&folder)).unwrap().end, End::Stopped);
        assert!(reader.join().unwrap().is_empty());
    }
}
