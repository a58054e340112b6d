//! The view `edits`: one reading of every agent's editing tools.

use serde_json::{Value, json};

use crate::support::{Claude, Codex, Home, append, split_last_line, write};

fn edits(home: &Home) -> Vec<String> {
    let sql = "SELECT concat_ws(' ', operation, path, coalesce(added, '?'), coalesce(removed, '?')) AS row
               FROM edits ORDER BY session_id, position, path";
    home.json_lines(&["sql", sql]).iter().map(|it| it["row"].as_str().unwrap().replace("/work/shop/", "")).collect()
}

/// The edits of one successful call. Inputs are told apart by their shape, so one agent's log can carry them all.
fn edits_of(tool: &str, inputs: impl IntoIterator<Item = Value>) -> Vec<Vec<String>> {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let calls: Vec<_> = inputs.into_iter().map(|input| claude.call(tool, input, "done", true)).collect();
    append(&claude.path(&home), calls.concat());
    let positions = home.json_lines(&["sql", "SELECT position FROM edits ORDER BY position, path"]);
    let mut by_call = vec![Vec::new(); calls.len()];
    for (row, edit) in positions.iter().zip(edits(&home)) {
        by_call[row["position"].as_u64().unwrap() as usize - 1].push(edit);
    }
    by_call
}

fn check(tool: &str, cases: &[(Value, &[&str])]) {
    for ((input, expected), found) in cases.iter().zip(edits_of(tool, cases.iter().map(|(input, _)| input.clone()))) {
        assert_eq!(found, *expected, "{input}");
    }
}

const PATCH: &str = "*** Begin Patch\n*** Add File: new.py\n+one\n+two\n*** Update File: old.py\n*** Move to: lib/old.py\n@@ def f\n \
                     kept\n-a\n+b\n@@\n+c\n*** Delete File: gone.py\n*** End Patch";
const PATCHED: &[&str] = &["delete gone.py 0 ?", "move lib/old.py 2 1", "create new.py 2 0"];

#[test]
fn every_shape_of_input_gives_the_same_rows() {
    let changed: &[&str] = &["change a.py 2 1"];
    let (old, new) = ("kept\na", "kept\nb\nc");
    let unified = "--- a/a.py\n+++ b/a.py\n@@ -4,2 +4,3 @@\n kept\n-a\n+b\n+c\n";
    check(
        "Edit",
        &[
            (json!({"file_path": "/work/shop/a.py", "old_string": old, "new_string": new}), changed),
            (json!({"filePath": "./lib/../a.py", "oldString": old, "newString": new}), changed),
            (json!({"path": "a.py", "old_str": old, "new_str": new}), changed),
            (json!({"path": "a.py", "old_text": old, "new_text": new}), changed),
            (
                json!({"path": "a.py", "edits": [{"oldText": "a", "newText": "b"}, {"oldText": "x", "newText": "x\nc"}]}),
                changed,
            ),
            (
                json!({"TargetFile": "a.py", "ReplacementChunks": [{"TargetContent": old, "ReplacementContent": new}]}),
                changed,
            ),
            (
                json!({"path": "a.py", "diff": "<<<<<<< SEARCH\n:start_line:4\n-------\na\n=======\nb\nc\n>>>>>>> REPLACE"}),
                changed,
            ),
            (json!({"path": "a.py", "diff": "------- SEARCH\na\n=======\nb\nc\n+++++++ REPLACE"}), changed),
            (json!({"path": "a.py", "diff": unified}), changed),
            (json!({"changes": {"a.py": {"type": "update", "unified_diff": unified}}}), changed),
            (json!({"path": "a.py", "insert_line": 3, "new_str": "b"}), &["change a.py 1 0"]),
            (json!({"path": "b.py", "old_string": "", "new_string": new}), &["create b.py 3 0"]),
            (json!({"TargetFile": "c.py", "CodeContent": new}), &["create c.py 3 0"]),
            (json!({"path": "c.py", "contents": old}), &["change c.py 2 ?"]),
            (json!({"notebook_path": "n.ipynb", "new_source": new}), &["change n.ipynb 3 ?"]),
            (json!({"target_file": "a.py", "code_edit": "// ... existing code ..."}), &["change a.py ? ?"]),
            (json!({"path": "a.py", "command": "view"}), &[]),
            (json!({"patchText": PATCH}), PATCHED),
            (json!({"file_path": 7, "new_string": ["x"]}), &[]),
        ],
    );
}

#[test]
fn a_command_counts_only_if_its_text_tells_its_effect() {
    let cases: &[(&str, &[&str])] = &[
        (&format!("apply_patch <<'EOF'\n{PATCH}\nEOF"), PATCHED),
        ("cd web && cat > a.sh <<'EOF'\necho $HOME\nrm x\nEOF\nsh a.sh", &["create web/a.sh 2 0"]),
        ("(cd web; echo one >> b.txt); printf 'x\\ny\\n' | tee c.txt", &["create c.txt 2 0", "change web/b.txt 1 0"]),
        ("git apply <<'EOF'\n--- a/d.py\n+++ b/d.py\n@@ -1 +1 @@\n--- x\n+y\nEOF", &["change d.py 1 1"]),
        ("make && git mv e.py lib/ && rm f.py", &["delete f.py 0 ?", "move lib/e.py 0 0"]),
        ("(cd web && make); (rm g.py)", &["delete g.py 0 ?"]),
        ("cat > a.sh <<EOF\necho $HOME\nEOF", &[]),
        ("sed -i s/a/b/ a.py; python fix.py > out.txt; echo no 2> log", &[]),
        ("rm *.pyc; rm $FILE; rm -rf build; mv src lib", &[]),
        ("test -f a.py && rm a.py; make || rm b.py", &[]),
        ("if false; then\nrm a.py\nfi", &[]),
        ("cd $DIR && rm a.py", &[]),
        ("echo 'rm a.py'; git apply --check <<'EOF'\n--- a/d.py\n+++ b/d.py\n@@ -1 +1 @@\n-x\n+y\nEOF", &[]),
    ];
    check(
        "Bash",
        &cases.iter().map(|(command, expected)| (json!({"command": command}), *expected)).collect::<Vec<_>>(),
    );
}

