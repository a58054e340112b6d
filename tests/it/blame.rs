//! `blame`, `sessions --commit` and `sessions --file`, in real repositories.

use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::{Claude, Home, Run, append, write};

const TAX: &str = "def tax(price):\n    rate = lookup_rate('standard', region)\n    return round(price * rate, 2)\n";
const POSTAGE: &str = "def postage(weight):\n    return max(MINIMUM_POSTAGE, weight * PER_GRAM)\n";
const BY_HAND: &str = "CURRENCY = read_setting('currency')\n";

/// A repository in which sessions and a person take turns, a minute apart.
struct Shop {
    home: Home,
    folder: PathBuf,
    now: jiff::Timestamp,
}

impl Shop {
    fn new() -> Self {
        let home = Home::new();
        let shop = Self { folder: home.path().canonicalize().unwrap().join("shop"), home, now: Claude::new("").now };
        std::fs::create_dir(&shop.folder).unwrap();
        shop.git(&["init", "-q", "-b", "main"]);
        shop
    }

    fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        git.envs(
            ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, format!("{} +0000", self.now.as_second()))),
        );
        git.current_dir(&self.folder).args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args);
        Run::of(&mut git, "").ok()
    }

    /// Returns what git printed.
    fn commit(&mut self, subject: &str) -> String {
        self.now += SignedDuration::from_mins(1);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-m", subject])
    }

    fn session(&mut self, id: &str, prompt: &str) -> Claude {
        self.now += SignedDuration::from_mins(1);
        let mut claude = Claude { cwd: self.folder.display().to_string(), now: self.now, ..Claude::new(id) };
        append(&claude.path(&self.home), claude.prompt(prompt));
        claude
    }

    /// Records a replacement, or a new file if `old` is empty, and makes it if the session is in this checkout.
    fn edit(&self, claude: &mut Claude, file: &str, old: &str, new: &str) {
        let path = Path::new(&claude.cwd).join(file);
        if path.starts_with(&self.folder) {
            write(&path, std::fs::read_to_string(&path).unwrap_or_default().replacen(old, new, 1));
        }
        let input = json!({"file_path": path, "old_string": old, "new_string": new});
        append(&claude.path(&self.home), claude.call("Edit", input, "done", true));
    }

    fn run(&self, args: &[&str]) -> Run {
        let mut command = self.home.command(args);
        Run::of(command.current_dir(&self.folder).env("PATH", std::env::var_os("PATH").unwrap()), "")
    }

    fn json(&self, args: &[&str]) -> Vec<Value> {
        self.run(&[args, &["--json"]].concat()).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each line's session, or `?`.
    fn blame(&self, file: &str) -> String {
        self.json(&["blame", file]).iter().map(|line| line["session_id"].as_str().unwrap_or("?")).collect()
    }

    fn sessions(&self, flag: &str, value: &str) -> String {
        self.json(&["sessions", flag, value]).iter().map(|session| session["id"].as_str().unwrap()).collect()
    }

    /// Session `a` writes the tax, a person adds a line, and session `b` adds the postage.
    fn with_cart() -> Self {
        let mut shop = Self::new();
        let mut first = shop.session("a", "Work out the tax");
        shop.edit(&mut first, "src/cart.py", "", TAX);
        shop.commit("Add tax");
        append(&shop.folder.join("src/cart.py"), BY_HAND);
        shop.commit("Add a currency");
        let mut second = shop.session("b", "Add postage");
        append(&second.path(&shop.home), second.remark("Light parcels pay the minimum."));
        shop.edit(&mut second, "src/cart.py", BY_HAND, &format!("{BY_HAND}{POSTAGE}"));
        shop
    }
}

#[test]
fn each_line_has_the_edit_that_added_it_whether_committed_or_not() {
    let mut shop = Shop::with_cart();
    assert_eq!(shop.blame("src/cart.py"), "aaa?bb");
    shop.commit("Add postage");
    let expected = [
        json!({"line": 4, "session_id": null, "position": null, "at": null, "agent": null, "prompt": null}),
        json!({"line": 5, "session_id": "b", "position": 3, "at": "2026-03-02T09:04:03.000Z", "agent": "claude", "prompt": "Add postage"}),
    ];
    assert_eq!(shop.json(&["blame", "src/cart.py:4-5"]), expected);

    let story = shop.run(&["blame", "src/cart.py:6"]).ok();
    for part in ["Add postage", "Light parcels pay the minimum.", "+def postage(weight):", "wakelog show b --around 3"]
    {
        assert!(story.contains(part), "{part} is not in {story}");
    }
}

