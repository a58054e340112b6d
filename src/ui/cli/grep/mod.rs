//! `wakelog grep`

mod render;

use std::collections::HashMap;
use std::io::Write;
use std::ops::ControlFlow;

use serde::Serialize;

use self::render::Renderer;
use super::filters::FilterArgs;
use super::finds::scope;
use super::terminal::{NOTE, Out, clean_line, tell};
use super::{BadUsage, Context, Exit};
use crate::query::grep::{Pattern, Syntax, grep};
use crate::query::{Place, Scope};
use crate::store::Store;

/// Find a regular expression in everything, the whole of every tool result included
#[derive(clap::Args)]
#[command(after_help = "\
Matches lie within a line. --limit counts matching lines, or sessions with -l and -c.

Examples:
  wakelog grep 'panicked at .*\\.rs' --in result -C 2
  wakelog grep -lF 'src/cart.rs' --since 2w")]
pub(super) struct Args {
    /// A regular expression, as ripgrep reads it
    #[arg(required_unless_present = "patterns", conflicts_with = "patterns")]
    regex: Option<String>,
    /// A pattern, which may begin with a dash; may be repeated
    #[arg(short = 'e', long = "regexp", value_name = "REGEX", allow_hyphen_values = true)]
    patterns: Vec<String>,
    /// Take upper and lower case as the same
    #[arg(short, long)]
    ignore_case: bool,
    /// Take the pattern as exact text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Match whole words only
    #[arg(short, long)]
    word_regexp: bool,
    /// Print only the ids of the sessions that match
    #[arg(short = 'l', long, visible_alias = "files-with-matches", conflicts_with = "count")]
    sessions_with_matches: bool,
    /// Print how many lines match in each session
    #[arg(short, long)]
    count: bool,
    /// Show this many lines around each match
    #[arg(short = 'C', long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    context: usize,
    /// Show this many lines before each match
    #[arg(short = 'B', long, value_name = "N")]
    before_context: Option<usize>,
    /// Show this many lines after each match
    #[arg(short = 'A', long, value_name = "N")]
    after_context: Option<usize>,
    /// Look only here; may be repeated
    #[arg(long = "in", value_name = "PLACE", value_delimiter = ',')]
    places: Vec<Place>,
    /// Look only in this session, with the history that it inherited
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    filters: FilterArgs,
    // Stands in for the global flag. Its `-v` would be taken for grep's, and print the opposite.
    /// Log why each path was watched, skipped, polled or synced
    #[arg(id = "verbose", long = "verbose", action = clap::ArgAction::Count, help_heading = "Global options", display_order = 100)]
    _verbose: u8,
}

#[derive(Serialize)]
struct Tally {
    session_id: String,
    agent: String,
    project: Option<String>,
    title: Option<String>,
    count: usize,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let syntax = Syntax { ignore_case: self.ignore_case, fixed: self.fixed_strings, whole_words: self.word_regexp };
        let patterns: Vec<String> = self.regex.into_iter().chain(self.patterns).collect();
        let pattern = Pattern::new(&patterns, syntax).map_err(|error| {
            let remedy = if syntax.fixed { "" } else { "; -F takes it as exact text" };
            BadUsage(format!("{error}{remedy}"))
        })?;
        let filter = self.filters.resolve()?;
        let store = context.open()?;
        let scope = scope(&store, filter, self.session.as_deref(), self.places)?;

        let has_found = if self.count || self.sessions_with_matches {
            let tallies = tallies(&store, &pattern, &scope)?;
            for tally in tallies.iter().take(scope.filter.limit.unwrap_or(usize::MAX)) {
                let id = out.paint(NOTE, clean_line(&tally.session_id));
                match (context.json(), self.count) {
                    (true, _) => out.json(tally)?,
                    (false, true) => writeln!(out, "{id}:{}", tally.count)?,
                    (false, false) => writeln!(out, "{id}")?,
                }
            }
            !tallies.is_empty()
        } else {
            let [before, after] = [self.before_context, self.after_context].map(|lines| lines.unwrap_or(self.context));
            write_matches(&store, &pattern.with_context(before, after), &scope, context, out)?
        };
        if !has_found && !context.json() {
            tell("Nothing found.");
        }
        Ok(if has_found { Exit::Success } else { Exit::NothingFound })
    }
}

fn tallies(store: &Store, pattern: &Pattern, scope: &Scope) -> anyhow::Result<Vec<Tally>> {
    let (mut tallies, mut places) = (Vec::new(), HashMap::new());
    grep(store, pattern, scope, |found| {
        let (count, location) = (found.matches(pattern).count(), found.location);
        let place = *places.entry(location.session_id.clone()).or_insert(tallies.len());
        if place == tallies.len() {
            let (session_id, agent, project, title) =
                (location.session_id, location.agent, location.project, location.title);
            tallies.push(Tally { session_id, agent, project, title, count: 0 });
        }
        tallies[place].count += count;
        let has_enough = scope.filter.limit.is_some_and(|limit| tallies.len() > limit);
        Ok(if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(tallies)
}

/// Returns whether there were any.
fn write_matches(
    store: &Store,
    pattern: &Pattern,
    scope: &Scope,
    context: &Context,
    out: &mut Out,
) -> anyhow::Result<bool> {
    let (mut left, mut has_found) = (scope.filter.limit.unwrap_or(usize::MAX), false);
    let mut renderer = Renderer::new(store, pattern);
    grep(store, pattern, scope, |mut found| {
        has_found = true;
        left -= found.keep_first(left, pattern);
        if context.json() {
            found.matches(pattern).try_for_each(|line| out.json(&line))?;
        } else {
            renderer.write(&found, out)?;
        }
        Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    renderer.finish(out)?;
    Ok(has_found)
}
