//! A session at a glance: its totals, its turns, and a handover.

use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::transcript::Transcript;
use crate::agents::EXPORTED;
use crate::app::InvalidInput;
use crate::app::resume::has_resume_command;
use crate::export::markdown::handover::{Handover, MIN_TOKENS};
use crate::model::text::one_line;
use crate::query::outline::{Turn, add_changes, turns};
use crate::query::usage::SessionCost;
use crate::query::{ActiveTime, Changes};
use crate::store::History;

/// Some of a session's turns.
#[derive(Clone, Copy)]
pub(crate) enum Turns {
    All,
    /// From the first number to the second, or to the end.
    Numbered(u64, Option<u64>),
    Last(u64),
}

impl FromStr for Turns {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "expected a turn such as 3, or a range such as 3..5 or 3..; turns count from 1";
        let number = |text: &str| text.trim().parse().ok().filter(|&number| number > 0).ok_or(FORMS);
        match text.split_once("..").or_else(|| text.split_once('-').filter(|(first, _)| !first.is_empty())) {
            None => Ok(Self::Numbered(number(text)?, Some(number(text)?))),
            Some((first, "")) => Ok(Self::Numbered(number(first)?, None)),
            Some(("", last)) => Ok(Self::Numbered(1, Some(number(last)?))),
            Some((first, last)) if number(first)? > number(last)? => Err("the range ends before it begins"),
            Some((first, last)) => Ok(Self::Numbered(number(first)?, Some(number(last)?))),
        }
    }
}

/// What a header says of a session, apart from its own fields.
pub(crate) struct Overview {
    pub turns: u64,
    /// The times of its first and last own record.
    pub period: Option<(Timestamp, Timestamp)>,
    pub active: Option<SignedDuration>,
    /// These two include its subagents.
    pub cost: Option<SessionCost>,
    pub changes: Changes,
}

impl Overview {
    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.cost.iter().flat_map(|cost| &cost.models).filter_map(|used| used.model.as_deref())
    }
}

