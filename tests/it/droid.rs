//! What Droid's files yield.

use std::fs;

use crate::fixtures::{self, endings};
use crate::support::Views;
use crate::views::{calls, described, messages, usage};

const FOLDER: &str = ".factory/sessions/-srv-loom";

#[test]
fn a_prompt_is_only_what_was_typed() {
    let home = fixtures::synced("droid");
    assert_eq!(
        messages(&home, "warp"),
        [
            "system|<system-reminder>Tools</system-reminder>",
            "user|Tighten the warp in @warp.txt",
            "system|Contents of /srv/loom/warp.txt: slack",
            "thinking|Measure first.",
            "assistant|It is taut.",
            "system|The warp was tightened.",
        ]
    );
    assert_eq!(calls(&home, "warp"), ["Execute|shell|./gauge|error|2", "Edit|edit|/srv/loom/warp.txt|ok|NULL"]);
    assert_eq!(described(&home, "warp"), "NULL|loom|/srv/loom|NULL|Slack warp");
}

#[test]
fn a_subagent_has_its_parent_and_an_error_needs_no_flag() {
    let home = fixtures::synced("droid");
    assert_eq!(described(&home, "helper"), "warp|loom|/srv/loom|NULL|Count the threads");
    assert_eq!(calls(&home, "helper"), ["Grep|search|thread|error|NULL"]);
}

#[test]
fn a_forks_copy_is_inherited_even_without_its_source() {
    let home = fixtures::installed("droid");
    fs::remove_file(home.join(FOLDER).join("warp.jsonl")).unwrap();
    home.sync();
    assert_eq!(messages(&home, "warp-fork"), ["user|Now the weft", "system|Request interrupted by user"]);
    assert_eq!(endings(&home, "warp-fork").pop().unwrap(), "interrupted");
}

#[test]
fn the_total_is_replaced_as_it_grows_and_is_not_priced_as_one_long_request() {
    let (home, file) = (fixtures::synced("droid"), format!("{FOLDER}/warp.settings.json"));
    let grown = fs::read_to_string(home.join(&file)).unwrap().replace(":100000,", ":1000000,");
    fs::write(home.join(file), grown).unwrap();
    home.sync();
    assert_eq!(usage(&home, "warp"), ["claude-sonnet-4-5|1000000|10000|900000|0"]);
    assert_eq!(home.value("SELECT count(*) FROM usage"), "1");
    // At the rates for a context above 200,000 tokens it would be $6.77.
    assert!(home.output(&["usage"]).contains("$3.42"));
}