#[test]
fn a_patch_is_read_inside_a_script() {
    let lines = json!(PATCH.lines().collect::<Vec<_>>());
    for (script, expected) in [
        (format!("text(await tools.apply_patch({}));", json!(PATCH)), PATCHED),
        (format!("const patch = String.raw`{PATCH}`;\nawait tools.apply_patch(patch);"), PATCHED),
        (format!("await tools.apply_patch({lines}.join('\\n'));"), PATCHED),
        (format!("await tools.exec_command({{cmd: {}}});", json!(format!("apply_patch '{PATCH}'"))), PATCHED),
        (format!("await tools.apply_patch(`{}`);", PATCH.replace("one", "${name}")), &[]),
    ] {
        let (home, mut codex) = (Home::new(), Codex::new(1));
        let call = json!({"type": "custom_tool_call", "name": "exec", "call_id": "c1", "input": script});
        let output = json!({"type": "custom_tool_call_output", "call_id": "c1", "output": "Script completed"});
        append(
            &codex.path(&home),
            codex.header() + &codex.line("response_item", call) + &codex.line("response_item", output),
        );
        let cwd = home.json(&["sql", "SELECT cwd || '/' AS cwd FROM sessions"]);
        let found: Vec<_> = edits(&home).iter().map(|row| row.replace(cwd["cwd"].as_str().unwrap(), "")).collect();
        assert_eq!(found, expected, "{script}");
    }
}

#[test]
fn an_edit_counts_once_it_has_succeeded_and_its_result_corrects_its_counts() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let input = json!({"file_path": "a.py", "content": "one\ntwo\nthree\n"});
    let failed = claude.call("Write", input.clone(), "refused", false);
    let patch = json!([{"oldStart": 1, "newStart": 1, "lines": [" one", "-2", "+two", " three"]}]);
    let lines = claude.edit("Write", input, json!({"type": "update", "structuredPatch": patch}));
    let (call, result) = split_last_line(&lines);
    append(&claude.path(&home), failed + call);
    assert_eq!(edits(&home), [""; 0]);

    append(&claude.path(&home), result);
    assert_eq!(edits(&home), ["change a.py 1 1"]);

    let fork = claude.fork("s2");
    write(&fork.path(&home), fork.replay(&claude, &lines));
    assert_eq!(edits(&home), ["change a.py 1 1"], "a fork's copy is not a second edit");

    home.tamper("DELETE FROM edit_rows; DELETE FROM edit_results");
    home.output(&["sync", "--full"]);
    assert_eq!(edits(&home), ["change a.py 1 1"], "a reparse finds the edits of calls that are stored already");
}

#[test]
fn no_path_outlasts_a_scrub_or_a_forget() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let calls = ["quince-7Hq2-marmalade.txt", "greengage.txt"].map(|it| claude.shell(&format!("rm {it}"), "", true));
    append(&claude.path(&home), calls.concat());
    assert_eq!(edits(&home).len(), 2);
    let holds = |text: &str| memchr::memmem::find(&std::fs::read(home.database()).unwrap(), text.as_bytes()).is_some();

    crate::support::Run::of(&mut home.command(&["scrub", "--yes"]), "quince-7Hq2-marmalade\n").ok();
    assert!(holds("greengage") && !holds("quince-7Hq2-marmalade"));
    home.output(&["forget", "s1", "--yes"]);
    assert!(!holds("greengage"));
}

#[test]
fn a_relative_directory_is_joined_once() {
    let (home, mut claude) = (Home::new(), Claude { cwd: "work/shop".to_owned(), ..Claude::new("s1") });
    append(&claude.path(&home), claude.shell("rm a.py", "", true));
    assert_eq!(edits(&home), ["delete work/shop/a.py 0 ?"]);
}

#[test]
fn a_command_whose_error_is_hidden_from_the_exit_code_is_no_edit() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let calls = [
        ("rm a.txt b.txt; echo done", "rm: cannot remove 'a.txt': No such file or directory\ndone"),
        ("mv c.txt d.txt 2>&1 | tail -1", "mv: cannot stat 'c.txt': No such file or directory"),
        ("echo x > no/e.txt; echo ok", "bash: line 1: no/e.txt: No such file or directory\nok"),
        ("mv v1.0 v2.0", ""),
    ];
    append(&claude.path(&home), calls.map(|(command, output)| claude.shell(command, output, true)).concat());
    assert_eq!(home.json(&["sql", "SELECT path FROM edits"])["path"], "/work/shop/b.txt");
}
