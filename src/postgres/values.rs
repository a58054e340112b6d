//! Converts an archive row to PostgreSQL values. Every pushed row passes through here, where secrets are masked
//! and values that PostgreSQL rejects are replaced.

use bytes::{BufMut, BytesMut};
use jiff::Timestamp;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use crate::model::secrets::Secrets;
use crate::store::{ResponseCopy, RowCopy, Session, StepCopy};

/// In Unix seconds: PostgreSQL's epoch, 1 January 2000, and its earliest year, 4713 BC.
const EPOCH: i64 = 946_684_800;
const EARLIEST: i64 = -210_863_520_000;

/// A value with its SQL type, so that `columns` is the only description of each table that COPY needs.
#[derive(Debug)]
pub(super) enum Value {
    Flag(bool),
    Number(Option<i64>),
    /// Microseconds since [`EPOCH`].
    Time(Option<i64>),
    Text(Option<String>),
    Json(Option<String>),
}

pub(super) type Column = (&'static str, Value);

/// A row's columns, without the four that identify it: copy, key, archive and session.
pub(super) fn columns(row: RowCopy, secrets: Secrets) -> Vec<Column> {
    use Value::{Flag, Number};
    let masked = |content: Option<String>| text(content.map(|content| secrets.text(&content).into_owned()));
    let masked_name = |name: Option<String>| text(name.map(|name| secrets.name(&name).into_owned()));
    match row {
        RowCopy::Session(session) => {
            let Session { native_id, agent, parent_id, project, cwd, git_branch, title, .. } = session;
            vec![
                ("started_at", time(session.started_at)),
                ("updated_at", time(session.updated_at)),
                ("on_disk", Flag(session.on_disk)),
                ("native_id", text(Some(native_id))),
                ("agent", text(Some(agent))),
                ("parent_id", text(parent_id)),
                ("project", masked_name(project)),
                ("cwd", masked_name(cwd)),
                ("git_branch", masked_name(git_branch)),
                ("title", masked(title)),
                ("path", masked_name(session.path)),
            ]
        }
        RowCopy::Step(step) => {
            let StepCopy { role, kind, status, model, call_id, name, target, result, .. } = step;
            let (content, input) = if role.is_some() { (Some(step.text), None) } else { (None, Some(step.text)) };
            vec![
                ("position", Number(Some(step.position))),
                ("turn", Number(step.turn)),
                ("at", time(step.at)),
                ("exit_code", Number(step.exit_code)),
                ("result_bytes", Number(step.result_bytes)),
                ("withdrawn", Flag(step.withdrawn)),
                ("role", named(role)),
                ("model", text(model)),
                ("kind", named(kind)),
                ("status", named(status)),
                ("call_id", text(call_id)),
                ("name", text(name)),
                ("target", masked(target)),
                ("result", masked(result)),
                ("text", masked(content)),
                ("input", json(input.map(|input| secrets.json(&input).into_owned()))),
            ]
        }
        RowCopy::Response(response) => {
            let ResponseCopy { input, output, cache_read, cache_write, cache_write_1h, .. } = response;
            vec![
                ("at", time(response.at)),
                ("input_tokens", Number(input)),
                ("output_tokens", Number(output)),
                ("cache_read_tokens", Number(cache_read)),
                ("cache_write_tokens", Number(cache_write)),
                ("cache_write_1h_tokens", Number(cache_write_1h)),
                ("partial", Flag(response.partial)),
                ("model", text(response.model)),
            ]
        }
    }
}

pub(super) fn without_nul(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }
}

fn text(text: Option<String>) -> Value {
    Value::Text(text.map(without_nul))
}

fn named(name: Option<impl Into<&'static str>>) -> Value {
    Value::Text(name.map(|name| name.into().to_owned()))
}

/// Replaces the escape `\u0000` in keys and values, since jsonb rejects it. `\\u0000` is not that escape.
fn json(json: Option<String>) -> Value {
    Value::Json(json.map(|json| {
        if !json.contains(r"\u0000") {
            return json;
        }
        let parts = json.split(r"\\").map(|part| part.replace(r"\u0000", "\u{fffd}"));
        parts.collect::<Vec<_>>().join(r"\\")
    }))
}

fn time(at: Option<Timestamp>) -> Value {
    let known = at.filter(|at| at.as_second() >= EARLIEST);
    Value::Time(known.map(|at| (at.as_millisecond() - EPOCH * 1000) * 1000))
}

impl Value {
    pub fn sql_type(&self) -> Type {
        match self {
            Self::Flag(_) => Type::BOOL,
            Self::Number(_) => Type::INT8,
            Self::Time(_) => Type::TIMESTAMPTZ,
            Self::Text(_) => Type::TEXT,
            Self::Json(_) => Type::JSONB,
        }
    }

    /// About what it takes in memory.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(Some(text)) | Self::Json(Some(text)) => size_of::<Column>() + text.len(),
            _ => size_of::<Column>(),
        }
    }
}

impl ToSql for Value {
    fn to_sql(&self, sql_type: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Flag(flag) => flag.to_sql(sql_type, out),
            Self::Number(number) | Self::Time(number) => number.to_sql(sql_type, out),
            Self::Text(text) | Self::Json(text @ None) => text.to_sql(sql_type, out),
            Self::Json(Some(json)) => {
                // Binary jsonb is a version number and the text.
                out.put_u8(1);
                json.to_sql(sql_type, out)
            }
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
