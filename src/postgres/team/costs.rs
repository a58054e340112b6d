//! Reads responses with their costs, added up as far as the question allows.

use std::collections::HashMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp, TimestampRound, ToSpan, Unit};
use tokio_postgres::Row;

use super::rows::{count_in, name_in, time_in};
use super::sql::{OWN_COPIES, Params, roots};
use super::{Team, list_of};
use crate::model::{Digest, Tokens};
use crate::postgres::value::Value;
use crate::query::usage::{Basis, By, PricedResponse, Rebuild, Request, ServerCosts, Totals};
use crate::store::{Filter, Response, SessionId, SessionLabels};

/// The length of the periods by which the server adds up.
const PERIOD: SignedDuration = SignedDuration::from_mins(15);

/// Times before this many days ago are grouped by period instead of by day, which is only slower.
const DAYS_GROUPED: i32 = 4000;

/// What a sum and a response have alike, and how those are added up.
const COLUMNS: &str = "copy, model, basis, rebuild_cause, responses, partial_responses, input_tokens, output_tokens,
    cache_read_tokens, cache_write_tokens, rebuild_tokens, cost_usd, rebuild_usd";
const SUMS: &str = "model, basis, rebuild_cause, min(at) AS at, sum(responses)::bigint AS responses,
    sum(partial_responses)::bigint AS partial_responses, sum(input_tokens)::bigint AS input_tokens,
    sum(output_tokens)::bigint AS output_tokens, sum(cache_read_tokens)::bigint AS cache_read_tokens,
    sum(cache_write_tokens)::bigint AS cache_write_tokens, sum(rebuild_tokens)::bigint AS rebuild_tokens,
    sum(cost_usd) AS cost_usd, sum(rebuild_usd) AS rebuild_usd";

const LABELS: &str = "s.copy AS session, s.agent, s.project, coalesce(s.machine_name, a.host) AS machine, a.person";

impl Team {
    /// Every response of those of the sessions that pass the filter, whatever its time.
    pub fn responses(&self, sessions: &[SessionId], filter: &Filter) -> Result<ServerCosts> {
        let mut params = Params::default();
        let sql = format!(
            "SELECT {LABELS}, r.* FROM team_copies s JOIN team_archives a USING (archive),
                 LATERAL (SELECT * FROM team_responses WHERE {OWN_COPIES} OFFSET 0) r
             WHERE s.copy = ANY ({}) AND {} ORDER BY s.copy, r.at NULLS FIRST, r.byte_offset",
            params.bind(list_of(sessions)),
            params.labels(filter)
        );
        let with_details = |row: &Row| {
            let mut priced = sum_in(row)?;
            let count = |column| Ok::<_, anyhow::Error>(count_in(row, column)?.and_then(|count| count.try_into().ok()));
            let response = &mut priced.response;
            response.key = Digest(row.try_get::<_, i64>("key")?.cast_unsigned());
            (response.offset, response.partial) = (count_in(row, "byte_offset")?.unwrap_or(0), row.try_get("partial")?);
            response.tokens = Tokens {
                input: count("input_tokens")?,
                output: count("output_tokens")?,
                cache_read: count("cache_read_tokens")?,
                cache_write: count("cache_write_tokens")?,
                cache_write_1h: count("cache_write_1h_tokens")?,
            };
            (priced.context_tokens, priced.context_usd) =
                (count_in(row, "context_tokens")?, row.try_get("context_usd")?);
            if let Some(rebuild) = &mut priced.rebuild {
                rebuild.pause_seconds = row.try_get("rebuild_pause")?;
            }
            Ok(priced)
        };
        labelled(&self.query(&sql, &params.0)?, with_details).map(ServerCosts::new)
    }

