//! The pager, chosen and set up as git does it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::process::{Child, ChildStdin, Command, Stdio};

use crate::sys::signals::DeferredStop;

pub(super) struct Pager {
    child: Child,
    /// Ctrl-C is meant for the pager. If it ended this process, the shell would take the terminal from under it.
    _stop: DeferredStop,
}

impl Pager {
    /// `None` if paging is turned off, or nothing is there to do it.
    pub fn start() -> io::Result<Option<(Self, ChildStdin)>> {
        let mut command = match chosen() {
            Some(chosen) if is_off(&chosen) => return Ok(None),
            // The variable is the user's own line of shell.
            Some(chosen) => {
                let mut shell = Command::new("/bin/sh");
                shell.arg("-c").arg(chosen);
                shell
            }
            None if env::var_os("TERM").is_none_or(|terminal| terminal == "dumb") => return Ok(None),
            None => Command::new("less"),
        };
        if env::var_os("LESS").is_none() {
            // Exit if it all fits, keep colours, and leave the text on the screen.
            command.env("LESS", "FRX");
        }
        let stop = DeferredStop::start()?;
        let mut child = match command.stdin(Stdio::piped()).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            spawned => spawned?,
        };
        Ok(child.stdin.take().map(|input| (Self { child, _stop: stop }, input)))
    }

    /// Waits until the person leaves it. Its input must be closed first.
    pub fn wait(mut self) -> io::Result<()> {
        match self.child.wait()?.code() {
            Some(126 | 127) => Err(io::Error::other("cannot run the pager; correct or unset PAGER")),
            _ => Ok(()),
        }
    }
}

/// Makes another wakelog process wait in a pager, even if its output fits on the screen.
pub(in crate::ui::cli) fn keep_pager_open(wakelog: &mut Command) -> &mut Command {
    let mut options = env::var_os("LESS").unwrap_or_default();
    options.push(" -R -+F -+X");
    let without_less = "cat; printf '\\nPress Enter to go back. '; read -r _ </dev/tty";
    let usual = || if which::which("less").is_ok() { "less" } else { without_less }.into();
    wakelog.env("WAKELOG_PAGER", chosen().filter(|chosen| !is_off(chosen)).unwrap_or_else(usual)).env("LESS", options)
}

fn chosen() -> Option<OsString> {
    env::var_os("WAKELOG_PAGER").or_else(|| env::var_os("PAGER"))
}

fn is_off(pager: &OsStr) -> bool {
    pager.is_empty() || pager == "cat"
}
