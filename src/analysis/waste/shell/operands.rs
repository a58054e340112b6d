//! Finds what a command acts on.

use crate::analysis::waste::edits::Edit;
use crate::analysis::waste::words::{file_name, in_list, is_scratch};
use crate::model::shell::{SimpleCommand, git_arguments};

/// What a script calls to write a file.
const WRITING_CALLS: [&str; 4] = [".write(", ".write_text(", ".writelines(", "writeFileSync("];

fn operands(arguments: &[String]) -> impl Iterator<Item = &String> {
    arguments.iter().filter(|it| !it.starts_with('-') && it.parse::<u64>().is_err())
}

/// The files that a program such as `cat` or `sed -n` prints.
pub(super) fn printed(program: &str, arguments: &[String]) -> impl Iterator<Item = String> {
    operands(arguments).skip(usize::from(program == "sed")).cloned()
}

pub(super) fn query(program: &str, arguments: &[String]) -> Option<String> {
    operands(arguments).next().filter(|_| in_list("grep egrep fgrep rg ag ack", program)).cloned()
}

/// The paths whose uncommitted changes a `git` command throws away. `.` stands for all.
pub(super) fn restored(arguments: &[String]) -> Vec<String> {
    let Some((command, arguments)) = git_arguments(arguments).split_first() else { return Vec::new() };
    let has = |flag: &str| arguments.iter().any(|it| it == flag);
    match command.as_str() {
        "reset" if has("--hard") => vec![".".to_owned()],
        "checkout" | "restore" if !has("--staged") && !has("-b") => operands(arguments).cloned().collect(),
        _ => Vec::new(),
    }
}

/// The names of the source files that a command rewrites in place, or that a throwaway script in it names.
pub(super) fn scripted(program: &str, arguments: &[String], command: &SimpleCommand) -> Vec<String> {
    let is_in_place =
        in_list("sed perl", program) && arguments.iter().any(|it| it.starts_with('-') && it.contains('i'));
    let is_throwaway = match command.writes.first() {
        Some(path) => is_scratch(path),
        None => program.starts_with("python") || in_list("node ruby", program),
    };
    let script = if command.input.is_empty() { arguments.last().unwrap_or(&command.input) } else { &command.input };
    let mut names: Vec<&str> = if is_in_place {
        operands(arguments).map(String::as_str).collect()
    } else if is_throwaway && WRITING_CALLS.iter().any(|call| script.contains(call)) {
        script.split(['\'', '"']).collect()
    } else {
        Vec::new()
    };
    names.retain(|path| Edit::of_file(path).is_code() && !path.contains(char::is_whitespace));
    names.into_iter().map(|path| file_name(path).to_owned()).collect()
}
