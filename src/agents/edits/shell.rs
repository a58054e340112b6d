//! Reads the edits that a shell script spells out. A command whose effect depends on anything else yields none.

use super::patch;
use crate::model::shell::{SimpleCommand, split};
use crate::model::{Edit, Hunk, Operation, resolve};

/// Every command that is read here has one of these. Most scripts have none, and need not be split.
const EDITING_WORDS: [&str; 6] = [">", "rm ", "mv ", "tee ", "patch", "apply"];

/// After one of these words, the text does not say which commands ran.
const CONTROL_WORDS: [&str; 9] = ["if", "for", "while", "until", "case", "function", "{", "exit", "return"];

/// Commands that seldom fail, so that the one after their `&&` is taken to have run.
const PREPARATIONS: [&str; 8] = ["cd", "mkdir", "cat", "echo", "printf", "tee", "touch", "set"];

/// Each level of parentheses keeps a path.
const MAX_DEPTH: usize = 16;

pub(super) fn edits(script: &str) -> Vec<Edit> {
    if !EDITING_WORDS.iter().any(|word| script.contains(word)) {
        return Vec::new();
    }
    let mut commands = split(script);
    if let [SimpleCommand { words, expands_words: false, .. }] = &commands[..]
        && let [shell, flag, inner] = &words[..]
        && shell.ends_with("sh")
        && matches!(flag.as_str(), "-c" | "-lc")
    {
        commands = split(inner);
    }
    // The script's success vouches for every command in its last chain of `&&`.
    let last_chain = commands.iter().rposition(|it| !it.is_conditional && !it.is_piped).unwrap_or(0);
    // The working directory at each depth of parentheses, if it is known.
    let mut folders = vec![Some(String::new())];
    let (mut edits, mut is_chain_sure) = (Vec::new(), true);
    for (index, command) in commands.iter().enumerate() {
        let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        if CONTROL_WORDS.contains(&words[0]) || command.depth > MAX_DEPTH {
            break;
        }
        is_chain_sure = !command.is_fallback && (is_chain_sure || !command.is_conditional && !command.is_piped);
        let has_run = is_chain_sure || index > last_chain && !commands[last_chain].is_fallback;
        is_chain_sure &= PREPARATIONS.contains(&words[0]);

        folders.truncate(command.shared_depth + 1);
        folders.resize(command.depth + 1, folders.last().cloned().flatten());
        let folder = &mut folders[command.depth];
        if let ["cd" | "pushd" | "popd", arguments @ ..] = &words[..] {
            *folder = match arguments {
                [path] if has_run && !command.expands_words && *path != "-" => within(folder.as_deref(), path),
                _ => None,
            };
            continue;
        }
        let may_have_failed = commands.get(index + 1).is_some_and(|next| next.is_fallback);
        if has_run && !may_have_failed && !command.expands_words {
            let piped = index.checked_sub(1).filter(|_| command.is_piped).map(|before| &commands[before]);
            let found = of_command(&words, command, piped).unwrap_or_default().into_iter();
            let placed = found.filter(|edit| within(folder.as_deref(), &edit.path).is_some());
            edits.extend(placed.map(|edit| edit.within(folder.as_deref().unwrap_or_default())));
        }
    }
    edits
}

fn within(folder: Option<&str>, path: &str) -> Option<String> {
    // Each `cd` copies the path, so its length is limited.
    let path = resolve(folder.or(path.starts_with('/').then_some(""))?, path);
    (path.len() <= super::MAX_PATH_BYTES).then_some(path)
}

fn of_command(words: &[&str], command: &SimpleCommand, piped: Option<&SimpleCommand>) -> Option<Vec<Edit>> {
    let input = || piped.map_or_else(|| heredoc(command), printed);
    let strip = |options: &[&str]| options.iter().find_map(|option| option.strip_prefix("-p")?.parse().ok());
    match words {
        ["apply_patch" | "applypatch"] => Some(patch::envelope(&input()?)),
        ["apply_patch" | "applypatch", text] => Some(patch::envelope(text)),
        ["git", "apply", options @ ..] if only_applies(options) => {
            Some(patch::unified(&input()?, strip(options).unwrap_or(1)))
        }
        ["patch", options @ ..] if only_applies(options) => {
            Some(patch::unified(&input()?, strip(options).unwrap_or(usize::MAX)))
        }
        ["tee", "-a", path] => Some(vec![written(path, &input()?, true)]),
        ["tee", path] if !path.starts_with("/dev/") => Some(vec![written(path, &input()?, false)]),
        // With `-f` the file may not have been there, and with `-r` it may be a folder of any files.
        ["rm", paths @ ..] | ["git", "rm", paths @ ..] => {
            let paths = operands(paths)?.into_iter();
            Some(paths.map(|path| Edit::unknown(path, Operation::Delete)).collect())
        }
        ["mv", paths @ ..] | ["git", "mv", paths @ ..] => moved(&operands(paths)?).map(|edit| vec![edit]),
        _ => match &command.writes[..] {
            [path] => Some(vec![written(path, &printed(command)?, command.appends)]),
            _ => None,
        },
    }
}

fn only_applies(options: &[&str]) -> bool {
    let harmless = ["-", "-v", "-s", "-u", "-N", "--3way", "--index", "--verbose", "--forward", "--unidiff-zero"];
    options.iter().all(|it| harmless.contains(it) || it.starts_with("-p") || it.starts_with("--whitespace"))
}

/// `None` if any option could change what the operands mean.
fn operands<'a>(arguments: &[&'a str]) -> Option<Vec<&'a str>> {
    let operands = arguments.iter().filter(|it| !["--", "-v", "-q", "--quiet"].contains(it));
    operands.map(|it| Some(*it).filter(|it| !it.starts_with('-'))).collect()
}

/// Either name may be a folder's. Only a name with an extension is taken for a file.
fn moved(paths: &[&str]) -> Option<Edit> {
    let has_extension =
        |name: &&str| name.trim_matches('.').rsplit_once('.').is_some_and(|(_, end)| end.contains(char::is_alphabetic));
    let name = |path: &str| path.rsplit('/').next().filter(has_extension).map(str::to_owned);
    let [from, to] = paths else { return None };
    let (edit, own_name) = (Edit::patch(from, Operation::Move, Vec::new()), name(from)?);
    if to.ends_with('/') {
        Some(edit.moved_to(&format!("{to}{own_name}")))
    } else {
        name(to).map(|_| edit.moved_to(to))
    }
}

fn heredoc(command: &SimpleCommand) -> Option<String> {
    (!command.input.is_empty() && !command.expands_input).then(|| command.input.clone())
}

/// What a command prints, if that is all in its text.
fn printed(command: &SimpleCommand) -> Option<String> {
    let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
    match words[..] {
        _ if command.expands_words => None,
        ["cat"] => heredoc(command),
        // Shells disagree on the options and escapes of `echo`.
        ["echo", ref text @ ..] if !text.iter().any(|it| it.starts_with('-') || it.contains('\\')) => {
            Some(text.join(" ") + "\n")
        }
        ["printf", "%s\\n", ref lines @ ..] => Some(lines.join("\n") + "\n"),
        ["printf", format] => {
            Some(format.replace("\\n", "\n").replace("\\t", "\t")).filter(|text| !text.contains(['\\', '%']))
        }
        _ => None,
    }
}

fn written(path: &str, text: &str, appends: bool) -> Edit {
    match appends {
        true => Edit::patch(path, Operation::Change, vec![Hunk::between("", text)]),
        false => Edit::write(path, text),
    }
}