    /// What each session has used in the filter's period.
    pub fn totals(&self, sessions: &[SessionId], counted: &Filter) -> Result<ServerCosts> {
        let mut params = Params::default();
        let sql = format!(
            "SELECT {LABELS}, r.* FROM team_copies s JOIN team_archives a USING (archive),
                 LATERAL (SELECT {SUMS} FROM ({}) u GROUP BY 1, 2, 3) r
             WHERE s.copy = ANY ({}) ORDER BY s.copy",
            in_period(counted, OWN_COPIES, &mut params),
            params.bind(list_of(sessions))
        );
        labelled(&self.query(&sql, &params.0)?, sum_in).map(ServerCosts::new)
    }

    /// The sums that a report needs. A label that it does not group by is missing from them.
    pub fn sums(&self, request: &Request) -> Result<ServerCosts> {
        let (mut params, wants) = (Params::default(), |by| request.by.contains(&by));
        let label = |by, column, otherwise| if wants(by) { column } else { otherwise };
        let labels = [
            label(By::Session, "s.copy", "0::bigint"),
            label(By::Agent, "s.agent", "''::text"),
            label(By::Project, "s.project", "NULL::text"),
            label(By::Machine, "coalesce(s.machine_name, a.host)", "NULL::text"),
            label(By::Person, "a.person", "NULL::text"),
        ];
        let names = labels.iter().zip(["session", "agent", "project", "machine", "person"]);
        let labels = Vec::from_iter(names.map(|(label, name)| format!("{label} AS {name}"))).join(", ");
        // Sorting only the sums lets the planner add up by hashing.
        let sql = format!(
            "SELECT * FROM (
                 SELECT {labels}, {SUMS} FROM ({}) u JOIN team_copies s USING (copy) JOIN team_archives a USING (archive)
                 WHERE {} GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, {} OFFSET 0
             ) sums ORDER BY 1, 2, 3, 4, 5",
            in_period(&request.filter, "true", &mut params),
            params.labels(&request.filter),
            time_groups(request, &mut params)
        );
        let mut sums = labelled(&self.query(&sql, &params.0)?, sum_in)?;
        if wants(By::Session) {
            let copies = Vec::from_iter(sums.iter().map(|(labels, _)| labels.row));
            let sql = format!("WITH RECURSIVE {} TABLE roots", roots("copy = ANY ($1)"));
            let mut places = HashMap::new();
            for row in self.query(&sql, &[list_of(&copies)])? {
                let [copy, shown, root] = [0, 1, 2].map(|column| row.try_get(column).map(SessionId::of_copy));
                places.insert(copy?, (shown?, Some(root?)));
            }
            for (labels, _) in &mut sums {
                (labels.row, labels.root) = places.get(&labels.row).copied().unwrap_or((labels.row, None));
            }
        }
        Ok(ServerCosts::new(sums))
    }
}

/// The sums of the whole periods between the filter's times, and the single responses at either end.
/// `copies` is a condition on `copy`.
pub(super) fn in_period(filter: &Filter, copies: &str, params: &mut Params) -> String {
    let sums = format!("SELECT {COLUMNS}, period AS at FROM team_sums WHERE {copies}");
    if filter.since.is_none() && filter.until.is_none() {
        return sums;
    }
    let round = TimestampRound::new().smallest(Unit::Minute).increment(PERIOD.as_mins()).mode(jiff::RoundMode::Floor);
    let start_of = |at: Timestamp| at.round(round).unwrap_or(at);
    let (mut whole, mut within) = ("period > '-infinity'".to_owned(), String::new());
    if let Some(since) = filter.since.map(|since| params.time(since)) {
        whole += &format!(" AND period >= {since}");
        within += &format!(" AND at >= {since}");
    }
    if let Some(until) = filter.until {
        whole += &format!(" AND period < {}", params.time(start_of(until)));
        within += &format!(" AND at < {}", params.time(until));
    }
    let cut = [filter.since, filter.until].into_iter().flatten().filter(|&at| start_of(at) != at).map(start_of);
    let cut = params.bind(Value::list(cut));
    format!(
        "{sums} AND {whole} UNION ALL SELECT {COLUMNS}, at FROM team_responses
         WHERE copy = ANY (ARRAY (SELECT copy FROM team_sums WHERE {copies} AND period = ANY ({cut}))) AND period = ANY ({cut}){within}"
    )
}

