//! Joins two formats that hold one session under different keys, so that each step counts once and none is lost.
//!
//! The steps of both are stored. A step of the fallback format is hidden for as long as the full format has its twin,
//! which is found by content. So the result does not depend on which file is read first.

use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};

use rusqlite::{Row, params};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::EventRef;
use super::session::{Pass, SessionWriter};
use super::steps::kind_of;
use super::turns::opens_turn;
use crate::model::{CallKind, Digest, Role, Source};
use crate::store::versions::Missing;
use crate::store::{Cached, StepId};

/// The lowest values of `originals.rank` for these ranks of a source.
pub(super) const FULL_RANK: u8 = 2 * Source::FULL_RANK;
const SHARED_KEYS_RANK: u8 = 2 * Source::FULL_RANK_WITH_SHARED_KEYS;

/// How many ways there are to compare two steps.
const LIKENESSES: usize = 4;

struct Step {
    id: StepId,
    is_full: bool,
    is_prompt: bool,
    is_hidden: bool,
    /// A step that was just written as hidden is not retracted yet.
    is_retracted: bool,
    /// A twin with the same text would be this very row.
    shares_key: bool,
    at: Option<i64>,
    /// What a twin may have in common with it, from the surest to the weakest.
    likenesses: [Option<Digest>; LIKENESSES],
}

impl Step {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, rank, is_hidden, is_retracted, at, role, kind, text): (
            _,
            u16,
            _,
            _,
            _,
            Option<Role>,
            Option<CallKind>,
            Option<String>,
        ) = row.try_into()?;
        let text = text.unwrap_or_default();
        let [same, similar, weakest] = match role {
            Some(role) => message_likenesses(role, &text),
            None => call_likenesses(kind, &text),
        };
        Ok(Self {
            id,
            is_full: rank >= FULL_RANK.into(),
            is_prompt: opens_turn(role, None),
            is_hidden,
            is_retracted,
            shares_key: role.is_some() && rank >= SHARED_KEYS_RANK.into(),
            at,
            likenesses: [same.map(|same| same.and_number(at)), same, similar, weakest],
        })
    }

    fn may_be_twin_of(&self, other: &Self) -> bool {
        !self.shares_key || self.at == other.at && self.likenesses[0] != other.likenesses[0]
    }
}

/// The text, its first line and its last. One format may split a reply, or join it to its reasoning.
fn message_likenesses(role: Role, text: &str) -> [Option<Digest>; 3] {
    let side = match role {
        Role::Assistant | Role::Thinking => "reply",
        Role::System => "system",
        _ => "prompt",
    };
    let mut lines = text.lines().filter(|line| line.contains(char::is_alphanumeric));
    [Some(text), lines.clone().next(), lines.next_back()].map(|text| Some(Digest::of(side).and(text?.trim())))
}

/// The formats name tools and write inputs differently, and only one may give a path in full.
fn call_likenesses(kind: Option<CallKind>, target: &str) -> [Option<Digest>; 3] {
    let call = Digest::of("call");
    let of_kind = call.and(kind.map_or("", <&str>::from));
    [of_kind.and(target.rsplit('/').next().unwrap_or_default()), of_kind, call].map(Some)
}

/// The twin of each step of the fallback format that has one. The prompts that both formats have divide the session,
/// and a twin lies in the same part.
fn pair(steps: &[Step]) -> HashMap<StepId, StepId> {
    let (full, fallback): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.is_full);
    let prompts = |steps: &[&Step]| -> (Vec<usize>, Vec<Option<u64>>) {
        let prompts = steps.iter().enumerate().filter(|(_, step)| step.is_prompt && !step.shares_key);
        prompts.map(|(index, step)| (index, step.likenesses[1].map(|text| text.0))).unzip()
    };
    let ((full_places, full_texts), (fallback_places, fallback_texts)) = (prompts(&full), prompts(&fallback));
    let mut starts = vec![(0, 0)];
    for stretch in capture_diff_slices(Algorithm::Myers, &full_texts, &fallback_texts) {
        if let DiffOp::Equal { old_index, new_index, len } = stretch {
            starts
                .extend((0..len).map(|offset| (full_places[old_index + offset], fallback_places[new_index + offset])));
        }
    }
    starts.push((full.len(), fallback.len()));
    let parts = starts.iter().zip(&starts[1..]);
    parts
        .flat_map(|(start, end)| pair_within(full[start.0..end.0].to_vec(), fallback[start.1..end.1].to_vec()))
        .collect()
}

/// Pairs like steps in order, the surest likenesses first.
fn pair_within(mut full: Vec<&Step>, mut fallback: Vec<&Step>) -> HashMap<StepId, StepId> {
    let mut twins = HashMap::new();
    for likeness in 0..LIKENESSES {
        let mut unpaired = HashMap::<_, VecDeque<_>>::new();
        for (index, step) in full.iter().enumerate() {
            unpaired.entry(step.likenesses[likeness]).or_default().push_back(index);
        }
        let mut is_paired = vec![false; full.len()];
        fallback.retain(|step| {
            let alike = unpaired.get_mut(&step.likenesses[likeness]).filter(|_| step.likenesses[likeness].is_some());
            let Some(twin) = alike.and_then(|alike| alike.pop_front_if(|twin| full[*twin].may_be_twin_of(step))) else {
                return true;
            };
            is_paired[twin] = true;
            twins.insert(step.id, full[twin].id);
            false
        });
        full = full.into_iter().zip(is_paired).filter(|(_, is_paired)| !is_paired).map(|(step, _)| step).collect();
    }
    twins
}

