//! Finds the turn in which a response was made or a subagent was started.

use jiff::Timestamp;

use crate::store::{Response, Result, SessionId, Store, TurnStart};

pub(super) struct Turns(Vec<TurnStart>);

impl Turns {
    pub fn of(store: &Store, session: SessionId) -> Result<Self> {
        let (mut starts, mut latest) = (store.turn_starts(session)?, None);
        // A clock may step back, and the search needs the times in order.
        for start in &mut starts {
            latest = latest.max(start.at);
            start.at = latest;
        }
        Ok(Self(starts))
    }

    /// `None` before the first prompt.
    pub fn of_response(&self, response: &Response) -> Option<u64> {
        match response.at {
            Some(_) => self.last_where(|turn| (turn.at, turn.offset) <= (response.at, response.offset)),
            None => self.last_where(|turn| turn.offset <= response.offset),
        }
    }

    pub fn at(&self, time: Timestamp) -> Option<u64> {
        self.last_where(|turn| turn.at <= Some(time))
    }

    fn last_where(&self, has_begun: impl Fn(&TurnStart) -> bool) -> Option<u64> {
        self.0[..self.0.partition_point(has_begun)].last().map(|turn| turn.number)
    }
}
