//! `wakelog statusline`

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anstyle::Style;
use jiff::Timestamp;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::de::IgnoredAny;

use super::terminal::{BAD, DIM, NOTE, Out, PLAIN, clip, duration};
use super::{Context, Exit};
use crate::app::{AgentLimit, StatusLine, WaitingSession};
use crate::model::text::dollars;

/// How long to wait for input on a pipe that stays open. Claude Code writes as soon as it has started the command.
const INPUT_WAIT: Duration = Duration::from_millis(250);
const MAX_INPUT_BYTES: usize = 1 << 20;

/// From this share on, a figure is coloured, and a limit says when it resets.
const HIGH_PERCENT: f64 = 80.0;
const NAME_WIDTH: usize = 24;

/// Print one line of cost, limits and waiting agents, for Claude Code, a shell prompt or tmux
#[derive(clap::Args)]
#[command(after_help = r#"It never syncs, so run `wakelog watch` to keep it current.

Example, in ~/.claude/settings.json:
  "statusLine": {"type": "command", "command": "wakelog statusline"}

Example, in ~/.tmux.conf:
  set -g status-right '#(wakelog statusline)'"#)]
pub(super) struct Args {}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let with_settings = context.app.with_settings();
        let line = with_settings.as_ref().unwrap_or(&context.app).status_line(&read_input());
        if context.json() {
            out.json(&line)?;
        } else {
            let mut parts = parts(&line);
            parts.extend(with_settings.is_err().then(|| (BAD, "bad settings".to_owned())));
            let parts = Vec::from_iter(parts.into_iter().map(|(style, text)| out.paint(style, text).to_string()));
            writeln!(out, "{}", parts.join(" · "))?;
        }
        Ok(Exit::Success)
    }
}

/// Reads until the input is whole, ends, or is too long or too late. A terminal is left alone.
fn read_input() -> String {
    let (stdin, began, mut input, mut buffer) = (io::stdin(), Instant::now(), Vec::new(), vec![0; 64 << 10]);
    let is_ready = || {
        let left = PollTimeout::try_from(INPUT_WAIT.saturating_sub(began.elapsed())).unwrap_or(PollTimeout::ZERO);
        poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], left) == Ok(1)
    };
    while !stdin.is_terminal()
        && input.len() < MAX_INPUT_BYTES
        && serde_json::from_slice::<IgnoredAny>(&input).is_err_and(|error| error.is_eof())
        && is_ready()
        && let Ok(length @ 1..) = nix::unistd::read(&stdin, &mut buffer)
    {
        input.extend_from_slice(&buffer[..length]);
    }
    String::from_utf8_lossy(&input).into_owned()
}

fn parts(line: &StatusLine) -> Vec<(Style, String)> {
    let mut parts = Vec::from_iter(waiting(&line.waiting).map(|text| (NOTE.bold(), text)));
    parts.extend(line.model.as_deref().map(|model| (PLAIN, plain(model))));
    parts.extend(line.session_cost_usd.map(|usd| (PLAIN, format!("{} session", dollars(usd)))));
    parts.extend(line.today.map(|today| {
        (PLAIN, format!("{} today", if today.total_tokens == 0 { dollars(0.0) } else { today.cost_text() }))
    }));
    parts.extend(line.context_percent.map(|percent| (style(percent), format!("context {percent:.0}%"))));
    parts.extend(
        line.limits
            .chunk_by(|one, next| (&one.agent, &one.limit.name) == (&next.agent, &next.limit.name))
            .filter_map(limits),
    );
    parts.extend((!line.is_watching).then(|| (DIM, "not watching".to_owned())));
    parts
}

fn waiting(sessions: &[WaitingSession]) -> Option<String> {
    let WaitingSession { agent, project, reason, .. } = sessions.first()?;
    let place = project.as_deref().map(|project| format!(" in {}", plain(project))).unwrap_or_default();
    let more = if sessions.len() > 1 { format!(" +{}", sessions.len() - 1) } else { String::new() };
    Some(format!("● {}{place} waiting: {reason}{more}", plain(agent)))
}

/// The windows of one limit. One that covers only part of a plan is shown once it is high.
fn limits(windows: &[AgentLimit]) -> Option<(Style, String)> {
    let (first, highest) = (windows.first()?, windows.iter().map(|it| it.limit.used_percent).fold(0.0, f64::max));
    if first.limit.name.is_some() && highest < HIGH_PERCENT {
        return None;
    }
    let mut text = plain(first.limit.name.as_ref().unwrap_or(&first.agent));
    for AgentLimit { limit, .. } in windows {
        text += &format!(" {} {:.0}%", limit.window(), limit.used_percent.round());
        if let Some(resets_at) = limit.resets_at.filter(|_| limit.used_percent >= HIGH_PERCENT) {
            text += &format!(" (resets in {})", duration(resets_at.duration_since(Timestamp::now())));
        }
    }
    Some((style(highest), text))
}

fn style(percent: f64) -> Style {
    if percent >= HIGH_PERCENT { BAD } else { PLAIN }
}

/// Keeps the characters that mean nothing to tmux or to a shell's prompt, which may expand this line again.
fn plain(name: &str) -> String {
    let is_plain = |character: &char| character.is_alphanumeric() || " -_.()".contains(*character);
    clip(&name.chars().filter(is_plain).collect::<String>(), NAME_WIDTH).into_owned()
}
