//! Converts the archive's rows to the server's columns. Every pushed row passes through here, where secrets are
//! masked and text is left out.
//!
//! The columns omit the four that identify a row: copy, key, archive and session.

use sha2::{Digest as _, Sha256};

use super::value::Value;
use super::words;
use crate::model::secrets::Secrets;
use crate::model::{Digest, Tokens};
use crate::query::usage::PricedResponse;
use crate::store::{SessionCopy, StepCopy, is_indexed};

pub(super) type Column = (&'static str, Value);

pub(super) fn of_session(copy: SessionCopy, secrets: Secrets, has_text: bool) -> Vec<Column> {
    let session = copy.session;
    let name = |name: Option<String>| Value::from(name.map(|name| secrets.name(&name).into_owned()));
    let private_name = |text: Option<String>| name(text.filter(|_| has_text));
    let endings = Vec::from_iter(copy.endings.iter().map(|ending| ending.map_or("", <&str>::from)));
    vec![
        ("started_at", session.started_at.into()),
        ("updated_at", session.updated_at.into()),
        ("active_at", copy.active_at.into()),
        ("written_at", session.written_at.into()),
        ("prompts", copy.prompts.into()),
        ("calls", copy.calls.into()),
        ("last_position", copy.last_position.into()),
        ("on_disk", session.on_disk.into()),
        ("has_text", has_text.into()),
        ("native_id", session.native_id.into()),
        ("agent", session.agent.into()),
        ("parent_id", session.parent_id.into()),
        ("forked_from", copy.forked_from.into()),
        ("machine_name", copy.machine_name.into()),
        ("endings", (!endings.is_empty()).then(|| endings.join(",")).into()),
        ("project", name(session.project)),
        ("folder_name", private_name(copy.folder_name)),
        ("repository", private_name(copy.repository)),
        ("cwd", private_name(session.cwd)),
        ("git_branch", private_name(session.git_branch)),
        ("path", private_name(session.path)),
        ("title", masked(session.title.filter(|_| has_text), secrets)),
    ]
}

pub(super) fn of_step(step: StepCopy, secrets: Secrets) -> Vec<Column> {
    let text = match step.role {
        Some(_) => secrets.text(&step.text).into_owned(),
        None => without_nul_escapes(secrets.json(&step.text).into_owned()),
    };
    let is_indexed = step.role.is_some_and(is_indexed) && !step.inherited;
    vec![
        ("words", if is_indexed { words::of_text(&text) } else { Value::Words(None) }),
        ("position", step.position.into()),
        ("turn", step.turn.into()),
        ("at", step.at.into()),
        ("result_at", step.result_at.into()),
        ("byte_offset", step.offset.into()),
        ("response", step.response.map(hidden_key).into()),
        ("exit_code", step.exit_code.into()),
        ("result_bytes", step.result_bytes.into()),
        ("lines_added", step.lines_added.into()),
        ("lines_removed", step.lines_removed.into()),
        ("is_new_file", step.is_new_file.into()),
        ("withdrawn", step.withdrawn.into()),
        ("inherited", step.inherited.into()),
        ("is_compaction", step.is_compaction.into()),
        ("role", named(step.role)),
        ("model", step.model.into()),
        ("kind", named(step.kind)),
        ("status", named(step.status)),
        ("call_id", step.call_id.into()),
        ("name", step.name.into()),
        ("target", masked(step.target, secrets)),
        ("result", masked(step.result, secrets)),
        ("text", text.into()),
    ]
}

pub(super) fn of_response(priced: &PricedResponse) -> Vec<Column> {
    let PricedResponse { response, totals, context_tokens, context_usd, rebuild } = priced;
    let Tokens { input, output, cache_read, cache_write, cache_write_1h } = response.tokens;
    vec![
        ("at", response.at.into()),
        ("byte_offset", response.offset.into()),
        ("input_tokens", input.into()),
        ("output_tokens", output.into()),
        ("cache_read_tokens", cache_read.into()),
        ("cache_write_tokens", cache_write.into()),
        ("cache_write_1h_tokens", cache_write_1h.into()),
        ("context_tokens", (*context_tokens).into()),
        ("partial", response.partial.into()),
        ("model", response.model.as_deref().into()),
        ("tier", response.tier.as_deref().into()),
        ("cost_usd", totals.cost_usd.into()),
        ("context_usd", (*context_usd).into()),
        ("basis", named(totals.basis())),
        ("rebuild_cause", named(rebuild.map(|rebuild| rebuild.cause))),
        ("rebuild_tokens", rebuild.map(|rebuild| rebuild.tokens).into()),
        ("rebuild_pause", rebuild.and_then(|rebuild| rebuild.pause_seconds).into()),
        ("rebuild_usd", totals.cache_rebuild_usd.into()),
    ]
}

/// Whether masking changes the step.
pub(super) fn has_secret(step: &StepCopy, secrets: Secrets) -> bool {
    let text = if step.role.is_some() { secrets.text(&step.text) } else { secrets.json(&step.text) };
    text != step.text || [&step.target, &step.result].into_iter().flatten().any(|text| secrets.text(text) != *text)
}

/// The same as the server's function of this name.
fn hidden_key(key: Digest) -> i64 {
    Sha256::digest(key.0.to_be_bytes()).iter().take(8).fold(0, |bits, &byte| bits << 8 | i64::from(byte))
}

fn masked(text: Option<String>, secrets: Secrets) -> Value {
    text.map(|text| secrets.text(&text).into_owned()).into()
}

fn named(name: Option<impl Into<&'static str>>) -> Value {
    name.map(Into::into).into()
}

/// Replaces the escape `\u0000` in keys and values, since jsonb rejects it. `\\u0000` is not that escape.
fn without_nul_escapes(json: String) -> String {
    if !json.contains(r"\u0000") {
        return json;
    }
    Vec::from_iter(json.split(r"\\").map(|part| part.replace(r"\u0000", "\u{fffd}"))).join(r"\\")
}
