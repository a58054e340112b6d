//! The terminal in full-screen mode. It is put back however the program ends.

use std::io::{self, BufWriter, Stderr};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

use crate::sys::signals::DeferredStop;

static IS_OPEN: AtomicBool = AtomicBool::new(false);

/// It draws on standard error, so that standard output can be captured.
pub(super) struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stderr>>>,
    stop: DeferredStop,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        // A panic's message is printed before anything is dropped, and would vanish with the screen.
        HOOK.call_once(|| {
            let print = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                close();
                print(panic);
            }));
        });
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stderr())))?;
        let screen = Self { terminal, stop: DeferredStop::start()? };
        IS_OPEN.store(true, Ordering::SeqCst);
        enable_raw_mode()?;
        execute!(io::stderr(), EnterAlternateScreen, EnableBracketedPaste)?;
        Ok(screen)
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(render).map(drop)
    }

    /// The next `draw` paints every cell. Unlike ratatui's `clear`, this asks nothing of the terminal.
    pub fn clear(&mut self) -> io::Result<()> {
        self.terminal.resize(self.terminal.size()?.into())
    }

    /// The next key, paste or resize, if one comes within `limit`.
    pub fn next_event(&self, limit: Duration) -> io::Result<Option<Event>> {
        // With a limit of zero, crossterm returns without looking.
        event::poll(limit.max(Duration::from_millis(1)))?.then(event::read).transpose()
    }

    /// Whether a signal has asked the program to end, or another thread's panic has closed the screen.
    pub fn must_close(&self) -> bool {
        self.stop.was_received() || !IS_OPEN.load(Ordering::SeqCst)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        close();
    }
}

fn close() {
    if IS_OPEN.swap(false, Ordering::SeqCst) {
        // These fail only if the terminal is gone.
        let _ = execute!(io::stderr(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Read;
    use std::process::{Command, Stdio};

    use nix::pty::{Winsize, openpty};
    use nix::sys::termios::{LocalFlags, tcgetattr};

    use super::*;

    /// The test runs itself again on a terminal of its own, since no input makes the real program panic.
    #[test]
    fn a_panic_leaves_the_terminal_sound_and_its_message_visible() {
        if std::env::var_os("PANIC_ON_SCREEN").is_some() {
            let mut screen = Screen::open().unwrap();
            screen.draw(|frame| frame.render_widget("drawn", frame.area())).unwrap();
            panic!("on purpose");
        }
        let size = Winsize { ws_row: 24, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        let terminal = openpty(&size, None).unwrap();
        let [mut master, slave] = [terminal.master, terminal.slave].map(|end| File::from(end.try_clone().unwrap()));
        let end = || Stdio::from(slave.try_clone().unwrap());
        let name = std::thread::current().name().unwrap().to_owned();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", &name, "--nocapture"]).env("PANIC_ON_SCREEN", "1").env("RUST_BACKTRACE", "0");
        assert!(!command.stdin(end()).stdout(end()).stderr(end()).status().unwrap().success());
        assert!(tcgetattr(&slave).unwrap().local_flags.contains(LocalFlags::ECHO | LocalFlags::ICANON));

        drop((command, slave));
        let (mut printed, mut parser) =
            (Vec::new(), vt100::Parser::new(24.try_into().unwrap(), 200.try_into().unwrap(), 0));
        let _ = master.read_to_end(&mut printed);
        parser.process(&printed);
        assert!(String::from_utf8_lossy(&printed).contains("drawn"));
        assert!(!parser.screen().alternate_screen() && !parser.screen().hide_cursor());
        assert!(parser.screen().contents().contains("on purpose"), "{}", parser.screen().contents());
    }
}
