//! Starts the daemon in the background. The program runs itself again, since threads do not survive a fork.
//!
//! Until the new process is watching, it shares its parent's standard error, so that the user sees
//! any startup error. It then writes one byte to its standard output and redirects both to the log.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::Context;
use nix::unistd::{close, dup2_stderr, dup2_stdout, setsid};

use super::Invocation;

pub(crate) enum Started {
    Watching { pid: u32 },
    Failed(ExitStatus),
}

/// Returns once the daemon has called [`report_ready`], or has ended.
pub(crate) fn start(daemon: Invocation) -> anyhow::Result<Started> {
    let (mut ready, output) = io::pipe()?;
    let mut child = Command::new(&daemon.program)
        .args(daemon.arguments)
        .envs(daemon.variables)
        // These variables belong to the service, if any, that ran this command.
        .env_remove("NOTIFY_SOCKET")
        .env_remove("WATCHDOG_USEC")
        // A working directory elsewhere would keep its file system from being unmounted.
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(output)
        .spawn()
        .with_context(|| format!("{}: cannot start the daemon", daemon.program.display()))?;
    Ok(match ready.read_exact(&mut [0]) {
        Ok(()) => Started::Watching { pid: child.id() },
        Err(_) => Started::Failed(child.wait()?),
    })
}

/// Leaves the terminal, and closes the descriptors inherited from the shell. It must be called
/// before the process opens anything that it means to keep.
pub(crate) fn detach() -> anyhow::Result<()> {
    setsid().context("cannot leave the terminal's session")?;
    let open: Vec<i32> = (std::fs::read_dir("/dev/fd").into_iter().flatten())
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // One descriptor belonged to the listing itself and is already closed.
        let _ = close(descriptor);
    }
    Ok(())
}

/// Tells the parent that the daemon is ready. From here on, all output goes to `log`.
pub(crate) fn report_ready(log: &File) -> anyhow::Result<()> {
    dup2_stderr(log)?;
    // The write fails if the parent was interrupted. The daemon continues regardless.
    let _ = io::stdout().write_all(b"\n");
    Ok(dup2_stdout(log)?)
}
