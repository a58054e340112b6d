//! The shell lexer, and all that reads its commands. The input is a script, and after a NUL what it printed.

use super::readers;
use crate::agents::edits;
use crate::analysis::error_lines;
use crate::analysis::waste::classify_command;
use crate::model::shell::split;
use crate::model::{CallKind, Json};
use crate::query::read_git_commands;

const SCRIPTS: [&str; 8] = [
    "cd api && cat > a.py <<'EOF'\nx = 1\nEOF\n(cd ../b; mv a.rs c/ || rm -q d.rs) 2>&1 | tee -a log",
    "git -C web commit -qam \"$(cat <<-'EOF'\n\tFix it\n\tEOF\n)\" && git log --oneline\0fa2b3c4 Fix it",
    "gh pr create --title=Fix -b `date` # soon\0https://example.com/a/b/pull/12",
    "bash -lc 'CI=1 timeout 9 uv run python -m pytest | tail'\0FAILED a.py::b - KeyError\n2 failed, 1 error",
    "printf '%s\\n' a b >> c.txt; echo \\$d > e; sed -Ei s/a/b/ f.py; git checkout -- .\0sh: 1: jq: not found",
    "git apply -p1 <<E\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\nE",
    "apply_patch <<E\n*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-a\n+b\n*** End Patch\nE",
    "cargo +nightly build\0Command: x\nOutput:\nerror[E0308]: no\n --> a.rs:1:2\na.go:1:2: undefined: b",
];

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let commands =
        readers::calls().into_iter().filter(|call| call.kind == CallKind::Shell).filter_map(|call| call.target);
    commands.chain(SCRIPTS.map(String::from)).map(String::into_bytes).collect()
}

pub(super) fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (script, printed) = text.split_once('\0').unwrap_or((&text, ""));
    let commands = split(script);
    assert!(commands.iter().all(|command| !command.words.is_empty() && command.shared_depth <= command.depth));
    for edit in edits::in_call(CallKind::Shell, "bash", Some(script), &Json::empty_object()) {
        assert!(!edit.path.is_empty());
        edit.line_counts();
    }
    read_git_commands(&commands, printed);
    classify_command(script, printed);
    assert!((0..3).all(|count| error_lines(printed, count).len() <= count));

    // Words that another crate has quoted come back as they were.
    let words: Vec<&str> = script.split(' ').take(16).collect();
    let quoted = split(&shlex::try_join(words.iter().copied()).unwrap());
    assert!(matches!(&quoted[..], [only] if only.words == words), "{quoted:?}");
}