#[test]
fn lines_are_found_after_formatting_moving_and_cloning() {
    let mut shop = Shop::with_cart();
    let wrapped = TAX.replace("    ", "\t").replace("('standard', region)", "(\n\t\t\"standard\",\n\t\tregion,\n\t)");
    write(&shop.folder.join("src/cart.py"), [&wrapped, BY_HAND, POSTAGE].concat());
    shop.commit("Format");
    shop.git(&["mv", "src/cart.py", "basket.py"]);
    shop.commit("Rename");
    shop.git(&["worktree", "add", "-q", "../tree"]);
    shop.git(&["clone", "-q", ".", "../copy"]);
    for file in ["basket.py", "../tree/basket.py", "../copy/basket.py"] {
        assert_eq!(shop.blame(file), "aaaaaa?bb", "{file}");
        assert_eq!(shop.sessions("--file", file), "ba", "{file}");
    }
}

#[test]
fn without_a_repository_or_a_known_folder_the_text_decides() {
    let mut shop = Shop::new();
    std::fs::remove_dir_all(shop.folder.join(".git")).unwrap();
    let mut elsewhere = Claude { cwd: "/mnt/laptop/store".into(), ..shop.session("a", "Work out the tax") };
    shop.edit(&mut elsewhere, "cart.py", "", TAX);
    shop.edit(&mut elsewhere, "other.py", "", BY_HAND);
    write(&shop.folder.join("cart.py"), [TAX, BY_HAND].concat());
    assert_eq!(shop.blame("cart.py"), "aaa?");
}

#[test]
fn the_same_text_is_no_evidence_if_it_came_later_failed_or_went_elsewhere() {
    let mut shop = Shop::with_cart();
    shop.commit("Add postage");
    let mut later = shop.session("c", "Tidy up");
    let path = shop.folder.join("src/cart.py");
    let rewrite = json!({"file_path": path, "content": std::fs::read_to_string(&path).unwrap()});
    append(&later.path(&shop.home), later.call("Write", rewrite, "done", true));
    assert_eq!(shop.blame("src/cart.py"), "aaa?bb");

    let note = "DISCOUNT = read_setting('discount')\n";
    let failed = json!({"file_path": path, "old_string": "x", "new_string": note});
    append(&later.path(&shop.home), later.call("Edit", failed, "not found", false));
    shop.edit(&mut later, "old/src/cart.py", "", note);
    let mut stranger = Claude { cwd: "/work/garden".into(), ..shop.session("d", "Add a discount") };
    shop.edit(&mut stranger, "src/cart.py", "", note);
    append(&path, note);
    assert_eq!(shop.blame("src/cart.py"), "aaa?bb?");
}

#[test]
fn a_rewritten_file_keeps_its_authors_and_part_of_a_line_counts() {
    let mut shop = Shop::with_cart();
    let mut third = shop.session("c", "Round to pennies");
    let (path, before) = (shop.folder.join("src/cart.py"), [TAX, BY_HAND, POSTAGE].concat());
    let after = format!("import settings\n{before}");
    write(&path, &after);
    let recorded = json!({"type": "update", "originalFile": before});
    append(&third.path(&shop.home), third.edit("Write", json!({"file_path": path, "content": after}), recorded));
    shop.edit(&mut third, "src/cart.py", "rate, 2", "rate, PENNIES");
    assert_eq!(shop.blame("src/cart.py"), "caac?bb");
}

#[test]
fn a_lone_brace_takes_its_neighbours_session_only_if_they_agree() {
    let mut shop = Shop::new();
    let mut first = shop.session("a", "Add two functions");
    shop.edit(&mut first, "a.rs", "", "fn open_the_shop() {\n}\n\nfn close_the_shop() {\n}\n");
    let mut second = shop.session("b", "Add another");
    shop.edit(&mut second, "a.rs", "close_the_shop() {\n}\n", "close_the_shop() {\n}\nfn count_the_till() {\n}\n");
    assert_eq!(shop.blame("a.rs"), "aaaa?bb");
}

#[test]
fn a_commit_is_traced_by_its_hash_its_subject_or_its_lines() {
    let mut shop = Shop::with_cart();
    let mut committer = shop.session("c", "Commit that");
    let printed = shop.commit("Charge postage by weight");
    append(&committer.path(&shop.home), committer.shell("git commit -am 'Charge postage by weight'", &printed, true));
    let mut reader = shop.session("d", "What changed?");
    append(
        &reader.path(&shop.home),
        reader.shell("git log --oneline | grep commit", &shop.git(&["log", "--oneline"]), true),
    );
    let evidence =
        |shop: &Shop, revision| {
            let found = shop.json(&["sessions", "--commit", revision]);
            Value::from_iter(found.iter().map(|it| {
                json!([it["id"], it["evidence"]["hash"], it["evidence"]["subject"], it["evidence"]["lines"]])
            }))
        };
    assert_eq!(evidence(&shop, "HEAD"), json!([["c", true, true, 0], ["b", false, false, 2]]));
    assert_eq!(evidence(&shop, "HEAD~1"), json!([]), "a person wrote it");
    assert_eq!(evidence(&shop, "HEAD~2"), json!([["a", false, false, 3]]));

    shop.now += SignedDuration::from_hours(48);
    shop.git(&["rebase", "-q", "--root", "--force-rebase"]);
    assert_eq!(evidence(&shop, "HEAD"), json!([["c", false, true, 0], ["b", false, false, 2]]));
    shop.git(&["commit", "-q", "--amend", "-m", "Postage"]);
    assert_eq!(shop.sessions("--commit", "HEAD"), "b");

    write(&shop.folder.join("src/cart.py"), [TAX, BY_HAND, POSTAGE].concat().replace("    ", "  "));
    shop.commit("Format");
    assert_eq!(shop.sessions("--commit", "HEAD"), "", "formatting is not the work of the lines' authors");

    let mut remover = shop.session("e", "Drop the currency");
    shop.edit(&mut remover, "src/cart.py", BY_HAND, "");
    shop.commit("Simplify");
    assert_eq!(shop.sessions("--commit", "HEAD"), "e");
}

