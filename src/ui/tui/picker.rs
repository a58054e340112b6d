//! The picker's state, and what each key does to it.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use crate::app::{
    App, ErrorKind, Filter, Paging, PendingSync, Refresh, Results, SessionQuery, TopSession, Turn, Turns, View,
};
use crate::model::secrets::Secrets;

/// How many sessions are read beyond those in view.
const PAGE: usize = 15;
const SNIPPET_COLUMNS: usize = 160;

/// The preview has at most this many turns on either side of the one that it is about.
const PREVIEW_TURNS: u64 = 30;

/// How often the list is read again during a long sync.
const RELOAD: Duration = Duration::from_secs(1);

pub(in crate::ui) enum Choice {
    Resume(String),
    Read(String),
}

/// What the person has typed and selected.
pub(in crate::ui) struct Input {
    pub(super) words: String,
    pub(super) selected: usize,
}

impl Input {
    pub fn new(words: String) -> Self {
        Self { words, selected: 0 }
    }
}

pub(super) struct Picker<'a> {
    pub app: &'a App,
    filter: &'a Filter,
    pub input: &'a mut Input,
    pub sessions: Vec<TopSession>,
    pub has_more: bool,
    /// The words that `sessions` was found by, and when.
    searched: Option<(String, Instant)>,
    /// The selected session's outline, once it is read.
    pub preview: Option<Vec<Turn>>,
    /// Why the list is empty, or may be behind.
    pub notice: Option<String>,
    pub is_syncing: bool,
    /// The first visible session.
    pub scroll: usize,
    /// How many sessions the screen has room for.
    pub rows: usize,
}

impl<'a> Picker<'a> {
    pub fn new(app: &'a App, filter: &'a Filter, input: &'a mut Input) -> Self {
        let (sessions, searched, preview, notice) = Default::default();
        Self {
            app,
            filter,
            input,
            sessions,
            has_more: false,
            searched,
            preview,
            notice,
            is_syncing: false,
            scroll: 0,
            rows: 1,
        }
    }

    pub fn selected(&self) -> Option<&TopSession> {
        self.sessions.get(self.input.selected)
    }

    /// The turn with the words that were typed.
    pub fn matching_turn(&self) -> Option<u64> {
        self.selected()?.found.as_ref()?.passage.as_ref()?.turn
    }

    pub fn is_current(&self) -> bool {
        !self.needs_search() && self.preview.is_some()
    }

    /// Does the next piece of work that the last keys made necessary.
    pub fn catch_up(&mut self) -> Result<()> {
        if self.needs_search() {
            return self.search();
        }
        let turns = match self.matching_turn() {
            Some(turn) => Turns::Numbered(turn.saturating_sub(1).max(1), Some(turn.saturating_add(PREVIEW_TURNS))),
            None => Turns::Last(PREVIEW_TURNS),
        };
        let view = self.view()?;
        let outline = |top: &TopSession| view.transcript(&top.listed.session.id, Results::Ends)?.outline(turns);
        // The session may have been forgotten since it was listed.
        self.preview = Some(self.selected().map(outline).and_then(Result::ok).unwrap_or_default());
        Ok(())
    }

    /// Each read opens the archive, since the sync may upgrade it meanwhile.
    fn view(&self) -> Result<View> {
        self.app.read(Refresh::Later, Secrets::Revealed)
    }

    fn needs_search(&self) -> bool {
        self.searched.as_ref().is_none_or(|(words, _)| *words != self.input.words)
            || self.has_more && self.input.selected + self.rows > self.sessions.len()
    }

    pub fn search(&mut self) -> Result<()> {
        let view = self.view()?;
        let paging = Paging::first(Some(self.input.selected + self.rows + PAGE));
        let found = SessionQuery::new(&self.input.words, self.filter.clone())
            .map_err(anyhow::Error::from)
            .and_then(|query| view.top_sessions(&query, SNIPPET_COLUMNS, paging));
        (self.sessions, self.has_more, self.notice) = match found {
            Ok(mut page) => (page.by_ref().collect::<Result<_>>()?, page.next_offset().is_some(), None),
            Err(error) if ErrorKind::of(&error) == ErrorKind::InvalidInput => {
                (Vec::new(), false, Some(error.to_string()))
            }
            Err(error) => return Err(error),
        };
        self.input.selected = self.input.selected.min(self.sessions.len().saturating_sub(1));
        (self.searched, self.preview) = (Some((self.input.words.clone(), Instant::now())), None);
        Ok(())
    }

