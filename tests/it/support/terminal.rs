//! A pseudo-terminal with a command running in it, and the screen that a person would see.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;

use super::{Home, wait_until};

pub struct Terminal {
    child: Child,
    master: File,
    slave: File,
    parser: Arc<Mutex<vt100::Parser>>,
}

fn size(cells: u16) -> NonZeroU16 {
    cells.try_into().unwrap()
}

impl Terminal {
    /// Runs wakelog with a controlling terminal of 24 rows, so that Ctrl-C and a resize reach it.
    pub fn start(home: &Home, columns: u16, args: &[&str], prepare: impl FnOnce(&mut Command)) -> Self {
        let mut command = home.command_under(&["setsid", "--ctty"], args);
        prepare(&mut command);
        Self::spawn(&mut command, 24, columns)
    }

    pub fn spawn(command: &mut Command, rows: u16, columns: u16) -> Self {
        let ends = openpty(&Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        // The clones are close-on-exec, so processes that other tests start do not inherit them.
        let [master, slave] = [ends.master, ends.slave].map(|end| File::from(end.try_clone().unwrap()));
        let end = || Stdio::from(slave.try_clone().unwrap());
        command.env("TERM", "xterm-256color").env("LANG", "C.UTF-8").stdin(end()).stdout(end()).stderr(end());
        let (child, parser) =
            (command.spawn().unwrap(), Arc::new(Mutex::new(vt100::Parser::new(size(rows), size(columns), 0))));
        let (mut output, shared) = (master.try_clone().unwrap(), Arc::clone(&parser));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shared.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { child, master, slave, parser }
    }

    pub fn screen(&self) -> String {
        self.parser.lock().unwrap().screen().contents()
    }

    /// How many lines lie above the cursor.
    #[cfg(target_os = "linux")]
    pub fn cursor_row(&self) -> usize {
        self.parser.lock().unwrap().screen().cursor_position().0.into()
    }

    #[cfg(target_os = "linux")]
    pub fn hides_typing(&self) -> bool {
        !tcgetattr(&self.slave).unwrap().local_flags.contains(LocalFlags::ECHO)
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("the screen shows {text:?}"), || self.screen().contains(text));
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.parser.lock().unwrap().screen_mut().set_size(size(rows), size(columns));
        let size = ["rows".to_owned(), rows.to_string(), "columns".to_owned(), columns.to_string()];
        assert!(Command::new("stty").args(size).stdin(self.slave.try_clone().unwrap()).status().unwrap().success());
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// Waits for the exit code, and checks that the terminal is as a shell needs it.
    #[track_caller]
    pub fn finish(&mut self) -> i32 {
        wait_until("the command ends", || self.child.try_wait().unwrap().is_some());
        let flags = tcgetattr(&self.slave).unwrap().local_flags;
        assert!(flags.contains(LocalFlags::ECHO | LocalFlags::ICANON | LocalFlags::ISIG), "{flags:?}");
        wait_until("the usual screen is back", || {
            let parser = self.parser.lock().unwrap();
            !(parser.screen().alternate_screen() || parser.screen().hide_cursor() || parser.screen().bracketed_paste())
        });
        self.child.wait().unwrap().code().unwrap_or(-1)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the screen was:\n{}", self.screen());
        }
    }
}
