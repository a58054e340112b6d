//! Separates a tool's output from the headers and footers that the agent adds.

/// Prefixes of header and footer lines. Several differ between runs that have the same output.
const WRAPPER_PREFIXES: [&str; 21] = [
    "Chunk ID:",
    "Wall time",
    "Original token count:",
    "Total output lines:",
    "Process exited with code",
    "Process Group PGID:",
    "Background PIDs:",
    "Command:",
    "Command exited with code",
    "Directory:",
    "Exit code",
    "Exit Code:",
    "Error: Exit code",
    "Error: (none)",
    "Signal:",
    "The command ",
    "Script failed",
    "Script completed",
    "<shellId:",
    "<exited with",
    "Task:",
];
const LABELS: [&str; 3] = ["Output:", "Stdout:", "Stderr:"];
const EMPTY_MARKERS: [&str; 4] = ["(empty)", "(no output)", "(No content)", "(Bash completed with no output)"];
const NO_MATCH: [&str; 6] = ["No files found", "No matches", "No results", "Found 0 ", "No files matching", "[]"];
const STILL_RUNNING: [&str; 3] = ["Process running with session", "Command running in background", "Script running"];

fn is_wrapper_line(line: &str) -> bool {
    let line = line.trim_start();
    WRAPPER_PREFIXES.iter().any(|prefix| line.starts_with(prefix))
}

pub(super) fn is_wrapped(result: &str) -> bool {
    result.lines().any(is_wrapper_line)
}

/// The tool's own output lines, trimmed, without blank ones.
pub(super) fn lines(result: &str) -> impl Iterator<Item = &str> + Clone {
    // A header that repeats the command may run over several lines.
    let after_header = result.starts_with("Command:").then(|| result.split_once("\nOutput:")).flatten();
    after_header
        .map_or(result, |(_, output)| output)
        .lines()
        .filter(|line| !is_wrapper_line(line))
        .map(|line| LABELS.iter().find_map(|label| line.trim_start().strip_prefix(label)).unwrap_or(line).trim())
        .filter(|line| !line.is_empty() && !EMPTY_MARKERS.contains(line))
}

/// Like [`lines`], with each cut to at most `bytes`.
pub(super) fn line_starts(result: &str, bytes: usize) -> impl Iterator<Item = &str> + Clone {
    lines(result).map(move |line| &line[..line.floor_char_boundary(bytes)])
}

pub(super) fn found_nothing(result: &str) -> bool {
    lines(result).next().is_none_or(|line| NO_MATCH.iter().any(|prefix| line.starts_with(prefix)))
}

/// Whether the call returned before its command had ended.
pub(super) fn is_unfinished(result: &str) -> bool {
    result.lines().take(6).any(|line| STILL_RUNNING.iter().any(|prefix| line.starts_with(prefix)))
}

/// The number by which the agent asks for the rest of an unfinished command's output.
pub(super) fn running_session(result: &str) -> Option<u64> {
    result.lines().take(6).find_map(|line| line.strip_prefix("Process running with session ID ")?.trim().parse().ok())
}