    /// Reads the list again when the sync ends, and now and then until it does. Returns whether it did.
    pub fn follow(&mut self, sync: &mut Option<PendingSync>) -> Result<bool> {
        let Some(pending) = sync else { return Ok(false) };
        let warnings = pending.wait(Duration::ZERO);
        if warnings.is_none() && self.searched.as_ref().is_some_and(|(_, at)| at.elapsed() < RELOAD) {
            return Ok(!std::mem::replace(&mut self.is_syncing, true));
        }
        // A selection that the person has moved stays on its session.
        let id = self.selected().filter(|_| self.input.selected > 0).map(|top| top.listed.session.id.clone());
        self.search()?;
        let moved_to = self.sessions.iter().position(|top| Some(&top.listed.session.id) == id.as_ref());
        self.input.selected = moved_to.unwrap_or(self.input.selected);
        self.is_syncing = warnings.is_none();
        if let Some(warnings) = warnings {
            *sync = None;
            self.notice = warnings.iter().find(|warning| warning.means_archive_is_behind()).map(ToString::to_string);
        }
        Ok(true)
    }

    /// Breaks with `None` if the person leaves without choosing.
    pub fn handle(&mut self, event: Event) -> Result<ControlFlow<Option<Choice>>> {
        use KeyCode::{Backspace, Char, Down, Enter, Esc, PageDown, PageUp, Tab, Up};
        let (key, control) = match event {
            Event::Key(KeyEvent { code, modifiers, kind: KeyEventKind::Press, .. }) => {
                (code, modifiers.contains(KeyModifiers::CONTROL))
            }
            Event::Paste(text) => {
                self.edit(|words| words.extend(text.chars().map(|it| if it.is_control() { ' ' } else { it })));
                return Ok(ControlFlow::Continue(()));
            }
            _ => return Ok(ControlFlow::Continue(())),
        };
        match (key, control) {
            (Esc, _) | (Char('c' | 'd' | 'g'), true) => return Ok(ControlFlow::Break(None)),
            (Enter, _) | (Char('j'), true) => return self.choose(Choice::Resume),
            (Tab, _) => return self.choose(Choice::Read),
            (Down, _) | (Char('n'), true) => self.move_by(1)?,
            (Up, _) | (Char('p'), true) => self.move_by(-1)?,
            (PageDown, _) => self.move_by(self.rows.cast_signed())?,
            (PageUp, _) => self.move_by(-self.rows.cast_signed())?,
            (Backspace, _) | (Char('h'), true) => self.edit(|words| _ = words.pop()),
            (Char('u'), true) => self.edit(String::clear),
            (Char('w'), true) => {
                self.edit(|words| words.truncate(words.trim_end().rfind(' ').map_or(0, |space| space + 1)))
            }
            (Char(character), false) => self.edit(|words| words.push(character)),
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn edit(&mut self, change: impl FnOnce(&mut String)) {
        change(&mut self.input.words);
        (self.input.selected, self.preview) = (0, None);
    }

    fn move_by(&mut self, rows: isize) -> Result<()> {
        self.finish_search()?;
        self.input.selected =
            self.input.selected.saturating_add_signed(rows).min(self.sessions.len().saturating_sub(1));
        self.preview = None;
        Ok(())
    }

    fn choose(&mut self, choice: fn(String) -> Choice) -> Result<ControlFlow<Option<Choice>>> {
        self.finish_search()?;
        let chosen = self.selected().map(|top| choice(top.listed.session.id.clone()));
        Ok(chosen.map_or(ControlFlow::Continue(()), |chosen| ControlFlow::Break(Some(chosen))))
    }

    /// A key that acts on the list must see the list for all that was typed before it.
    fn finish_search(&mut self) -> Result<()> {
        if self.needs_search() { self.search() } else { Ok(()) }
    }
}
