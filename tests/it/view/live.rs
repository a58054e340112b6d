//! Open pages follow the archive.

use serde_json::json;

use crate::support::{Claude, Home, Viewer, append, split_last_line};

#[test]
fn an_append_appears_without_moving_the_reader() {
    let (home, mut session) = (Home::new(), Claude::live("live"));
    (1..=30).for_each(|turn| drop(session.say(&home, &format!("Request {turn}"))));
    let viewer = Viewer::start(&home, &["live"]);
    let Some(browser) = viewer.browser() else { return };
    browser.click("#work-29 summary");
    browser.eval("getSelection().selectAllChildren($('#turn-28 .prompt p'))");
    let place =
        "[Math.round($('#turn-28').getBoundingClientRect().top), $('#work-29').open, getSelection().toString().trim()]";
    browser.eval("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
    let before = browser.eval(place);
    assert_eq!(before[2], "Request 10");

    let lines = session.prompt("One more thing") + &session.shell("make check", "no rule", false);
    let (call, result) = split_last_line(&lines);
    append(&session.path(&home), call);
    browser.wait_for("$('#turns').textContent.includes('no result yet') && document.title.startsWith('Working')");
    append(&session.path(&home), result);
    browser
        .wait_for("$('.failure')?.textContent.includes('no rule') && $('#outline').textContent.includes('One more')");
    assert_eq!(browser.eval(place), before);

    // At the end of the page, it stays at the end.
    browser.click("#follow");
    browser.eval("getSelection().empty()");
    browser.wait_for("$('#follow').hidden");
    append(&session.path(&home), session.reply(&format!("{}The last word.", "A paragraph.\n\n".repeat(60))));
    let last = "[...document.querySelectorAll('.reply p')].at(-1)";
    browser.wait_for(&format!(
        "{last}.textContent == 'The last word.' && {last}.getBoundingClientRect().bottom < innerHeight"
    ));
}

#[test]
fn the_home_page_puts_a_session_that_waits_first() {
    let (home, mut asking, mut working) = (Home::new(), Claude::live("asking"), Claude::live("working"));
    append(&asking.path(&home), asking.prompt("Choose a database"));
    let _daemon = home.watch(&[]);
    let viewer = Viewer::start(&home, &[]);
    let Some(browser) = viewer.browser() else { return };
    let question = asking.call("AskUserQuestion", json!({"questions": [{"question": "Which one?"}]}), "", true);
    append(&asking.path(&home), split_last_line(&question).0);
    working.now = asking.now;
    append(&working.path(&home), working.prompt("Port the parser"));
    browser.wait_for_text("#running .card:nth-child(1)", "Needs your answer");
    browser.wait_for_text("#running .card:nth-child(2)", "Port the parser");
    browser.wait_for("document.title.startsWith('(1 waiting)')");
}

#[test]
fn eight_tabs_load_and_a_hidden_one_catches_up() {
    let (home, mut session) = (Home::new(), Claude::live("live"));
    session.say(&home, "Begin");
    let viewer = Viewer::start(&home, &["live"]);
    let Some(browser) = viewer.browser() else { return };
    let tabs = [(); 8].map(|()| {
        let tab = browser.new_tab();
        browser.go(&viewer.address("sessions/live"));
        browser.wait_for_text(".prompt", "Begin");
        tab
    });
    session.say(&home, "Go on");
    browser.wait_for_text(".prompt", "Go on");
    browser.post("/window", json!({"handle": tabs[0]}));
    browser.wait_for_text(".prompt", "Go on");
}

#[test]
fn an_open_page_carries_on_when_the_server_restarts() {
    let (home, mut session) = (Home::new(), Claude::live("live"));
    session.say(&home, "Begin");
    let viewer = Viewer::start(&home, &["live"]);
    let (Some(browser), port) = (viewer.browser(), viewer.port()) else { return };
    browser.eval("window.isSamePage = true");
    viewer.process.stop().ok();
    browser.wait_for_text("#notice", "Not connected");

    session.say(&home, "Written meanwhile");
    let _viewer = Viewer::start(&home, &["--port", &port]);
    browser.wait_for_text(".prompt", "Written meanwhile");
    browser.wait_for("window.isSamePage && !$('#notice').textContent");
}
