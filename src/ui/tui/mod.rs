//! The full-screen picker of sessions.

mod picker;
mod render;
mod screen;

use std::time::Duration;

use crossterm::event::Event;

use self::picker::Picker;
pub(super) use self::picker::{Choice, Input};
use self::screen::Screen;
use crate::app::{App, Filter};

/// How often to look for a signal, and for the end of the sync.
const TICK: Duration = Duration::from_millis(100);

/// Runs the picker until the person chooses or leaves. `input` keeps their place for another run.
///
/// The list appears at once, from what is stored, while the sync goes on behind it.
pub(super) fn pick(app: &App, filter: &Filter, input: &mut Input) -> anyhow::Result<Option<Choice>> {
    let mut picker = Picker::new(app, filter, input);
    picker.search()?;
    let mut screen = Screen::open()?;
    screen.draw(|frame| render::draw(&mut picker, frame))?;
    let mut sync = app.sync_in_background();
    while !screen.must_close() {
        // Keys come before work, so that typing never waits for a search that it would outdate.
        if let Some(event) = screen.next_event(if picker.is_current() { TICK } else { Duration::ZERO })? {
            // A terminal that shrank and grew back has lost text, though its size is the same.
            if matches!(event, Event::Resize(..)) {
                screen.clear()?;
            }
            if let Some(outcome) = picker.handle(event)?.break_value() {
                return Ok(outcome);
            }
        } else if !picker.is_current() {
            picker.catch_up()?;
        } else if !picker.follow(&mut sync)? {
            continue;
        } else if sync.is_none() {
            // The sync may have logged over the screen.
            screen.clear()?;
        }
        screen.draw(|frame| render::draw(&mut picker, frame))?;
    }
    Ok(None)
}