impl Transcript<'_> {
    pub fn overview(&self) -> Result<Overview> {
        let (store, row) = (&self.view.store, self.session.row);
        let time = ActiveTime::of(store.activity_times(row)?);
        Ok(Overview {
            turns: store.last_turn(row)?,
            period: time.bounds(),
            active: time.duration(),
            cost: self.cost().filter(|cost| cost.total.responses > 0),
            changes: self.changes(History::Own)?,
        })
    }

    /// The command that carries on with it, unless it is a subagent or a team's.
    pub fn resume_command(&self) -> Result<Option<String>> {
        let flag = if has_resume_command(&self.session) { "" } else { " --in AGENT" };
        self.command_if(self.session.parent_id.is_none(), "resume", flag)
    }

    /// The command that writes its transcript back, if that is gone.
    pub fn restore_command(&self) -> Result<Option<String>> {
        // A chat from a site's export has no folder to go back to.
        let is_exported = EXPORTED.iter().any(|agent| agent.name() == self.session.agent);
        self.command_if(!self.session.on_disk, "restore", if is_exported { " --to DIR" } else { "" })
    }

    fn command_if(&self, applies: bool, name: &str, flag: &str) -> Result<Option<String>> {
        (applies && !self.view.is_team()).then(|| Ok(self.view.command_for(name, &self.session.id)? + flag)).transpose()
    }

    /// The positions that these turns cover.
    pub fn positions_of(&self, turns: Turns) -> Result<RangeInclusive<u64>> {
        let (store, row) = (&self.view.store, self.session.row);
        let count = store.last_turn(row)?;
        let (first, last) = match turns {
            Turns::Numbered(first, _) if first > count => {
                let has = if count == 0 { "has no turns".to_owned() } else { format!("ends with turn {count}") };
                return Err(InvalidInput(format!("there is no turn {first}: this session {has}")).into());
            }
            Turns::Numbered(first, last) => (first, last.filter(|&last| last < count)),
            Turns::Last(wanted) if wanted <= count => (count - wanted + 1, None),
            Turns::Last(_) | Turns::All => return Ok(1..=self.last_position),
        };
        let after = last.map(|last| store.turn_start(row, last + 1)).transpose()?.flatten();
        let end = self.last_position + 1;
        Ok(store.turn_start(row, first)?.unwrap_or(end)..=after.unwrap_or(end) - 1)
    }

    pub fn outline(&self, selected: Turns) -> Result<Vec<Turn>> {
        self.outline_at(self.positions_of(selected)?)
    }

    /// The turns at these positions without their changes and costs, which take a read of the whole session.
    pub fn bare_outline_at(&self, positions: RangeInclusive<u64>) -> Result<Vec<Turn>> {
        Ok(self.view.masked(turns(&self.view.store, self.session.row, positions)?))
    }

    pub fn outline_at(&self, positions: RangeInclusive<u64>) -> Result<Vec<Turn>> {
        let (store, row) = (&self.view.store, self.session.row);
        let mut turns = turns(store, row, positions)?;
        add_changes(&mut turns, store, row)?;
        for cost in self.cost().map(|cost| cost.turns).unwrap_or_default() {
            if let Ok(index) = turns.binary_search_by_key(&cost.turn, |turn| turn.number) {
                turns[index].usage = Some(cost.totals);
            }
        }
        Ok(self.view.masked(turns))
    }

    /// A session can be read even if its prices cannot.
    fn cost(&self) -> Option<SessionCost> {
        self.view.session_cost(&self.session.id).inspect_err(|error| tracing::warn!("{error:#}")).ok()
    }

    fn changes(&self, history: History) -> Result<Changes> {
        Ok(self.view.masked(Changes::of(&self.view.store, self.session.row, history, |_| true)?))
    }

    /// Markdown of at most about `tokens`, from which another agent or person can carry on.
    pub fn handover(&self, tokens: usize) -> Result<String> {
        if tokens < MIN_TOKENS {
            return Err(InvalidInput(format!("a handover needs a budget of at least {MIN_TOKENS} tokens")).into());
        }
        let (store, session) = (&self.view.store, self.session());
        let handover = Handover {
            session: &session,
            short_id: self.view.short_id(&session.id)?,
            turns: &self.bare_outline_at(1..=self.last_position)?,
            changes: &self.changes(History::WithInherited)?,
            last_compaction: store.last_compaction(session.row)?,
            steps: &|positions| self.steps(positions).collect(),
        };
        handover.write(tokens)
    }

    /// The handover as an agent's first prompt.
    pub(in crate::app) fn handover_prompt(&self, tokens: usize) -> Result<String> {
        // The opening must be plain words: agents give a meaning to a prompt that begins with `#`, `/`, `!` or `-`.
        let title = one_line(self.session().title.as_deref().unwrap_or("an earlier session"), 100);
        let prompt = format!(
            "Carry on with this work: {title}\n\nThe handover below was made from the transcript of an earlier session. \
             Check the state of the files, then finish the last request. If it is finished, say so and wait.\n\n{}",
            self.handover(tokens)?
        );
        Ok(without_file_mentions(&prompt, Path::new(self.session.cwd.as_deref().unwrap_or("."))))
    }
}

/// Some agents attach the file that `@path` names, and a transcript could name any. Other uses of `@` are left alone.
fn without_file_mentions(prompt: &str, folder: &Path) -> String {
    let mut parts = prompt.split('@');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |before, after| {
        let name =
            after.split(|it: char| it.is_whitespace() || "`,;:!?#()[]{}".contains(it)).next().unwrap_or_default();
        let name = name.trim_end_matches('.');
        let is_path = after.starts_with(['/', '~', '.', '"']) || !name.is_empty() && folder.join(name).exists();
        let is_mention = is_path && !before.ends_with(|it: char| it.is_ascii_alphanumeric());
        before + if is_mention { "\\@" } else { "@" } + after
    })
}
