//! What a shell command does.

mod lexer;
mod programs;

use self::lexer::Simple;
use super::edits::{self, Edit};
use super::words::{file_name, is_among};
use crate::model::Digest;

/// How deep `sh -c` is followed.
const NESTING: u8 = 3;

/// One thing that a step does. A script may do several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Test,
    /// Compiles, lints or checks types.
    Build,
    /// Parses a file, and no more.
    SyntaxCheck,
    Read,
    Search,
    /// Reports on something and changes nothing, like `git status`.
    Look,
    /// Asks whether a program is there.
    Probe,
    Wait,
    Edit,
    /// Installs something, or activates an environment.
    Install,
    Commit,
    /// Changes something without trying the code, like `git add` or `mkdir`.
    Chore,
    /// May do anything, including trying the code.
    Run,
}

#[derive(Default)]
pub(super) struct Script {
    pub actions: Vec<Action>,
    pub edits: Vec<Edit>,
    /// Tells which tests or build it runs and where, whatever is done with their output.
    pub check: Digest,
    /// Something after a test or build decides the exit code, as in `make | tail`.
    pub hides_exit: bool,
    /// Its last command answers "no" with exit code 1, as `grep` does.
    pub ends_with_question: bool,
    pub has_question: bool,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let mut script = Self::default();
        script.add_all(text, NESTING);
        script
    }

    pub fn checks(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Test | Action::Build))
    }

    fn add_all(&mut self, text: &str, nesting: u8) {
        lexer::split(text).iter().for_each(|command| self.add(command, nesting));
    }

    fn add(&mut self, command: &Simple, nesting: u8) {
        self.hides_exit |= self.checks() && !command.is_conditional;
        let Some((program, arguments)) = unwrapped(&command.words).split_first() else { return };
        let program = file_name(program);
        if let ("sh" | "bash" | "zsh", [flag, script, ..], 1..) = (program, arguments, nesting)
            && matches!(flag.as_str(), "-c" | "-lc")
        {
            return self.add_all(script, nesting - 1);
        }

        let mut action = programs::action(program, arguments, &command.input, command.is_piped);
        if action == Some(Action::Edit) {
            let text = arguments.last().unwrap_or(&command.input);
            match program {
                "apply_patch" => self.edits.extend(edits::in_patch(text)),
                _ => self.edits.extend(arguments.last().map(|path| Edit::of_file(path, ""))),
            }
        } else if let Some(path) = written_file(program, arguments, command) {
            self.edits.push(Edit::of_file(path, &command.input));
            action = Some(Action::Edit);
        } else if matches!(action, None | Some(Action::Read | Action::Search | Action::Look))
            && (program == "tee" || !command.writes.is_empty())
            && !self.checks()
        {
            // What it prints goes into a file, and is no log of a test.
            action = Some(Action::Chore);
        }
        if program == "cd" || matches!(action, Some(Action::Test | Action::Build)) {
            self.check = arguments.iter().fold(self.check.and(program), Digest::and);
        }
        self.ends_with_question = programs::answers_by_exit(program, arguments) || action == Some(Action::Probe);
        self.has_question |= self.ends_with_question;
        self.actions.extend(action.filter(|action| !self.actions.contains(action)));
    }
}

/// The file that a command fills with text of the agent's own, as opposed to a log.
fn written_file<'a>(program: &str, arguments: &'a [String], command: &'a Simple) -> Option<&'a String> {
    match program {
        "cat" | "echo" | "printf" => command.writes.first(),
        "tee" if !command.input.is_empty() => arguments.last(),
        _ => None,
    }
}

/// Drops variable prefixes, and programs whose only job is to start another.
fn unwrapped(mut words: &[String]) -> &[String] {
    const WRAPPERS: &str = "sudo env time timeout nice nohup exec xargs npx bunx uvx if while until then else do ! {";
    let is_option = |word: &String| word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    while let [first, rest @ ..] = words {
        let program = file_name(first);
        let is_assignment = first.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let is_python = program.starts_with("python");
        let switches = rest.iter().take_while(|it| is_python && is_among("-u -B -I -O -E -s", it));
        let rest = &rest[switches.count()..];
        let second = rest.first().map_or("", String::as_str);
        let inner = match (program, second) {
            _ if is_assignment || is_among(WRAPPERS, program) && !rest.is_empty() => rest,
            ("uv" | "poetry" | "pipenv" | "pdm" | "hatch", "run") | ("bundle" | "pnpm" | "npm", "exec") => &rest[1..],
            (_, "-m") if is_python => &rest[1..],
            (_, script)
                if script.ends_with(".py") && is_python || script.ends_with(".sh") && is_among("sh bash", program) =>
            {
                rest
            }
            _ => break,
        };
        words = &inner[inner.iter().take_while(|word| is_option(word)).count()..];
    }
    words
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;

    #[test]
    fn a_command_is_classed_by_what_it_runs() {
        let cases: &[(&str, &[Action])] = &[
            ("cd api && CI=1 timeout 60 uv run python -m pytest -q | tail -5", &[Test]),
            ("bash -lc 'cargo +nightly test -p core'", &[Test]),
            ("pnpm --filter web run test:unit", &[Test]),
            ("python3 tests/test_cart.py", &[Test]),
            (".venv/bin/python3 -m unittest", &[Test]),
            ("./gradlew test", &[Test]),
            ("pip install pytest", &[Install]),
            ("npx tsc --noEmit; mypy .", &[Build]),
            ("python3 -c \"import ast; ast.parse(open('a.py').read())\" && echo ok", &[SyntaxCheck]),
            ("python - <<EOF\nimport ast\nast.parse(open('a.py').read())\nEOF", &[SyntaxCheck]),
            ("bash -n deploy.sh", &[SyntaxCheck]),
            ("echo 'run pytest && ast.parse(x)'", &[]),
            ("rg 'cargo test' docs | head", &[Search]),
            ("git -C web commit -m 'make test pass'", &[Commit]),
            ("nl -ba a.go | sed -n 1,40p", &[Read]),
            ("cat > a.py <<EOF\npytest\nEOF", &[Edit]),
            ("sed -i s/a/b/ a.py", &[Edit]),
            ("sed -Ei s/a/b/ a.py", &[Edit]),
            ("jq . a.json > b.json", &[Chore]),
            ("echo x | tee a.conf", &[Chore]),
            ("python -u -m pytest | tee log", &[Test]),
            ("export CI=1", &[Chore]),
            ("export PATH=bin:$PATH", &[Install]),
            ("source .venv/bin/activate && pip install tests", &[Install]),
            ("cargo run -- test", &[Run]),
            ("sleep 5; pytest --version", &[Wait, Probe]),
        ];
        for (command, actions) in cases {
            assert_eq!(Script::parse(command).actions, *actions, "{command}");
        }
    }

    #[test]
    fn any_text_can_be_parsed() {
        let pieces =
            ["'", "\"", "\\", "$(", ")", "<<", "E", "\n", "|", "&", ">", " ", "é", "sh -c ", "uv run ", "git -C"];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(!Script::parse(&text).checks(), "{text}");
        }
    }
}