impl SessionWriter<'_, '_> {
    /// Whether the file is in a fallback format, and the session has steps in the full one. Its new steps are then
    /// written as hidden, and [`Self::join_formats`] shows those that have no twin.
    pub fn is_second_format(&self) -> rusqlite::Result<bool> {
        let sql = "SELECT 1 FROM originals o WHERE session = ?1 AND rank >= ?2
                   AND EXISTS (SELECT 1 FROM steps WHERE session = ?1 AND +original = o.id AND withdrawn < 2)";
        Ok(self.origin.is_fallback && self.db.any(sql, params![self.id, FULL_RANK])?)
    }

    /// Hides the fallback format's steps that have a twin, and shows the others. Call it after writing a file's rows.
    pub fn join_formats(&mut self) -> rusqlite::Result<()> {
        // New steps of the full format can only hide others, and usually none is left to hide.
        let sql = "SELECT 1 FROM originals o WHERE session = ?1 AND rank < ?2 AND EXISTS (
                   SELECT 1 FROM steps WHERE session = ?1 AND +original = o.id AND withdrawn < 2 AND role IS NOT 'system')";
        let has_work = self.is_held_back
            || self.origin.is_full
                && (self.origin.pass == Pass::Reparse || self.db.any(sql, params![self.id, FULL_RANK])?);
        if !has_work {
            return Ok(());
        }
        let steps = self.steps_of_both_formats()?;
        let twins = pair(&steps);
        for step in steps.iter().filter(|step| !step.is_full) {
            match twins.contains_key(&step.id) {
                true if !step.is_retracted => self.hide(step.id)?,
                false if step.is_hidden => self.show(step.id)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Puts each hidden step just before its twin, and each shown one after the twin that precedes it in its file.
    /// The formats' times are too unlike to merge by, except where they share keys and so have few twins.
    pub fn move_beside_twins<T>(&self, ordered: &mut [T], id: impl Fn(&T) -> StepId) -> rusqlite::Result<()> {
        let steps = self.steps_of_both_formats()?;
        let (twins, shares_keys) = (pair(&steps), steps.iter().any(|step| step.shares_key));
        if twins.is_empty() {
            return Ok(());
        }
        let mut places: HashMap<_, _> =
            ordered.iter().zip(1_usize..).map(|(step, place)| (id(step), (place, Ordering::Equal, 0))).collect();
        let mut last_twin = 0;
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| !step.is_full) {
            if let Some(twin) = twins.get(&step.id) {
                last_twin = places[twin].0;
                places.insert(step.id, (last_twin, Ordering::Less, index));
            } else if !shares_keys {
                places.insert(step.id, (last_twin, Ordering::Greater, index));
            }
        }
        ordered.sort_by_key(|step| places[&id(step)]);
        Ok(())
    }

    /// None unless the session has files in both. Steps that only an earlier parser yielded are left out.
    fn steps_of_both_formats(&self) -> rusqlite::Result<Vec<Step>> {
        let has_both = "SELECT count(*) FROM originals WHERE session = ?1 HAVING max(rank) >= ?2 AND min(rank) < ?2";
        if !((self.origin.is_full || self.origin.is_fallback) && self.db.any(has_both, params![self.id, FULL_RANK])?) {
            return Ok(Vec::new());
        }
        let sql = "SELECT m.id, o.rank, m.declared_copy, m.withdrawn = 2, m.at, m.role, m.kind, iif(m.role ISNULL, m.target, m.text)
                   FROM steps m JOIN originals o ON o.id = m.original
                   WHERE m.session = ?1 AND m.position > 0 AND (m.withdrawn < 2 OR m.declared_copy AND o.rank < ?2)
                   ORDER BY iif(o.rank >= ?2, m.position, 0), o.version_at, m.start, m.id";
        let mut steps = self.db.all(sql, params![self.id, FULL_RANK], Step::from_row)?;
        // A step that was added in the middle of a document has the last position until the steps are sorted.
        if let Some(document) = self.document.as_ref().filter(|it| self.origin.is_full && it.is_reordered()) {
            let sql = "SELECT id, position FROM steps WHERE session = ? AND position > 0 ORDER BY position";
            let order = document.arrange(&self.db.all(sql, [self.id], |row| row.try_into())?);
            let index_of: HashMap<StepId, usize> = order.into_iter().zip(0..).collect();
            steps.sort_by_key(|step| index_of.get(&step.id).filter(|_| step.is_full).copied());
        }
        Ok(steps)
    }

    fn hide(&mut self, id: StepId) -> rusqlite::Result<()> {
        let sql = "UPDATE steps SET inherited = 1, declared_copy = 1 WHERE id = ?";
        self.db.change(sql, [id])?;
        self.retract(Missing { steps: vec![id], ..Missing::default() })
    }

    fn show(&mut self, id: StepId) -> rusqlite::Result<()> {
        let sql = "UPDATE steps SET inherited = 0, declared_copy = 0, withdrawn = 0 WHERE id = ?
                   RETURNING role, turn, role NOTNULL OR status NOTNULL, event, revision";
        let (role, turn, has_event, event, revision): (_, _, bool, _, _) =
            self.db.one(sql, [id], |row| row.try_into())?;
        self.record_change(id, kind_of(role), has_event.then_some(EventRef { event, revision }))?;
        self.bounds.disordered = true;
        self.family_changed();
        self.turn_changed(turn)
    }
}