/// What keeps apart the times that the report does. It also sets aside those that lie in the future.
fn time_groups(request: &Request, params: &mut Params) -> String {
    if request.by.contains(&By::Hour) {
        return "at".to_owned();
    }
    let is_future = format!("at > {}", params.time(request.horizon(Timestamp::now()).unwrap_or(Timestamp::MAX)));
    if !request.by.iter().any(|by| by.is_time()) {
        return is_future;
    }
    let today = request.zone.to_datetime(Timestamp::now()).date();
    let days = today.saturating_sub(DAYS_GROUPED.days()).series(1.day()).take(DAYS_GROUPED as usize + 2);
    let starts = params.bind(Value::list(days.filter_map(|day| request.zone.to_timestamp(day.into()).ok())));
    let day = format!("width_bucket(at, {starts})");
    format!("{is_future}, {day}, CASE WHEN {day} IN (0, cardinality({starts})) THEN at END")
}

/// Gathers consecutive rows that have the same labels.
fn labelled(
    rows: &[Row],
    read: impl Fn(&Row) -> Result<PricedResponse>,
) -> Result<Vec<(SessionLabels, Vec<PricedResponse>)>> {
    let mut all = Vec::<(SessionLabels, Vec<_>)>::new();
    for row in rows {
        let labels = SessionLabels {
            row: SessionId::of_copy(row.try_get("session")?),
            root: None,
            agent: row.try_get("agent")?,
            project: row.try_get("project")?,
            machine: row.try_get("machine")?,
            person: row.try_get("person")?,
        };
        match all.last_mut().filter(|(last, _)| *last == labels) {
            Some((_, responses)) => responses.push(read(row)?),
            None => all.push((labels, vec![read(row)?])),
        }
    }
    Ok(all)
}

fn sum_in(row: &Row) -> Result<PricedResponse> {
    let parts =
        ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"].map(|it| count_in(row, it));
    let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens] = parts;
    let mut totals = Totals {
        responses: count_in(row, "responses")?.unwrap_or(0),
        input_tokens: input_tokens?,
        output_tokens: output_tokens?,
        cache_read_tokens: cache_read_tokens?,
        cache_write_tokens: cache_write_tokens?,
        partial_responses: count_in(row, "partial_responses")?.unwrap_or(0),
        cache_rebuild_tokens: count_in(row, "rebuild_tokens")?.unwrap_or(0),
        cache_rebuild_usd: row.try_get("rebuild_usd")?,
        ..Totals::default()
    };
    let parts = [totals.input_tokens, totals.output_tokens, totals.cache_read_tokens, totals.cache_write_tokens];
    totals.total_tokens = parts.into_iter().flatten().sum();
    totals.cost_usd = row.try_get::<_, Option<f64>>("cost_usd")?.filter(|_| totals.total_tokens > 0);
    match name_in(row, "basis")?.filter(|_| totals.cost_usd.is_some()) {
        None => totals.unpriced_tokens = totals.total_tokens,
        Some(Basis::Recorded) => totals.recorded_cost_usd = totals.cost_usd,
        Some(Basis::LowerBound) => totals.underpriced_responses = totals.responses,
        Some(Basis::Rates) => {}
    }
    let (tokens, cost_usd) = (totals.cache_rebuild_tokens, totals.cache_rebuild_usd);
    let rebuild = name_in(row, "rebuild_cause")?.map(|cause| Rebuild { cause, pause_seconds: None, tokens, cost_usd });
    let response = Response { at: time_in(row, "at")?, model: row.try_get("model")?, ..Response::default() };
    Ok(PricedResponse { response, totals, context_tokens: None, context_usd: None, rebuild })
}
