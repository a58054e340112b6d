//! When an agent needs its person, and how near it is to a plan's limit.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::{Key, serialize_time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum WaitReason {
    Question,
    Plan,
    /// A permission prompt.
    Approval,
    /// A usage or rate limit ended the turn.
    Limit,
}

/// The agent stops at a step until its person acts. The wait ends with a call's result, or with whatever follows
/// a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Wait {
    /// `None` stands for the latest call that has no result.
    pub step: Option<Key>,
    pub reason: WaitReason,
    pub at: Option<Timestamp>,
}

/// How much of one of a plan's limits was used, as an agent reported it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlanLimit {
    /// The agent's name for a limit other than its main one, such as that of one model.
    pub name: Option<String>,
    pub window_minutes: u32,
    pub used_percent: f64,
    #[serde(serialize_with = "serialize_time")]
    pub resets_at: Option<Timestamp>,
    /// When it was reported.
    #[serde(serialize_with = "serialize_time")]
    pub at: Timestamp,
}

impl PlanLimit {
    /// `None` for a share that cannot be true. A plan with extra credit can pass 100%.
    pub fn new(window_minutes: u32, used_percent: f64, resets_at: Option<Timestamp>, at: Timestamp) -> Option<Self> {
        let is_sound = window_minutes > 0 && (0.0..1000.0).contains(&used_percent);
        is_sound.then_some(Self { name: None, window_minutes, used_percent, resets_at, at })
    }

    /// Whether its window has ended, so that the share no longer holds.
    pub fn has_reset(&self, now: Timestamp) -> bool {
        match self.resets_at {
            Some(resets_at) => resets_at <= now,
            None => now.duration_since(self.at).as_mins() >= i64::from(self.window_minutes),
        }
    }

    /// The window's length in its largest whole unit: "5h", "7d".
    pub fn window(&self) -> String {
        // Early versions of Codex report a minute less.
        match self.window_minutes.saturating_add(1) / 60 {
            0 => format!("{}m", self.window_minutes),
            hours if hours % 24 == 0 => format!("{}d", hours / 24),
            hours => format!("{hours}h"),
        }
    }
}
