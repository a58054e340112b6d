//! The records that readers produce and the store keeps, with their keys and text helpers.

mod attention;
mod container;
mod diff;
mod edit;
mod hunk;
mod json_repair;
mod json_text;
mod key;
mod media;
mod numbers;
mod problem;
mod project;
mod project_patterns;
mod record;
mod scrubber;
pub(crate) mod secrets;
mod serialize;
pub(crate) mod shell;
mod source;
pub(crate) mod text;
pub(crate) mod title;

pub(crate) use attention::{PlanLimit, Wait, WaitReason};
pub(crate) use container::{Container, ExportEnd, Part, Snapshot};
pub(crate) use diff::{DiffPart, FileDiff, relative_path};
pub(crate) use edit::{Applied, Change, Edit, Operation, Replacement, is_absolute, resolve};
pub(crate) use hunk::{DiffLine, Hunk, LineCounts, Sign};
pub(crate) use json_repair::{within_limits, without_lone_surrogates};
pub(crate) use json_text::{Json, JsonRef, strings_in};
pub(crate) use key::{Digest, Key, StoredKey};
pub(crate) use media::{MediaId, json_without_base64, media_in, pictures_in, without_base64};
pub(crate) use numbers::{counted, with_commas};
pub(crate) use problem::{Problem, ProblemKind, Problems};
pub(crate) use project::{Place, folders_of, project_of, recorded_repository};
pub(crate) use project_patterns::{ProjectNames, ProjectSet};
pub(crate) use record::{
    Call, CallResult, Ending, Fact, Message, Record, RecordAt, SessionRef, TitleRank, Tokens, Undo, Usage,
};
pub use record::{CallKind, CallStatus, Role};
pub(crate) use scrubber::{Salt, ScrubRule, Scrubber};
pub(crate) use serialize::{serialize_path, serialize_time};
pub(crate) use source::{Repeats, Shape, Source};
