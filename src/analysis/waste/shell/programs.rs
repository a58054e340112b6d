//! What well-known programs do. One that is not known is taken to do anything at all.

use super::Action;
use crate::analysis::waste::words::is_among;

const TESTERS: &str =
    "pytest py.test unittest nose2 tox nox jest vitest mocha ava rspec phpunit pest ctest bats gotestsum";
const BUILDERS: &str = "tsc tsgo mypy pyright ty ruff flake8 pylint eslint biome clippy shellcheck golangci-lint \
    gcc g++ cc c++ clang clang++ rustc javac swiftc cmake ninja webpack esbuild";
/// These do whatever the word after them says.
const TASK_RUNNERS: &str = "cargo go npm pnpm yarn bun deno make just task rake mix swift dotnet mvn mvnw gradle gradlew \
    bazel zig dart flutter sbt stack cabal xcodebuild composer pip pip3 pipx uv poetry conda gem bundle brew apt apt-get \
    dnf yum apk playwright manage.py rails";
const BUILD_TASKS: &str = "build check clippy vet lint compile typecheck type-check package verify assemble";
const INSTALL_TASKS: &str = "install i ci add sync get venv activate tidy";
const ACTIVATORS: &str = "source . venv virtualenv nvm pyenv asdf mise rustup direnv";
const READERS: &str = "cat bat nl head tail sed less more";
const SEARCHERS: &str = "grep egrep fgrep rg ag ack find fd ls tree";
const FILTERS: &str = "head tail sed grep egrep rg awk cut sort uniq wc tr jq cat nl tee column less";
const LOOKERS: &str = "wc stat file du df ps pgrep lsof date env printenv uname whoami jq awk diff cmp test [ [[";
const PROBES: &str = "which whereis type hash";
const CHORES: &str = "export git gh mkdir rm rmdir cp mv touch chmod ln kill gofmt rustfmt black prettier";
const TRIFLES: &str = "cd pushd popd echo printf pwd true : set for done fi esac } exit";

/// `None` for what does nothing by itself, such as `cd`, or `head` at the end of a pipe.
pub(super) fn action(program: &str, arguments: &[String], input: &str, is_piped: bool) -> Option<Action> {
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let among = |names| is_among(names, program);
    let in_place = arguments.iter().filter_map(|it| it.strip_prefix('-')).any(|flags| {
        flags.trim_start_matches(['E', 'r', 'n', 'p', 'z', '0']).starts_with('i') || flags.starts_with("-in-place")
    });
    let sets_a_path = || arguments.iter().any(|it| it.contains("PATH="));
    Some(match program {
        "sed" | "perl" if in_place => Action::Edit,
        "apply_patch" | "patch" => Action::Edit,
        _ if among(TRIFLES) || is_piped && among(FILTERS) => return None,
        "sleep" | "wait" => Action::Wait,
        "command" => Action::Probe,
        _ if among(PROBES) || has("--version") || has("--help") => Action::Probe,
        _ if only_parses(program, arguments, input) => Action::SyntaxCheck,
        "git" => git(arguments),
        "find" if has("-delete") || has("-exec") => Action::Run,
        "node" if has("--test") => Action::Test,
        _ if among(TESTERS) || is_test_script(program) => Action::Test,
        _ if among(BUILDERS) => Action::Build,
        _ if among(TASK_RUNNERS) => task(program, arguments),
        _ if among(ACTIVATORS) || program == "export" && sets_a_path() => Action::Install,
        _ if among(READERS) => Action::Read,
        _ if among(SEARCHERS) => Action::Search,
        _ if among(LOOKERS) => Action::Look,
        _ if among(CHORES) => Action::Chore,
        _ => Action::Run,
    })
}

/// Whether its exit code 1 is the answer "no", and not a failure.
pub(super) fn answers_by_exit(program: &str, arguments: &[String]) -> bool {
    is_among("grep egrep fgrep rg ag ack diff cmp test [ [[ pgrep lsof", program)
        || program == "git" && is_among("grep diff check-ignore", git_command(arguments))
}

fn is_test_script(program: &str) -> bool {
    let stem = program.split('.').next().unwrap_or_default();
    program.contains('.') && stem.split(['_', '-']).any(|word| is_among("test tests runtests", word))
}

fn only_parses(program: &str, arguments: &[String], input: &str) -> bool {
    let first = arguments.first().map_or("", String::as_str);
    match program {
        "py_compile" | "compileall" => true,
        "node" => matches!(first, "--check" | "-c"),
        "bash" | "sh" | "zsh" => first == "-n",
        "php" => first == "-l",
        "ruby" | "perl" => first == "-c",
        _ if program.starts_with("python") => {
            let script = arguments.get(1).filter(|_| first == "-c").map_or(input, String::as_str);
            // A script that goes on to walk the tree is a tool, not a check.
            ["ast.parse(", "py_compile.compile("].iter().any(|call| script.contains(call))
                && !["ast.walk", "ast.dump", "exec(", "assert "].iter().any(|more| script.contains(more))
        }
        _ => arguments.iter().any(|argument| argument == "-fsyntax-only"),
    }
}

fn git_command(mut arguments: &[String]) -> &str {
    while let [option, rest @ ..] = arguments {
        arguments = match option.as_str() {
            "-C" | "-c" => rest.get(1..).unwrap_or_default(),
            _ if option.starts_with('-') => rest,
            command => return command,
        };
    }
    ""
}

fn git(arguments: &[String]) -> Action {
    match git_command(arguments) {
        "commit" => Action::Commit,
        "grep" | "ls-files" => Action::Search,
        "status" | "diff" | "log" | "show" | "blame" | "rev-parse" => Action::Look,
        _ => Action::Chore,
    }
}

fn task(program: &str, arguments: &[String]) -> Action {
    let own = arguments.iter().take_while(|argument| *argument != "--");
    let mut tasks = own.filter(|word| !word.starts_with(['-', '+'])).take(3).peekable();
    if program == "make" && tasks.peek().is_none() {
        return Action::Build;
    }
    let known = tasks.find_map(|task| {
        let named = |names| task.split(':').any(|part| is_among(names, part));
        if named("test tests nextest spec") || task.starts_with("test-") {
            Some(Action::Test)
        } else if named(BUILD_TASKS) {
            Some(Action::Build)
        } else {
            named(INSTALL_TASKS).then_some(Action::Install)
        }
    });
    known.unwrap_or(Action::Run)
}
