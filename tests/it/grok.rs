//! What Grok's files yield.

use crate::fixtures;
use crate::views::{calls, described, messages, results, usage, withdrawn};

fn id(number: u8) -> String {
    format!("0190000{number}-0000-7000-8000-000000000000")
}

#[test]
fn chunks_are_joined_and_a_rewind_withdraws_its_prompts() {
    let home = fixtures::synced("grok");
    assert_eq!(
        messages(&home, &id(1)),
        ["user|Grease the mill", "thinking|Listen.", "assistant|It is greased.", "system|[context compacted]"]
    );
    assert_eq!(withdrawn(&home, &id(1)), ["Burn it"]);
    assert_eq!(calls(&home, &id(1)), ["run_terminal_command|shell|./turn|error|2"]);
    assert_eq!(results(&home, &id(1)), ["squeak"]);
    assert_eq!(described(&home, &id(1)), "NULL|mill|/srv/mill|NULL|Squeaking mill");
}

#[test]
fn a_fork_owns_only_its_own_lines() {
    let home = fixtures::synced("grok");
    assert_eq!(messages(&home, &id(2)), ["user|Now the sails"]);
    assert_eq!(usage(&home, &id(2)), ["grok-4|200|40|600|0"]);
}

#[test]
fn a_subagents_tokens_count_unless_its_parents_turn_includes_them() {
    let home = fixtures::synced("grok");
    assert_eq!(described(&home, &id(3)), format!("{}|mill|/srv/mill|NULL|Find the oil", id(1)));
    assert_eq!(
        [1, 3, 4].map(|number| usage(&home, &id(number)).concat()),
        ["grok-4|1300|40|600|0", "", "grok-4|50|40|600|0"]
    );
}
