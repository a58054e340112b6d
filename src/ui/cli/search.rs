//! `wakelog search`

use std::io::Write;

use super::filters::FilterArgs;
use super::finds::{facts, label, painted, scope, show_command};
use super::terminal::{BOLD, DIM, NOTE, Out, clean_line, one_line, tell};
use super::{BadUsage, Context, Exit};
use crate::query::Place;
use crate::query::search::{self, Hit, Terms};
use crate::store::Store;

const DEFAULT_LIMIT: usize = 20;
const WIDEST: usize = 110;
const INDENT: &str = "    ";

/// Find words in prompts, replies and tool inputs, the best match first
#[derive(clap::Args)]
#[command(after_help = "\
Case and accents do not matter, and punctuation is taken as it is. Without --limit, 20 are shown.

Examples:
  wakelog search flaky checkout test
  wakelog search '\"connection pool\"' C# --since 2w")]
pub(super) struct Args {
    /// Words that must all be there; double quotes make a phrase
    #[arg(required = true)]
    words: Vec<String>,
    /// Look only here: prompt, reply or input; may be repeated
    #[arg(long = "in", value_name = "PLACE", value_delimiter = ',', hide_possible_values = true)]
    places: Vec<Place>,
    /// Look only in this session, with the history that it inherited
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let query = self.words.join(" ");
        let terms = Terms::parse(&query).map_err(BadUsage::from)?;
        search::check_places(&self.places).map_err(BadUsage::from)?;
        let filter = self.filters.resolve()?;
        let limit = filter.limit.unwrap_or(DEFAULT_LIMIT);
        let store = context.open()?;
        let scope = scope(&store, filter, self.session.as_deref(), self.places)?;

        let width = out.width().filter(|_| !context.json()).map_or(WIDEST, |width| width.clamp(20, WIDEST));
        // Two lines, less what wrapping wastes.
        let mut hits = search::search(&store, &terms, &scope, 2 * (width - INDENT.len()) - 12)?.peekable();
        let best = match hits.peek() {
            Some(Ok(hit)) => show_command(&store, &hit.location)?,
            Some(Err(_)) => None,
            None => {
                tell("Nothing found in prompts, replies or tool inputs.");
                tell("`grep` also looks in tool output and thinking, and inside words:");
                let text = query.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                let text = clean_line(text.unwrap_or(query.trim()));
                let end_of_flags = if text.starts_with('-') { "-- " } else { "" };
                tell(format_args!("  wakelog grep -iF {end_of_flags}{}", shlex::try_quote(&text)?));
                return Ok(Exit::NothingFound);
            }
        };
        for hit in hits.by_ref().take(limit) {
            if context.json() { out.json(&hit?)? } else { write_hit(&hit?, &store, width, out)? }
        }
        out.flush()?;
        if self.filters.limit.is_none() && hits.next().is_some() {
            tell("There are more; use --limit, or a filter.");
        }
        if let Some(command) = best.filter(|_| out.width().is_some() && !context.json()) {
            tell(format_args!("To read the first: {command}"));
        }
        Ok(Exit::Success)
    }
}

fn write_hit(Hit { location, snippet }: &Hit, store: &Store, width: usize, out: &mut Out) -> anyhow::Result<()> {
    let id = clean_line(store.short_id(&location.session_id)?);
    let place = format!("{id} {}", location.position.unwrap_or_default());
    let label = one_line(&label(location), 24) + if location.withdrawn { " (undone)" } else { "" };
    let room = width.saturating_sub(place.chars().count() + label.chars().count() + 4);
    let facts = facts(location, room);
    writeln!(out, "{}  {}  {}", out.paint(NOTE, place), out.paint(BOLD, label), out.paint(DIM, facts))?;
    let snippet = painted(snippet, out);
    let lines = if out.width().is_some() {
        textwrap::wrap(&snippet, width - INDENT.len())
    } else {
        vec![snippet.as_str().into()]
    };
    lines.iter().try_for_each(|line| writeln!(out, "{INDENT}{line}"))?;
    Ok(writeln!(out)?)
}
