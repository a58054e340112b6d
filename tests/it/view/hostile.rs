//! Transcript text stays text, in the viewer and in an export.

use std::net::TcpListener;

use base64::Engine;
use serde_json::json;

use crate::support::{Browser, Claude, Home, Viewer, append, wait_until, write};

/// Anything that only markup from a transcript would have made, whether or not the security policy stopped it.
const INJECTED: &str = "document.querySelectorAll(`[data-planted], [onerror], [onload], [style], main script, \
    iframe, [href^='javascript:' i], [href^='data:text'], img:not(.picture), img[src^='data:image/svg']`).length";

fn unfold_and_check(browser: &Browser, address: &str) {
    browser.go(address);
    for _level in 0..2 {
        browser.eval("document.querySelectorAll('main details').forEach((it) => it.open = true)");
        browser.wait_for("!$('details[open][data-src]:not([data-loaded])')");
    }
    assert_eq!(browser.eval(INJECTED), 0, "{address}");
    let text = browser.eval("$('main').textContent");
    let text = text.as_str().unwrap();
    assert!(text.contains("data-planted") && !text.contains(['\u{202e}', '\x1b']), "{address}: {text}");
}

#[test]
fn hostile_text_in_every_field_raises_no_dialog_and_no_request() {
    let other_site = TcpListener::bind("127.0.0.1:0").unwrap();
    other_site.set_nonblocking(true).unwrap();
    let url = format!("http://{}/", other_site.local_addr().unwrap());
    let name = "\"'><img data-planted src=x onerror=alert(1)>";
    let text = format!(
        "{name} planted </title></script></pre><script>alert(1)</script><iframe src={url}></iframe> \u{202e} <!--turns-->\n\n\
         ![picture]({url}) [link](javascript:alert(1)) [page](data:text/html,x) <javascript:alert(1)> [q]({url} '{name}')\n\n\
         <style>@import '{url}';</style>\n\n```{name}\n{name}\n```\n\n| a |\n|:-:|\n| {name} |\n\n\x1b]8;;{url}\x07link\x1b[31m{name}"
    );
    let svg = base64::prelude::BASE64_STANDARD
        .encode(format!("<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'>{text}</svg>"));
    let picture = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": svg}});

    let (home, mut session) = (Home::new(), Claude { cwd: format!("/work/{name}"), ..Claude::live("hostile") });
    let edit = json!({"file_path": format!("/work/{name}/{name}.rs"), "old_string": name, "new_string": text});
    let mut lines = session.line("user", json!({"role": "user", "content": [{"type": "text", "text": text}, picture]}))
        + &session.line("assistant", json!({"role": "assistant", "content": [{"type": "thinking", "thinking": text}]}))
        + &session.call(name, json!({name: text}), &text, true)
        + &session.call("Edit", edit, &text, true)
        + &session.shell("git commit -m x", &format!("[main 1a2b3c4] {name}"), true)
        + &session.call("Task", json!({"prompt": text}), &text, true);
    session.delegate(&home, &text, 0);
    (0..5).for_each(|_| lines += &session.shell(&text, &text, false));
    lines += &(session.reply(&text) + &session.turn(&text));
    let quoted = json!(name).to_string();
    append(&session.path(&home), lines.replace("\"claude-sonnet-4-5\"", &quoted).replace("\"main\"", &quoted));
    home.sync();
    write(&home.join("export.html"), home.output(&["export", "hostile", "--html"]));

    let viewer = Viewer::start(&home, &[]);
    let Some(browser) = viewer.browser() else { return };
    let query =
        serde_urlencoded::to_string([("q", name), ("project", name), ("mark", name), ("mode", "exact")]).unwrap();
    let (search, step) = (format!("?{query}"), format!("sessions/hostile?at=3&{query}"));
    let routes = ["", "?q=planted", &search, &step, "sessions/hostile/changes", "usage?stack=model", "waste", "files"];
    routes.iter().for_each(|route| unfold_and_check(&browser, &viewer.address(route)));
    unfold_and_check(&browser, browser.eval("$('.files a').href").as_str().unwrap());
    unfold_and_check(&browser, &viewer.address("sessions/%3Cb%20data-planted%3E"));

    browser.go(&viewer.address("sessions/hostile"));
    let pictures = "Promise.all([...document.images].map((it) => fetch(it.src).then((answer) => answer.status)))";
    assert!(browser.eval(pictures).as_array().unwrap().iter().all(|status| status == 404));

    viewer.process.stop().ok();
    unfold_and_check(&browser, &format!("file://{}", home.join("export.html").display()));
    assert_eq!(browser.eval("performance.getEntriesByType('resource').length"), 0);
    browser.press("?");
    browser.wait_for("$('#keys').open && getComputedStyle(document.body).margin == '0px'");
    assert!(other_site.accept().is_err(), "a page made a request to another site");

    // The listener would have noticed.
    browser.eval(&format!("void window.open('{url}')"));
    wait_until("the browser reaches the other site", || other_site.accept().is_ok());
}
