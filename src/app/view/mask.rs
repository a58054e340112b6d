//! Masks the secrets in each type that a view returns.
//!
//! The patterns name every field, so that a new field does not compile until it is masked or passed over.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::model::secrets::Secrets;
use crate::model::{FileDiff, Hunk, Sign};
use crate::query::files::{ProjectFiles, RecentFile};
use crate::query::outline::{Answer, Turn};
use crate::query::recap::{ProjectRecap, Recap, Request, SessionRecap};
use crate::query::search::Hit;
use crate::query::sessions::{BestPassage, Match, TopSession};
use crate::query::usage::{
    Explanation, KeptResult, Key, ModelCost, ModelTokens, Report, Row, SessionCost, SessionRow, SubagentCost, TurnCost,
    TurnRow,
};
use crate::query::{ChangedFile, Changes};
use crate::query::{Commit, Location, PullRequest};
use crate::store::{Body, Listed, Message, Session, Step, ToolCall};

pub(super) trait Mask {
    fn mask(&mut self);
}

impl Mask for String {
    fn mask(&mut self) {
        if let Cow::Owned(masked) = Secrets::Masked.text(self) {
            *self = masked;
        }
    }
}

impl Mask for Box<RawValue> {
    fn mask(&mut self) {
        if let Cow::Owned(masked) = Secrets::Masked.json(self.get()) {
            // Masking keeps JSON valid. If it ever did not, `null` reveals nothing.
            *self = RawValue::from_string(masked).unwrap_or_default();
        }
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self) {
        self.iter_mut().for_each(T::mask);
    }
}

impl<T: Mask> Mask for Vec<T> {
    fn mask(&mut self) {
        self.iter_mut().for_each(T::mask);
    }
}

impl Mask for Body {
    fn mask(&mut self) {
        match self {
            Self::Message(message) => message.mask(),
            Self::ToolCall(call) => call.mask(),
        }
    }
}

impl Mask for Hunk {
    /// Each side is masked as the text that it is in the file, which the signs and the other side would break up.
    fn mask(&mut self) {
        for other_side in [Sign::Added, Sign::Removed] {
            let side = self.lines.iter().filter(|line| line.sign != other_side);
            let masked = Secrets::Masked.lines(&side.map(|line| line.text.trim_end_matches('\n')).collect::<Vec<_>>());
            for (line, masked) in self.lines.iter_mut().filter(|line| line.sign != other_side).zip(masked) {
                line.text.replace_range(..line.text.trim_end_matches('\n').len(), &masked);
            }
        }
    }
}

impl Mask for Changes {
    fn mask(&mut self) {
        let Self { files, commits, pull_requests } = self;
        files.mask();
        commits.mask();
        pull_requests.mask();
    }
}

/// An id, a name or a path, which is not masked merely for looking random.
trait MaskName {
    fn mask_name(&mut self);
}

impl MaskName for String {
    fn mask_name(&mut self) {
        if let Cow::Owned(masked) = Secrets::Masked.name(self) {
            *self = masked;
        }
    }
}

impl MaskName for Option<String> {
    fn mask_name(&mut self) {
        self.iter_mut().for_each(String::mask_name);
    }
}

macro_rules! mask_fields {
    ($($type:ident: $($masked:ident),* ; names $($name:ident),* ; except $($kept:ident),+ ;)+) => {$(
        impl Mask for $type {
            fn mask(&mut self) {
                let Self { $($masked,)* $($name,)* $($kept: _),+ } = self;
                $($masked.mask();)*
                $($name.mask_name();)*
            }
        }
    )+};
}

mask_fields! {
    Session: title; names id, native_id, parent_id, project, cwd, git_branch, path;
        except row, agent, started_at, updated_at, written_at, on_disk, person;
    Listed: session; names;
        except prompts, tool_calls, total_tokens, activity;
    TopSession: listed, found; names;
        except subagents, usage;
    // A snippet and a correction come from text that was masked before it was matched.
    Match: passage; names;
        except missing_words, corrections;
    BestPassage: hit; names;
        except turn;
    Hit: location; names;
        except snippet;
    Step: body; names;
        except position, turn, at, inherited, withdrawn;
    Message: text; names model;
        except role, is_compaction;
    ToolCall: target, input, result, diffs; names call_id, name;
        except kind, status, exit_code, result_bytes, result_place;
    Turn: prompt, answers, reply, changes; names;
        except number, position, last_position, at, last_at, role, ending, tool_calls, failures, usage, inherited, withdrawn;
    ChangedFile: ; names path;
        except operation, edits, added, removed;
    Recap: projects; names;
        except since, until, sums, omitted_sessions;
    ProjectRecap: sessions; names project;
        except sums;
    SessionRecap: session, requests, reply, changes; names short_id;
        except turns, interruption, active, usage;
    Request: prompt; names;
        except turn, tool_calls;
    Answer: text; names;
        except position;
    FileDiff: hunks; names path, moved_from;
        except operation, lacks_old_text;
    Commit: subject; names;
        except session, position, turn, at, hash, amends;
    PullRequest: title; names url;
        except position, turn, at;
    Location: title; names session_id, tool, project;
        except position, at, place, role, withdrawn, agent, person;
    Report: rows, unpriced_models, recorded_cost_models, underpriced_models; names;
        except by, timezone, is_chronological, omitted_rows, total, cache_rebuilds, current_block, future_responses,
            prices_updated_at;
    Row: keys, session, turn; names key;
        except totals;
    Key: ; names value;
        except by;
    TurnRow: prompt; names;
        except turn, context_tokens;
    SessionCost: models, turns; names;
        except total;
    TurnCost: models; names;
        except turn, totals, context_tokens;
    ProjectFiles: files; names project;
        except omitted_files;
    RecentFile: ; names path, session_id;
        except key, at, edits, sessions, added, removed;
    ModelCost: ; names model;
        except totals;
    Explanation: session, report, models, subagents, tool_results; names;
        except context;
    SubagentCost: title; names session_id;
        except turn, totals;
    KeptResult: target; names name;
        except position, turn, tokens, responses, cost_usd;
    SessionRow: title; names session_id, project;
        except agent, subagents;
    ModelTokens: ; names model;
        except tokens;
}
