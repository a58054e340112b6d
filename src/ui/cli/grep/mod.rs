//! `wakelog grep`

mod render;

use std::io::Write;
use std::ops::ControlFlow;

use self::render::Renderer;
use super::filters::{FilterArgs, explain_unknown_project};
use super::terminal::{NOTE, Out, clean_line, eprint_line};
use super::{Context, Exit};
use crate::app::{InvalidInput, Paging, Pattern, Place, Syntax, Within};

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
    // Replaces the global flag, whose `-v` people would mistake for grep's `--invert-match`.
    /// Log why each path was watched, skipped, polled or synced
    #[arg(id = "verbose", long = "verbose", action = clap::ArgAction::Count, help_heading = "Global options", display_order = 100)]
    _verbose: u8,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let syntax = Syntax { ignore_case: self.ignore_case, fixed: self.fixed_strings, whole_words: self.word_regexp };
        let patterns: Vec<String> = self.regex.into_iter().chain(self.patterns).collect();
        let pattern = Pattern::new(&patterns, syntax).map_err(|error| {
            let remedy = if syntax.fixed { "" } else { "; -F takes it as exact text" };
            InvalidInput(format!("{error}{remedy}"))
        })?;
        let within = Within { filter: self.filters.resolve()?, session: self.session, places: self.places };
        let (view, paging) = (context.read()?, Paging::first(self.filters.limit));

        let mut has_found = false;
        if self.count || self.sessions_with_matches {
            let mut counts = view.count_matches(&pattern, &within, paging)?;
            has_found = counts.peek().is_some();
            for matches in counts {
                let matches = matches?;
                let id = out.paint(NOTE, clean_line(&matches.session_id));
                match (context.json(), self.count) {
                    (true, _) => out.json(&matches)?,
                    (false, true) => writeln!(out, "{id}:{}", matches.count)?,
                    (false, false) => writeln!(out, "{id}")?,
                }
            }
        } else {
            let [before, after] = [self.before_context, self.after_context].map(|lines| lines.unwrap_or(self.context));
            let pattern = pattern.with_context(before, after);
            let mut renderer = Renderer::new(&view, &pattern);
            view.grep(&pattern, &within, paging, |found| {
                has_found = true;
                if context.json() {
                    found.matches(&pattern).try_for_each(|line| out.json(&line))?;
                } else {
                    renderer.write(&found, out)?;
                }
                Ok(ControlFlow::Continue(()))
            })?;
            renderer.finish(out)?;
        }
        if !has_found && !explain_unknown_project(&view, &within.filter)? && !context.json() {
            eprint_line("Nothing found.");
        }
        Ok(if has_found { Exit::Success } else { Exit::NothingFound })
    }
}
