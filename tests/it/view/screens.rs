//! Each screen's main job, in Chromium.

use serde_json::json;

use super::{SCREENS, shop};
use crate::support::{Viewer, has_prerequisite};

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";

#[test]
fn typing_finds_a_session_and_a_hit_opens_its_step() {
    let home = shop();
    let viewer = Viewer::start(&home, &[]);
    let Some(browser) = viewer.browser() else { return };
    browser.press("/atom");
    browser.wait_for("document.querySelectorAll('.card').length == 1 && $('.passage mark')?.textContent == 'Atom'");

    // This word is only in the middle of a long output.
    browser.press(&format!("{}mismatch", "\u{e003}".repeat(4)));
    browser.wait_for_text("#results", "No session matches");
    browser.click("label:has([value=exact])");
    browser.click("a.passage");
    browser.wait_for("$('.focus')?.dataset.loaded && CSS.highlights.get('found')");
    let is_in_view = "(it) => it.toString() == 'mismatch' && it.getBoundingClientRect().top > 0 && it.getBoundingClientRect().bottom < innerHeight";
    browser.wait_for(&format!("[...CSS.highlights.get('found')].some({is_in_view})"));

    browser.post("/back", json!({}));
    browser.wait_for("$('#search')?.value == 'mismatch' && $('[value=exact]').checked && $('a.passage')");
}

#[test]
fn a_session_reads_as_a_document_and_unfolds_by_keyboard() {
    let home = shop();
    let viewer = Viewer::start(&home, &[]);
    let Some(browser) = viewer.browser() else { return };
    browser.press("j");
    assert_eq!(browser.eval("document.activeElement.textContent"), "The cart total is a cent short");
    browser.press(ENTER);
    browser.wait_for_text(".reply strong", "rounded once");
    browser.wait_for_text(".reply .keyword", "fn");
    browser.wait_for("$('img.picture').naturalWidth == 1 && document.readyState == 'complete'");
    assert_eq!(browser.eval("[$('.call').checkVisibility(), $('#outline').children.length]"), json!([false, 2]));

    browser.press("e");
    browser.wait_for_text(".failure[data-loaded] .output .ansi1", "mismatch");
    browser.click(".failure .raw summary");
    browser.wait_for_text(".raw .output", "tool_use_id");
    browser.click(".call:has(.diff) summary");
    browser.wait_for_text("ins mark", "exact");
    assert_eq!(
        browser.eval("[...$('.diff .hunk').children].map((it) => it.localName)"),
        json!(["div", "del", "ins", "div"])
    );

    browser.press("O");
    browser.wait_for_text(".finding", "make publish");
    browser.click(".subagent summary");
    browser.wait_for_text(".subagent .reply", "Done.");
    browser.click("#commits summary");
    browser.wait_for_text("#commits li", "1a2b3c4");
    browser.click(".turn-chart a:last-of-type");
    browser.wait_for("$(':target')?.textContent.includes('Publish the release')");

    browser.press("?");
    browser.wait_for_text("#keys", "Next or previous failure");
    browser.press(ESCAPE);
    browser.wait_for("!$('#keys').open");
}

#[test]
fn usage_waste_and_files_lead_to_their_sessions() {
    let home = shop();
    let viewer = Viewer::start(&home, &[]);
    let Some(browser) = viewer.browser() else { return };
    browser.click("nav [href$=usage]");
    browser.click(".chart a[href*='project=shop']");
    browser.wait_for("document.querySelectorAll('.card').length == 1 && $('#session-cart')");

    browser.click("nav [href$=waste]");
    browser.click(".pattern summary");
    browser.click(".pattern .rows a");
    browser.wait_for_text(".focus", "make publish");

    browser.click("nav [href$=files]");
    browser.click(".files a");
    browser.wait_for_text(".change h2", "The cart total is a cent short");
    browser.wait_for_text(".change del", "items.map(round).sum()");

    browser.click("nav [href$=status]");
    browser.wait_for_text("#status", "wakelog watch");
}

/// `WAKELOG_AXE` names the file `axe.min.js` of the npm package `axe-core`.
#[test]
fn every_screen_fits_a_phone_and_passes_axe_in_light_and_dark() {
    let axe = std::env::var_os("WAKELOG_AXE").and_then(|file| std::fs::read_to_string(file).ok());
    let home = shop();
    let viewer = Viewer::start(&home, &[]);
    let Some(browser) = viewer.browser() else { return };
    let axe = has_prerequisite("axe-core, named by WAKELOG_AXE", axe.is_some()).then_some(axe).flatten();
    for (width, scheme) in [(1280, "light"), (360, "dark")] {
        let metrics = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.devtools("Emulation.setDeviceMetricsOverride", metrics);
        browser.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        for screen in SCREENS {
            browser.go(&viewer.address(screen));
            browser.eval("document.querySelectorAll('main details').forEach((it) => it.open = true)");
            assert_eq!(browser.eval("document.documentElement.scrollWidth > innerWidth"), false, "{screen} at {width}");
            let Some(axe) = &axe else { continue };
            browser.devtools("Runtime.evaluate", json!({"expression": axe}));
            let run = "axe.run({runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa', 'wcag22aa']})";
            let faults = format!(
                "{run}.then((it) => it.violations.flatMap((fault) => fault.nodes.map((node) => fault.id + node.html)))"
            );
            assert_eq!(browser.eval(&faults), json!([]), "{screen} at {width}");
        }
    }
}
