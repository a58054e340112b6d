//! Classifies a shell script by what its commands do.

mod operands;
mod programs;

use super::words::{file_name, in_list};
use crate::model::Digest;
use crate::model::shell::{SimpleCommand, split};

/// How many levels of `sh -c` are parsed.
const MAX_NESTING: u8 = 3;

/// One thing that a step does. A script may do several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Test,
    /// Compiles, lints or checks types.
    Build,
    /// Only parses a file.
    SyntaxCheck,
    Read,
    Search,
    /// Reports on something and changes nothing, like `git status`.
    Inspect,
    /// Checks whether a program is installed.
    Probe,
    Wait,
    Edit,
    /// Installs something, or activates an environment.
    Install,
    Commit,
    /// Changes something without running the code, like `git add` or `mkdir`.
    Housekeeping,
    /// May do anything, including running the code.
    Run,
}

#[derive(Default)]
pub(super) struct Script {
    pub actions: Vec<Action>,
    /// The files that it changes, whether or not its text shows how.
    pub written: Vec<String>,
    /// The files that it prints.
    pub reads: Vec<String>,
    /// What it searches for.
    pub queries: Vec<String>,
    /// The paths whose uncommitted changes it throws away.
    pub restored: Vec<String>,
    /// The names of the files that it rewrites with `sed -i` or a script of its own.
    pub scripted: Vec<String>,
    /// A pipe passes on only part of the output of a test or build.
    pub is_filtered: bool,
    /// Identifies the tests or build that it runs and their folder. Pipes and redirections do not affect it.
    pub check_id: Digest,
    /// Something after a test or build decides the exit code, as in `make | tail`.
    pub hides_exit: bool,
    /// The last command uses exit code 1 to mean "no", as `grep` does.
    pub ends_with_predicate: bool,
    /// Some command in the script does so.
    pub has_predicate: bool,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let mut script = Self::default();
        script.add_all(text, MAX_NESTING);
        script
    }

    pub fn tests_or_builds(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Test | Action::Build))
    }

    pub fn only_checks(&self) -> bool {
        self.tests_or_builds() && self.written.is_empty()
    }

    fn add_all(&mut self, text: &str, nesting: u8) {
        split(text).iter().for_each(|command| self.add(command, nesting));
    }

    fn add(&mut self, command: &SimpleCommand, nesting: u8) {
        self.hides_exit |= self.tests_or_builds() && !command.is_conditional;
        let Some((program, arguments)) = strip_wrappers(&command.words).split_first() else { return };
        let program = file_name(program);
        if let ("sh" | "bash" | "zsh", [flag, script, ..], 1..) = (program, arguments, nesting)
            && matches!(flag.as_str(), "-c" | "-lc")
        {
            return self.add_all(script, nesting - 1);
        }

        let mut action = programs::action(program, arguments, &command.input, command.is_piped);
        if action == Some(Action::Edit) {
            self.written.extend(arguments.last().filter(|_| program != "apply_patch").cloned());
        } else if let Some(path) = written_file(program, arguments, command) {
            self.written.push(path.clone());
            action = Some(Action::Edit);
        } else if matches!(action, None | Some(Action::Read | Action::Search | Action::Inspect))
            && (program == "tee" || !command.writes.is_empty())
            && !self.tests_or_builds()
        {
            // The output goes into a file, and is not a test log.
            action = Some(Action::Housekeeping);
        }
        self.is_filtered |= self.tests_or_builds() && command.is_piped && in_list("head tail grep rg", program);
        match action {
            Some(Action::Read) => self.reads.extend(operands::printed(program, arguments)),
            Some(Action::Search) => self.queries.extend(operands::query(program, arguments)),
            Some(Action::Edit | Action::Run) => self.scripted.extend(operands::scripted(program, arguments, command)),
            _ if program == "git" => self.restored.extend(operands::restored(arguments)),
            _ => {}
        }
        if program == "cd" || matches!(action, Some(Action::Test | Action::Build)) {
            self.check_id = arguments.iter().fold(self.check_id.and(program), Digest::and);
        }
        self.ends_with_predicate = programs::is_predicate(program, arguments) || action == Some(Action::Probe);
        self.has_predicate |= self.ends_with_predicate;
        self.actions.extend(action.filter(|action| !self.actions.contains(action)));
    }
}

/// The file that a command fills with text that the agent wrote. A redirected log does not count.
fn written_file<'a>(program: &str, arguments: &'a [String], command: &'a SimpleCommand) -> Option<&'a String> {
    match program {
        "cat" | "echo" | "printf" => command.writes.first(),
        "tee" if !command.input.is_empty() => arguments.last(),
        _ => None,
    }
}

/// Drops variable prefixes, and programs whose only job is to start another.
fn strip_wrappers(mut words: &[String]) -> &[String] {
    const WRAPPERS: &str = "sudo env time timeout nice nohup exec xargs npx bunx uvx if while until then else do ! {";
    let is_option = |word: &String| word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    while let [first, rest @ ..] = words {
        let program = file_name(first);
        let is_assignment = first.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let is_python = program.starts_with("python");
        let switches = rest.iter().take_while(|it| is_python && in_list("-u -B -I -O -E -s", it));
        let rest = &rest[switches.count()..];
        let second = rest.first().map_or("", String::as_str);
        let inner = match (program, second) {
            _ if is_assignment || in_list(WRAPPERS, program) && !rest.is_empty() => rest,
            ("uv" | "poetry" | "pipenv" | "pdm" | "hatch", "run") | ("bundle" | "pnpm" | "npm", "exec") => &rest[1..],
            (_, "-m") if is_python => &rest[1..],
            (_, script)
                if script.ends_with(".py") && is_python || script.ends_with(".sh") && in_list("sh bash", program) =>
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
    fn a_command_is_classified_by_what_it_runs() {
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
            ("jq . a.json > b.json", &[Housekeeping]),
            ("echo x | tee a.conf", &[Housekeeping]),
            ("python -u -m pytest | tee log", &[Test]),
            ("export CI=1", &[Housekeeping]),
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
            assert!(!Script::parse(&text).tests_or_builds(), "{text}");
        }
    }
}
