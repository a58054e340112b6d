//! PgBouncer in transaction mode.

use super::home_with;
use super::server::server;
use crate::support::Views;

#[test]
fn several_machines_push_through_one_pooled_connection() {
    let server = server!().with_people();
    let Some(pooler) = server.start_pooler() else { return };
    let [(ann, mut session), (bob, mut other)] = [home_with("a", "one"), home_with("b", "two")];
    ann.settings(&format!("[push]\nurl = '{}'", pooler.url_of("ann")));
    let daemon = ann.watch(&[]);
    server.wait_for_prompts(&["one"]);
    for prompt in ["three", "four"] {
        bob.output(&["push", &pooler.url_of("ann")]);
        session.say(&ann, prompt);
        other.say(&bob, prompt);
    }
    server.wait_for_prompts(&["one", "three", "four", "two", "three"]);
    assert!(!daemon.log().contains("cannot push"), "{}", daemon.log());
}
