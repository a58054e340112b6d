//! Classifies well-known programs. An unknown program is assumed to do anything.

use super::Action;
use crate::analysis::waste::words::in_list;
use crate::model::shell::git_arguments;

const TEST_RUNNERS: &str =
    "pytest py.test unittest nose2 tox nox jest vitest mocha ava rspec phpunit pest ctest bats gotestsum";
const BUILDERS: &str = "tsc tsgo mypy pyright ty ruff flake8 pylint eslint biome clippy shellcheck golangci-lint \
    gcc g++ cc c++ clang clang++ rustc javac swiftc cmake ninja webpack esbuild";
/// Programs that are classified by their subcommand.
const TASK_RUNNERS: &str = "cargo go npm pnpm yarn bun deno make just task rake mix swift dotnet mvn mvnw gradle gradlew \
    bazel zig dart flutter sbt stack cabal xcodebuild composer pip pip3 pipx uv poetry conda gem bundle brew apt apt-get \
    dnf yum apk playwright manage.py rails";
const BUILD_TASKS: &str = "build check clippy vet lint compile typecheck type-check package verify assemble";
const INSTALL_TASKS: &str = "install i ci add sync get venv activate tidy";
const ACTIVATORS: &str = "source . venv virtualenv nvm pyenv asdf mise rustup direnv";
const READERS: &str = "cat bat nl head tail sed less more";
const SEARCHERS: &str = "grep egrep fgrep rg ag ack find fd ls tree";
const FILTERS: &str = "head tail sed grep egrep rg awk cut sort uniq wc tr jq cat nl tee column less";
const INSPECTORS: &str = "wc stat file du df ps pgrep lsof date env printenv uname whoami jq awk diff cmp test [ [[";
const PROBES: &str = "which whereis type hash";
const HOUSEKEEPING: &str = "export git gh mkdir rm rmdir cp mv touch chmod ln kill gofmt rustfmt black prettier";
const NO_EFFECT: &str = "cd pushd popd echo printf pwd true : set for done fi esac } exit";

/// `None` for a command with no effect of its own, such as `cd`, or `head` at the end of a pipe.
pub(super) fn action(program: &str, arguments: &[String], input: &str, is_piped: bool) -> Option<Action> {
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let is_one_of = |names| in_list(names, program);
    let in_place = arguments.iter().filter_map(|it| it.strip_prefix('-')).any(|flags| {
        flags.trim_start_matches(['E', 'r', 'n', 'p', 'z', '0']).starts_with('i') || flags.starts_with("-in-place")
    });
    let sets_a_path = || arguments.iter().any(|it| it.contains("PATH="));
    Some(match program {
        "sed" | "perl" if in_place => Action::Edit,
        "apply_patch" | "patch" => Action::Edit,
        _ if is_one_of(NO_EFFECT) || is_piped && is_one_of(FILTERS) => return None,
        "sleep" | "wait" => Action::Wait,
        "command" => Action::Probe,
        _ if is_one_of(PROBES) || has("--version") || has("--help") => Action::Probe,
        _ if only_parses(program, arguments, input) => Action::SyntaxCheck,
        "git" => git(arguments),
        "find" if has("-delete") || has("-exec") => Action::Run,
        "node" if has("--test") => Action::Test,
        _ if is_one_of(TEST_RUNNERS) || is_test_script(program) => Action::Test,
        _ if is_one_of(BUILDERS) => Action::Build,
        "mise" if has("run") => task(program, arguments),
        _ if is_one_of(TASK_RUNNERS) => task(program, arguments),
        _ if is_one_of(ACTIVATORS) || program == "export" && sets_a_path() => Action::Install,
        _ if is_one_of(READERS) => Action::Read,
        _ if is_one_of(SEARCHERS) => Action::Search,
        _ if is_one_of(INSPECTORS) => Action::Inspect,
        _ if is_one_of(HOUSEKEEPING) => Action::Housekeeping,
        _ => Action::Run,
    })
}

/// Whether the program's exit code 1 means "no" and is not a failure.
pub(super) fn is_predicate(program: &str, arguments: &[String]) -> bool {
    in_list("grep egrep fgrep rg ag ack diff cmp test [ [[ pgrep lsof", program)
        || program == "git" && in_list("grep diff check-ignore", git_command(arguments))
}

fn is_test_script(program: &str) -> bool {
    let stem = program.split('.').next().unwrap_or_default();
    program.contains('.') && stem.split(['_', '-']).any(|word| in_list("test tests runtests", word))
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
            // A script that also walks the tree or runs code is more than a syntax check.
            ["ast.parse(", "py_compile.compile("].iter().any(|call| script.contains(call))
                && !["ast.walk", "ast.dump", "exec(", "assert "].iter().any(|more| script.contains(more))
        }
        _ => arguments.iter().any(|argument| argument == "-fsyntax-only"),
    }
}

fn git_command(arguments: &[String]) -> &str {
    git_arguments(arguments).first().map_or("", String::as_str)
}

fn git(arguments: &[String]) -> Action {
    match git_command(arguments) {
        "commit" => Action::Commit,
        "grep" | "ls-files" => Action::Search,
        "status" | "diff" | "log" | "show" | "blame" | "rev-parse" => Action::Inspect,
        _ => Action::Housekeeping,
    }
}

fn task(program: &str, arguments: &[String]) -> Action {
    let own = arguments.iter().take_while(|argument| *argument != "--");
    let mut tasks = own.filter(|word| !word.starts_with(['-', '+'])).take(3).peekable();
    if program == "make" && tasks.peek().is_none() {
        return Action::Build;
    }
    let known = tasks.find_map(|task| {
        let named = |names| task.split(':').any(|part| in_list(names, part));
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
