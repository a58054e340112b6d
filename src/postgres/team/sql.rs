//! The parts that statements share. A session's copy is always `team_copies s`.

use jiff::Timestamp;

use crate::postgres::value::Value;
use crate::store::Filter;

/// The condition of an empty filter.
pub(super) const ANY: &str = "true";

/// The parameters of a statement that is being put together.
#[derive(Default)]
pub(super) struct Params(pub Vec<Value>);

/// `roots (copy, shown, root)`, for `WITH RECURSIVE`: each of `copies`, the copy that is shown in its place, and the
/// top of its tree. The depth stops a cycle.
pub(super) fn roots(copies: &str) -> String {
    format!(
        "up (copy, shown, root, parent_id, role, depth) AS (
             SELECT copy, shown, shown, parent_id, role, 0 FROM (SELECT copy, shown, parent_id, role FROM team_copies WHERE {copies} OFFSET 0) s
             UNION ALL SELECT up.copy, up.shown, p.copy, p.parent_id, up.role, depth + 1 FROM up, LATERAL (
                 SELECT copy, parent_id FROM team_copies WHERE id = up.parent_id AND role IS NOT DISTINCT FROM up.role AND is_shown LIMIT 1) p
             WHERE up.parent_id IS NOT NULL AND depth < 63),
         roots AS (SELECT DISTINCT ON (copy) copy, shown, root FROM up ORDER BY copy, depth DESC)"
    )
}

/// `members (root, copy, id, role)`, for `WITH RECURSIVE`: each of `tops` with its subagents at any depth.
pub(super) fn members(tops: &str) -> String {
    format!(
        "members (root, copy, id, role) AS (
             SELECT copy, copy, id, role FROM team_copies WHERE copy = ANY ({tops})
             UNION SELECT m.root, c.copy, c.id, m.role FROM members m, LATERAL (
                 SELECT copy, id FROM team_copies WHERE parent_id = m.id AND role IS NOT DISTINCT FROM m.role AND is_shown OFFSET 0) c)"
    )
}

/// The responses of session `s` are in any of its person's copies. This is the condition on `copy` for them.
pub(super) const OWN_COPIES: &str =
    "copy = ANY (ARRAY (SELECT copy FROM team_ids WHERE id = s.id AND role IS NOT DISTINCT FROM s.role))";

/// Whether `s` records no times and its file was copied, by the rule of `Store::most_recent_first`.
pub(super) const IS_COPIED: &str = "(s.active_at IS NULL AND (s.archive, date_trunc('minute', s.written_at)) IN (
    SELECT archive, date_trunc('minute', written_at) + near * interval '1 minute'
    FROM team_copies, generate_series(-1, 1) near WHERE written_at - interval '24 hours' > active_at) IS TRUE)";

pub(super) const TOKENS: &str = "coalesce(input_tokens, 0) + coalesce(output_tokens, 0) + coalesce(cache_read_tokens, 0) + coalesce(cache_write_tokens, 0)";

impl Params {
    /// Returns the placeholder.
    pub fn bind(&mut self, value: impl Into<Value>) -> String {
        self.0.push(value.into());
        format!("${}", self.0.len())
    }

    /// The filter without its times. It has the meaning that the archive gives it.
    pub fn labels(&mut self, filter: &Filter) -> String {
        let mut terms = vec![ANY.to_owned()];
        if !filter.agents.is_empty() {
            terms.push(format!("s.agent = ANY ({})", self.bind(Value::list(filter.agents.iter().cloned()))));
        }
        if let Some(project) = &filter.project {
            let (name, path) = (self.bind(&**project), project.replace('\\', "/"));
            let [cwd, repository] =
                ["cwd", "repository"].map(|column| format!("translate(s.{column}, chr(92), '/') || '/'"));
            let place = if path.contains('/') {
                let folder = self.bind(format!("{}/", path.trim_end_matches('/')));
                format!("starts_with({cwd}, {folder}) OR starts_with({repository}, {folder})")
            } else {
                format!("lower(right('/' || {repository}, length({name}) + 2)) = lower('/' || {name} || '/')")
            };
            terms.push(format!("(lower({name}) IN (lower(s.project), lower(s.folder_name)) OR {place})"));
        }
        let archives = |condition: String| {
            format!("s.archive = ANY (ARRAY (SELECT archive FROM team_archives WHERE {condition}))")
        };
        if let Some(person) = &filter.person {
            terms.push(archives(format!("lower({}) IN (lower(person), lower(role))", self.bind(&**person))));
        }
        if let Some(machine) = &filter.machine {
            let name = self.bind(&**machine);
            let of_host = archives(format!("host = {name}"));
            terms.push(format!("(s.machine_name = {name} OR s.machine_name IS NULL AND {of_host})"));
        }
        if let Some(model) = &filter.model {
            terms.push(format!(
                "EXISTS (SELECT FROM team_sums WHERE copy = s.copy AND model = {})",
                self.bind(&**model)
            ));
        }
        terms.join(" AND ")
    }

    /// The copies that pass the filter, and were active at any time in its period.
    pub fn sessions(&mut self, filter: &Filter, reads_text: bool) -> String {
        let mut condition = self.labels(filter);
        if let Some(since) = filter.since {
            condition += &format!(" AND s.last_active >= {}", self.time(since));
        }
        if let Some(until) = filter.until {
            let (since, until) = (self.time(filter.since.unwrap_or(Timestamp::MIN)), self.time(until));
            let has_step = match reads_text {
                true => format!(
                    "NOT s.has_text OR EXISTS (SELECT FROM team_steps WHERE copy = s.copy AND NOT inherited AND at >= {since} AND at < {until})"
                ),
                false => "true".to_owned(),
            };
            condition += &format!(" AND (s.last_active < {until} OR s.started_at < {until} AND ({has_step}))");
        }
        condition
    }

    /// Binds a bound. One that is too early for PostgreSQL lies before every time.
    pub fn time(&mut self, at: Timestamp) -> String {
        format!("coalesce({}, '-infinity')", self.bind(at))
    }
}
