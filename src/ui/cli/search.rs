//! `wakelog search`

use std::io::Write;

use super::filters::{FilterArgs, explain_unknown_project};
use super::matches::{self, context_line, label, show_command, write_snippet};
use super::team::PersonArgs;
use super::terminal::{BOLD, DIM, NOTE, Out, clean_line, eprint_line, one_line};
use super::{Context, Exit};
use crate::app::{Filter, Hit, Paging, Place, Search, SessionQuery, View, Within};

const DEFAULT_LIMIT: usize = 20;

/// How many sessions are offered when nothing is found.
const CLOSEST: usize = 3;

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
    pub team: PersonArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let query = self.words.join(" ");
        let (filter, is_one_session) = (self.team.narrow(self.filters.resolve()?), self.session.is_some());
        let within = Within { filter: filter.clone(), session: self.session, places: self.places };
        let request = Search::new(&query, within)?;
        let view = context.read()?;

        let width = matches::width(out.width().filter(|_| !context.json()));
        let paging = Paging::first(self.filters.limit.or(Some(DEFAULT_LIMIT)));
        let mut hits = view.search(&request, matches::snippet_columns(width), paging)?;
        let best = match hits.peek() {
            Some(Ok(hit)) => show_command(&view, &hit.location)?,
            Some(Err(_)) => None,
            None => {
                if !explain_unknown_project(&view, &filter)? {
                    eprint_line(match view.is_team() && !is_one_session {
                        true => "Nothing found in prompts or replies. The server does not index tool inputs.",
                        false => "Nothing found in prompts, replies or tool inputs.",
                    });
                    if !is_one_session {
                        offer_sessions(&view, &query, filter)?;
                    }
                    if !view.is_team() {
                        offer_grep(&query)?;
                    }
                }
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

fn offer_sessions(view: &View, query: &str, filter: Filter) -> anyhow::Result<()> {
    // Quotes would keep the words exact, and those have just failed.
    let words = query.replace(['"', '“', '”'], " ");
    let request = SessionQuery::new(&words, filter)?;
    if !request.has_words() {
        return Ok(());
    }
    let mut closest = view.top_sessions(&request, 0, Paging::first(Some(CLOSEST)))?;
    if closest.peek().is_some() {
        eprint_line(format_args!("These are the closest, from `{} {}`:", view.command("sessions"), argument(&words)?));
    }
    for top in closest {
        let session = top?.listed.session;
        let id = clean_line(view.short_id(&session.id)?);
        eprint_line(format_args!("  {id}  {}", one_line(session.title.as_deref().unwrap_or_default(), 66)));
    }
    Ok(())
}

fn offer_grep(query: &str) -> anyhow::Result<()> {
    let phrase = query.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    eprint_line("`grep` also looks in tool output and thinking, and inside words:");
    eprint_line(format_args!("  wakelog grep -iF {}", argument(phrase.unwrap_or(query))?));
    Ok(())
}

/// The text as the last argument of a command.
fn argument(text: &str) -> anyhow::Result<String> {
    let text = clean_line(text.trim());
    Ok(format!("{}{}", if text.starts_with('-') { "-- " } else { "" }, shlex::try_quote(&text)?))
}

fn write_hit(Hit { location, snippet }: &Hit, view: &View, width: usize, out: &mut Out) -> anyhow::Result<()> {
    let id = clean_line(view.short_id(&location.session_id)?);
    let place = format!("{id} {}", location.position.unwrap_or_default());
    let label = one_line(&label(location), 24) + if location.withdrawn { " (undone)" } else { "" };
    let room = width.saturating_sub(place.chars().count() + label.chars().count() + 4);
    let facts = context_line(location, room);
    writeln!(out, "{}  {}  {}", out.paint(NOTE, place), out.paint(BOLD, label), out.paint(DIM, facts))?;
    write_snippet(snippet, width, out)?;
    Ok(writeln!(out)?)
}
