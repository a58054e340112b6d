//! Tells the desktop when an agent needs its person, finishes a long turn, or raises an alert.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::feed::{Reader, Sink};
use crate::model::secrets::Secrets;
use crate::model::text::{duration, one_line};
use crate::model::{Digest, Ending, WaitReason};
use crate::store::{self, Attention, CommitWaiter, Event, EventContent, EventKind, Selection, Session, Store};
use crate::sys::{Environment, desktop};

/// An older event is history that was imported or copied in.
const MAX_AGE: SignedDuration = SignedDuration::from_mins(10);

/// How many occasions are remembered, so that a revised event does not notify again.
const REMEMBERED: usize = 256;

const NAME_WIDTH: usize = 40;
const LINE_WIDTH: usize = 200;

pub(crate) struct Notifications {
    /// A shorter turn finishes without a notification.
    pub long_turn: Duration,
    pub environment: Environment,
    /// Events up to this seq are skipped.
    pub after: i64,
}

struct Desktop<'a> {
    settings: &'a Notifications,
    store: &'a Store,
    shown: VecDeque<Digest>,
    /// The last failure, which is logged only once.
    failure: Option<String>,
}

struct Notice<'a> {
    /// The same for all events that are about one occasion.
    occasion: Digest,
    /// What the agent does, such as "has a question".
    news: String,
    text: Option<&'a str>,
}

impl Notifications {
    pub fn run(self, store: &Store, mut commits: CommitWaiter) -> anyhow::Result<()> {
        let kinds = vec![EventKind::Attention, EventKind::Turn, EventKind::Alert];
        let selection = Selection { kinds, since: Some(Timestamp::now() - MAX_AGE), ..Selection::default() };
        let mut desktop = Desktop { settings: &self, store, shown: VecDeque::new(), failure: None };
        Reader::unnamed(store, selection, self.after).follow(&mut desktop, &mut commits)
    }
}

impl Sink for Desktop<'_> {
    // Each event is read just before it is shown, so that a question that has been answered is not.
    const BATCH: usize = 1;

    fn take(&mut self, events: &[Event], _: &CommitWaiter) -> anyhow::Result<bool> {
        let is_recent = |event: &&Event| event.at.is_none_or(|at| Timestamp::now().duration_since(at).abs() < MAX_AGE);
        for event in events.iter().filter(is_recent) {
            let session = self.store.find_session(&event.session_id)?;
            if let Some(notice) = self.notice(event, &session)?.filter(|it| !self.shown.contains(&it.occasion)) {
                self.shown.truncate(REMEMBERED - 1);
                self.shown.push_front(notice.occasion);
                self.show(&notice, &session);
            }
        }
        Ok(true)
    }
}

impl Desktop<'_> {
    fn notice<'e>(&self, event: &'e Event, session: &Session) -> store::Result<Option<Notice<'e>>> {
        let notice = |news: String, text| Notice { occasion: Digest::of(&event.id), news, text };
        Ok(match &event.content {
            // A subagent's limit stops its parent too, and some agents try again several times in one turn.
            Some(EventContent::Attention(Attention {
                reason: WaitReason::Limit, pending: true, turn, text, ..
            })) => {
                let occasion = Digest::of(&session.id).and_number(turn.map(u64::cast_signed));
                let notice = Notice { occasion, news: "has hit a limit".to_owned(), text: text.as_deref() };
                session.parent_id.is_none().then_some(notice)
            }
            Some(EventContent::Attention(Attention { reason, pending: true, name, text, .. })) => {
                let news = match reason {
                    WaitReason::Question => "has a question",
                    WaitReason::Plan => "needs a plan approved",
                    WaitReason::Approval | WaitReason::Limit => "needs permission",
                };
                let occasion = Digest::of(&event.id).and_number(event.revision);
                Some(Notice { occasion, news: news.to_owned(), text: text.as_deref().or(name.as_deref()) })
            }
            Some(EventContent::Turn {
                started_at,
                ending: ending @ (Ending::Completed | Ending::Failed),
                reply,
                ..
            }) => {
                let took = event.at.zip(*started_at).map(|(end, start)| end.duration_since(start));
                let long = took.filter(|took| !took.is_negative() && took.unsigned_abs() >= self.settings.long_turn);
                // A turn that ends in a wait has had its notification.
                let is_waiting = self.store.waiting_sessions()?.iter().any(|(row, _)| *row == session.row);
                let verb = if *ending == Ending::Failed { "failed" } else { "finished" };
                long.filter(|_| !is_waiting)
                    .map(|took| notice(format!("{verb} after {}", duration(took)), reply.as_deref()))
            }
            Some(EventContent::JournalBody(alert)) => {
                Some(notice("raised an alert".to_owned(), alert.get("message").and_then(|message| message.as_str())))
            }
            _ => None,
        })
    }

    /// A notification that fails is dropped, since it would be stale by the time that a desktop appears.
    fn show(&mut self, notice: &Notice, session: &Session) {
        let project = session.project.as_deref().map(|name| one_line(&Secrets::Masked.name(name), NAME_WIDTH));
        // Some desktops read markup in a title too, while others would show an escape.
        let place = project.map(|name| format!(" in {}", name.replace(['<', '>', '&'], " "))).unwrap_or_default();
        let title = format!("{}{place} {}", session.agent, notice.news);
        let lines = [notice.text, session.title.as_deref()].into_iter().flatten();
        let body = Vec::from_iter(lines.map(|text| one_line(&Secrets::Masked.text(text), LINE_WIDTH))).join("\n");
        let failure = desktop::notify(&title, &body, &self.settings.environment).err().map(|error| error.to_string());
        if let Some(failure) = failure.as_ref().filter(|_| failure != self.failure) {
            tracing::warn!("cannot show a notification: {failure}");
        }
        self.failure = failure;
    }
}
