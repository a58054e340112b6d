//! `wakelog search`

use std::io::Write;

use super::filters::FilterArgs;
use super::matches::{context_line, highlighted, label, show_command};
use super::terminal::{BOLD, DIM, NOTE, Out, clean_line, eprint_line, one_line};
use super::{Context, Exit};
use crate::app::{Hit, Paging, Place, Search, View, Within};

const DEFAULT_LIMIT: usize = 20;
const MAX_WIDTH: usize = 110;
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
        let within = Within { filter: self.filters.resolve()?, session: self.session, places: self.places };
        let request = Search::new(&query, within)?;
        let view = context.read()?;

        let width = out.width().filter(|_| !context.json()).map_or(MAX_WIDTH, |width| width.clamp(20, MAX_WIDTH));
        // A snippet fills two lines. Wrapping at words leaves about 12 columns unused.
        let columns = 2 * (width - INDENT.len()) - 12;
        let mut hits = view.search(&request, columns, Paging::first(self.filters.limit.or(Some(DEFAULT_LIMIT))))?;
        let best = match hits.peek() {
            Some(Ok(hit)) => show_command(&view, &hit.location)?,
            Some(Err(_)) => None,
            None => {
                eprint_line("Nothing found in prompts, replies or tool inputs.");
                eprint_line("`grep` also looks in tool output and thinking, and inside words:");
                let text = query.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                let text = clean_line(text.unwrap_or(query.trim()));
                let end_of_flags = if text.starts_with('-') { "-- " } else { "" };
                eprint_line(format_args!("  wakelog grep -iF {end_of_flags}{}", shlex::try_quote(&text)?));
                return Ok(Exit::NothingFound);
            }
        };
        for hit in hits.by_ref() {
            if context.json() { out.json(&hit?)? } else { write_hit(&hit?, &view, width, out)? }
        }
        out.flush()?;
        if self.filters.limit.is_none() && hits.next_offset().is_some() {
            eprint_line("There are more; use --limit, or a filter.");
        }
        if let Some(command) = best.filter(|_| out.width().is_some() && !context.json()) {
            eprint_line(format_args!("To read the first: {command}"));
        }
        Ok(Exit::Success)
    }
}

fn write_hit(Hit { location, snippet }: &Hit, view: &View, width: usize, out: &mut Out) -> anyhow::Result<()> {
    let id = clean_line(view.short_id(&location.session_id)?);
    let place = format!("{id} {}", location.position.unwrap_or_default());
    let label = one_line(&label(location), 24) + if location.withdrawn { " (undone)" } else { "" };
    let room = width.saturating_sub(place.chars().count() + label.chars().count() + 4);
    let facts = context_line(location, room);
    writeln!(out, "{}  {}  {}", out.paint(NOTE, place), out.paint(BOLD, label), out.paint(DIM, facts))?;
    let snippet = highlighted(snippet, out);
    let lines = if out.width().is_some() {
        textwrap::wrap(&snippet, width - INDENT.len())
    } else {
        vec![snippet.as_str().into()]
    };
    lines.iter().try_for_each(|line| writeln!(out, "{INDENT}{line}"))?;
    Ok(writeln!(out)?)
}
