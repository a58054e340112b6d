//! Loads the latest prompts and replies that have certain words. The extract's own index then ranks them.

use anyhow::Result;

use super::rows::{STEP_COLUMNS, steps_in};
use super::sql::{ANY, Params};
use super::{Selected, Team};
use crate::model::Role;
use crate::postgres::value::Value;
use crate::postgres::words;
use crate::query::search::{Terms, WordForm};
use crate::query::sessions::forms_of_words;
use crate::store::{ExtractedStep, Filter, SessionId, Store};

/// For a ranking of sessions: how many messages are read that have all the words, and how many for each word.
const WITH_ALL_WORDS: usize = 200;
const WITH_ONE_WORD: usize = 60;

/// How many of the latest messages are read before the index is asked.
const RECENT_MESSAGES: usize = 30_000;

impl Team {
    /// Loads up to `limit` of the latest messages that may match. Returns whether there may be more.
    pub fn search(
        &self,
        extract: &Store,
        terms: &Terms,
        filter: &Filter,
        roles: &[Role],
        limit: usize,
    ) -> Result<bool> {
        self.require_text()?;
        let mut params = Params::default();
        let query = Vec::from_iter(terms.words().iter().map(|form| words_query(form, &mut params))).join(" && ");
        let roles = params.bind(Value::list(roles.iter().map(<&str>::from)));
        let mut condition = format!("{} AND m.role = ANY ({roles})", in_session(&params.labels(filter)));
        for text in terms.punctuation() {
            condition += &format!(" AND strpos(m.text, {}) > 0", params.bind(text));
        }
        let bounds = [(filter.since, ">="), (filter.until, "<")].into_iter();
        let bounds =
            Vec::from_iter(bounds.filter_map(|(at, comparison)| Some(format!("{comparison} {}", params.time(at?)))));
        let within = |time: &str| String::from_iter(bounds.iter().map(|bound| format!(" AND {time} {bound}")));
        let mut sql = latest_matches(&query, &within("m.at"), &condition, limit);
        if !bounds.is_empty() {
            // A message that has no time is dated by its session.
            let dated = in_session(&format!("{ANY}{}", within("s.last_active")));
            let undated = latest_matches(&query, " AND m.at IS NULL", &format!("{condition} AND {dated}"), limit);
            sql = format!("({sql}) UNION ALL ({undated})");
        }
        let steps = steps_in(&self.query(&sql, &params.0)?)?;
        self.load_sessions(extract, &Vec::from_iter(steps.iter().map(|step| step.session)))?;
        add_oldest_first(extract, steps).map(|count| count >= enough_of(limit))
    }

    /// Loads the trees of the sessions that mention any of the words, with some of the messages that do.
    pub fn mentioning(&self, extract: &Store, terms: &Terms, filter: &Filter) -> Result<Selected> {
        self.require_text()?;
        let (mut params, words) = (Params::default(), forms_of_words(terms));
        if words.is_empty() {
            return self.with_trees(extract, Vec::new());
        }
        let passes = in_session(&params.sessions(filter, true));
        let mut any_form = |forms: &Vec<WordForm>| {
            format!("({})", Vec::from_iter(forms.iter().map(|form| words_query(form, &mut params))).join(" || "))
        };
        let each = Vec::from_iter(words.iter().map(&mut any_form));
        let mut selects = vec![latest_matches(&each.join(" && "), "", &passes, WITH_ALL_WORDS)];
        selects.extend(
            each.iter().filter(|_| each.len() > 1).map(|word| latest_matches(word, "", &passes, WITH_ONE_WORD)),
        );
        let steps = steps_in(&self.query(&format!("({})", selects.join(") UNION ALL (")), &params.0)?)?;

        let mut found = self.labelled(&words, filter)?;
        found.extend(steps.iter().map(|step| step.session));
        let selected = self.with_trees(extract, found)?;
        add_oldest_first(extract, steps).map(|_| selected)
    }

    /// The latest sessions whose title, project, branch or agent may have one of the words.
    fn labelled(&self, words: &[Vec<WordForm>], filter: &Filter) -> Result<Vec<SessionId>> {
        let mut params = Params::default();
        let passes = params.sessions(filter, true);
        let patterns = words
            .iter()
            .flatten()
            .map(|form| format!("%{}%", form.text.replace(|it: char| !it.is_alphanumeric(), "%")));
        let sql = format!(
            "SELECT copy FROM team_copies s WHERE lower(concat_ws(' ', title, project, git_branch, agent)) LIKE ANY ({}) AND {passes} AND is_shown
             ORDER BY last_active DESC LIMIT {WITH_ONE_WORD}",
            params.bind(Value::list(patterns.map(|pattern| pattern.to_lowercase())))
        );
        self.copies(&sql, &params.0)
    }
}

/// The latest messages of shown sessions that match `query` and pass the conditions.
///
/// The index yields every match, which is slow for a common word. Such a word is soon found among the latest messages,
/// so those come first. The planner could choose between the two, but its estimates for words are far off.
fn latest_matches(query: &str, times: &str, condition: &str, limit: usize) -> String {
    let (matches, order) = (format!("m.words @@ ({query}) AND {condition}"), "ORDER BY m.at DESC NULLS LAST");
    let first = |sorted: String| {
        format!(
            "SELECT * FROM ({sorted} OFFSET 0) m WHERE (SELECT is_shown FROM team_copies WHERE copy = m.copy) LIMIT {limit}"
        )
    };
    let enough = enough_of(limit);
    let window = format!("SELECT * FROM team_steps m WHERE m.words IS NOT NULL{times} {order} LIMIT {RECENT_MESSAGES}");
    let recent = first(format!("SELECT {STEP_COLUMNS} FROM ({window}) m WHERE {matches} {order}"));
    let all = first(format!(
        "SELECT * FROM (SELECT {STEP_COLUMNS} FROM team_steps m WHERE {matches}{times} OFFSET 0) m {order}"
    ));
    format!(
        "WITH recent AS MATERIALIZED ({recent}), found AS (SELECT count(*) FROM recent)
         SELECT * FROM recent WHERE (TABLE found) >= {enough} UNION ALL SELECT * FROM ({all}) m WHERE (TABLE found) < {enough}"
    )
}

/// With this many matches among the latest messages, the index would yield thousands.
fn enough_of(limit: usize) -> usize {
    limit / 4
}

/// The condition on a message that its session passes one.
fn in_session(condition: &str) -> String {
    match condition {
        ANY => ANY.to_owned(),
        _ => format!("m.copy IN (SELECT copy FROM team_copies s WHERE {condition})"),
    }
}

fn words_query(form: &WordForm, params: &mut Params) -> String {
    format!("{}::tsquery", params.bind(words::query(form)))
}

/// The order of ids breaks ties in a ranking, as in an archive. Returns how many steps there were.
fn add_oldest_first(extract: &Store, mut steps: Vec<ExtractedStep>) -> Result<usize> {
    steps.sort_by_key(|it| (it.step.at, it.session, it.step.position));
    extract.add_extracted_steps(&steps, false)?;
    extract.index_extract()?;
    Ok(steps.len())
}