#[test]
fn sessions_are_listed_by_the_file_or_folder_that_they_changed() {
    let mut shop = Shop::with_cart();
    shop.commit("Add postage");
    shop.git(&["clone", "-q", ".", "../copy"]);
    let mut third = shop.session("c", "Write the notes");
    shop.edit(&mut third, "src_notes/cart.py", "", "notes\n");
    let mut stranger = Claude { cwd: "/work/garden".into(), ..shop.session("d", "Plant") };
    shop.edit(&mut stranger, "src/cart.py", "", TAX);
    shop.edit(&mut stranger, "beds/rose.py", "", TAX);
    for (path, expected) in [
        ("src/cart.py", "ba"),
        ("src", "ba"),
        ("../copy/src/cart.py", "ba"),
        (".", "cba"),
        ("/work/garden", "d"),
        ("rose.py", "d"),
        ("ose.py", ""),
    ] {
        assert_eq!(shop.sessions("--file", path), expected, "{path}");
    }
}

#[test]
fn what_cannot_be_traced_gets_a_clear_error() {
    let shop = Shop::with_cart();
    write(&shop.folder.join("logo.png"), b"\x89PNG\0");
    write(&shop.folder.join("dump.sql"), "x\n".repeat(3 << 20));
    for (args, code, expected) in [
        (&["blame", "absent.py"][..], 1, "absent.py: No such file"),
        (&["blame", "logo.png"], 1, "binary"),
        (&["blame", "dump.sql"], 1, "too large"),
        (&["blame", "src"], 1, "not a regular file"),
        (&["blame", "src/cart.py:7"], 2, "has 6 lines"),
        (&["blame", "src/cart.py:5-2"], 2, "a range such as"),
        (&["sessions", "--commit", "nowhere"], 1, "names no commit"),
        (&["sessions", "--commit=--output=x"], 1, "names no commit"),
    ] {
        let error = shop.run(args).fails(code);
        assert!(error.contains(expected), "{args:?}: {error}");
    }
}

#[test]
fn an_abandoned_attempt_in_another_worktree_gets_no_lines() {
    let mut shop = Shop::with_cart();
    shop.git(&["worktree", "add", "-q", "../attempt"]);
    let cwd = shop.folder.with_file_name("attempt").display().to_string();
    let mut other = Claude { cwd, ..shop.session("c", "Try postage") };
    shop.edit(&mut other, "src/cart.py", BY_HAND, &format!("{BY_HAND}{POSTAGE}"));
    assert_eq!(shop.blame("src/cart.py"), "aaa?bb");
    shop.commit("Add postage");
    assert_eq!(shop.sessions("--commit", "HEAD"), "b");
}

#[test]
fn boilerplate_and_a_short_statement_stay_unknown() {
    let (mut shop, ignored) = (Shop::with_cart(), "node_modules/\ndist/\n.env\n");
    let mut other = Claude { cwd: "/gone/blog".into(), ..shop.session("c", "Begin a blog") };
    shop.edit(&mut other, ".gitignore", "", ignored);
    write(&shop.folder.join(".gitignore"), ignored);
    write(&shop.folder.join("src/cart.py"), TAX.replace("    return", "    n++\n    return"));
    assert_eq!([shop.blame(".gitignore"), shop.blame("src/cart.py")], ["???", "aa?a"]);
}

#[test]
fn a_commit_that_a_hook_refused_behind_a_pipe_is_not_listed() {
    let mut shop = Shop::new();
    let mut session = shop.session("a", "Commit it");
    let refused = session.shell("git commit -m 'Refused work' 2>&1 | tail -5", "lint failed", true);
    let made = session.shell("git commit -m 'Accepted work' 2>&1 | tail -1", " 1 file changed, 2 insertions(+)", true);
    append(&session.path(&shop.home), refused + &made);
    let text = shop.run(&["recap", "--since", "2026-03-01"]).ok();
    assert!(text.contains("Accepted work") && !text.contains("Refused work"), "{text}");
}
