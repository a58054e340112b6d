//! Costs in the server's views.

use super::server::{Server, server};
use super::{counts, home_with};
use crate::support::{Claude, Home, Views};

fn cost(server: &Server) -> f64 {
    let [each, summed] = ["usage", "usage_totals"]
        .map(|view| server.value(&format!("SELECT round(sum(cost_usd)::numeric, 9) FROM {view}")));
    assert_eq!(each, summed);
    each.parse().unwrap()
}

#[test]
fn the_views_have_the_reports_cost_and_a_change_of_prices_reaches_the_past() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    (0..9).for_each(|turn| drop(session.say(&home, &turn.to_string())));
    server.push(&home);
    assert_eq!(cost(&server), home.json(&["usage"])["total"]["cost_usd"]);

    let model = server.value("SELECT DISTINCT model FROM usage");
    home.settings(&format!("[usage.prices.'{model}']\ninput = 1000\noutput = 2000"));
    let summary = server.push(&home);
    assert_eq!((counts(&summary), summary["repriced_responses"].as_u64()), ([0; 4], Some(20)));
    assert_eq!(cost(&server), 0.4);
    assert_eq!(server.push(&home)["repriced_responses"], 0);
    session.say(&home, "more");
    assert_eq!(server.push(&home)["repriced_responses"], 0);

    server.run(&format!("INSERT INTO prices (model, input, output) VALUES ('{model}', 100, 200)"));
    assert_eq!(cost(&server), 0.044);
}

#[test]
fn two_machines_that_commit_the_same_responses_at_once_count_them_once() {
    let server = server!();
    server.push(&Home::new());
    let homes = [Home::new(), Home::new()];
    homes.iter().for_each(|home| drop(Claude::new("a").say(home, "one")));
    // Holds both pushes until each has written its rows.
    let mut blocker = server.connect();
    blocker.batch_execute("BEGIN; LOCK usage_sums").unwrap();
    let pushes = homes.each_ref().map(|home| home.spawn(&["push", &server.url()]));
    server.wait_for_rows("SELECT count(*) FROM pg_locks WHERE NOT granted", &["2"]);
    drop(blocker);
    pushes.into_iter().for_each(|push| drop(push.finish().ok()));
    assert_eq!(server.value("SELECT sum(responses) FROM usage_totals"), "2");
}
