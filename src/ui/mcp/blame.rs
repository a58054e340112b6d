//! The tool `blame`. It returns none of the file's own text, so it is no way to read files.

use std::collections::BTreeMap;
use std::convert::identity;
use std::num::NonZeroUsize;

use anyhow::ensure;
use jiff::Timestamp;
use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};

use super::reply::Reply;
use super::tools::Tools;
use crate::app::{Blame, FileLines, Origin, Page, Paging};
use crate::model::serialize_time;
use crate::model::text::one_line;

const PROMPT_COLUMNS: usize = 400;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Request {
    /// Best as an absolute path.
    file: String,
    /// Alone, it also gets the agent's explanation and the diff.
    line: Option<usize>,
    end_line: Option<usize>,
    #[serde(default)]
    offset: usize,
}

/// The lines that one prompt asked for.
#[derive(Serialize)]
struct Source<'a> {
    /// Such as "3-9 14".
    lines: String,
    session_id: &'a str,
    position: u64,
    #[serde(serialize_with = "serialize_time")]
    at: Option<Timestamp>,
    agent: &'a str,
    prompt: Option<String>,
    #[serde(flatten)]
    explanation: Option<Explanation>,
}

#[derive(Serialize)]
struct Explanation {
    earlier_prompts: Option<Vec<String>>,
    said_before: Option<String>,
    said_after: Option<String>,
    diff: String,
}

impl Tools {
    pub fn blame(&self, request: Request) -> anyhow::Result<Reply> {
        let file = request.file_lines()?;
        let blame = self.view.blame(&file)?;
        let mut sources = sources(&blame);
        if let (Some(_), [_], [origin], [source]) =
            (&file.lines, &blame.lines[..], &blame.origins[..], &mut sources[..])
        {
            let explanation = self.view.explain(origin)?;
            source.prompt.clone_from(&origin.prompt);
            source.explanation = Some(Explanation {
                earlier_prompts: Some(explanation.earlier_prompts).filter(|prompts| !prompts.is_empty()),
                said_before: explanation.before,
                said_after: explanation.after,
                diff: explanation.diff.unified(),
            });
        }
        let page = Page::of(sources, Paging::skipping(request.offset));
        let reply = Reply::new(self.reply_bytes, request.offset).with_page(page, identity)?;
        Ok(reply.or_hint("No stored edit wrote these lines. A person or a command may have; try grep for their text."))
    }
}

impl Request {
    fn file_lines(&self) -> anyhow::Result<FileLines> {
        // Some models fill in every argument, with 0 for none.
        let [first, last] = [self.line, self.end_line].map(|line| line.and_then(NonZeroUsize::new));
        let Some(last) = last.or(first) else { return Ok(self.file.parse()?) };
        let first = first.unwrap_or(NonZeroUsize::MIN);
        ensure!(first <= last, "end_line comes before line");
        Ok(FileLines { path: (&self.file).into(), lines: Some(first..=last) })
    }
}

/// One for each turn, in the order of their first lines.
fn sources(blame: &Blame) -> Vec<Source<'_>> {
    let (mut sources, mut places) = (Vec::new(), BTreeMap::new());
    for (run, origin) in blame.runs().filter_map(|(run, origin)| Some((run, origin?))) {
        let Origin { session, position, turn, at, prompt, .. } = origin;
        let place = *places.entry((&session.id, turn)).or_insert_with(|| {
            let prompt = prompt.as_deref().map(|prompt| one_line(prompt, PROMPT_COLUMNS));
            let (session_id, agent, position, at) = (&*session.id, &*session.agent, *position, *at);
            sources.push(Source { lines: String::new(), session_id, position, at, agent, prompt, explanation: None });
            sources.len() - 1
        });
        let (lines, first, last) = (&mut sources[place].lines, run[0].number, run[run.len() - 1].number);
        let range = if first == last { first.to_string() } else { format!("{first}-{last}") };
        lines.extend([if lines.is_empty() { "" } else { " " }, &range]);
    }
    sources
}
