//! Who may read, and how the viewer starts.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{SCREENS, shop};
use crate::support::{Claude, Home, Process, Viewer, wait_until, write};

#[test]
fn every_route_needs_the_cookie_and_the_secret_path() {
    let home = shop();
    let viewer = Viewer::logged_in(&home);
    for route in SCREENS.into_iter().chain(["events", "style.css", "view.js", "login/guess"]) {
        for cookie in ["", "wakelog=guess"] {
            let refused = viewer.request("GET", &viewer.address(route), &[("cookie", cookie)]);
            assert_eq!(refused.status, 403, "{route}");
            assert!(refused.body.contains("not logged in") && !refused.body.contains("cent short"), "{route}");
        }
    }
    let root = viewer.request("GET", &format!("http://127.0.0.1:{}/", viewer.port()), &[("cookie", &viewer.cookie)]);
    assert_eq!(root.status, 403);
    assert!(!root.body.contains(viewer.base.rsplit('/').nth(1).unwrap()), "a refusal must not tell the path");
}

#[test]
fn a_link_logs_in_once_and_then_a_new_one_is_printed() {
    let home = shop();
    let viewer = Viewer::start(&home, &["cart"]);
    let login = viewer.request("GET", &viewer.url, &[]);
    let folder = viewer.base.rsplit('/').nth(1).unwrap();
    assert!(
        login.headers["set-cookie"]
            .to_str()
            .unwrap()
            .ends_with(&format!("; Path=/{folder}; HttpOnly; SameSite=Strict"))
    );
    assert!(login.body.contains("/sessions/cart"), "{}", login.body);

    assert_eq!(viewer.request("GET", &viewer.url, &[]).status, 403);
    viewer.process.wait_for_log("/login/");
    let link = viewer.process.log().split_whitespace().last().unwrap().to_owned();
    assert_eq!(viewer.request("GET", &link, &[]).status, 200);
    let key = fs::metadata(home.database().with_file_name("view.key.json")).unwrap();
    assert_eq!(key.permissions().mode() & 0o077, 0);
}

#[test]
fn only_local_host_names_and_only_get_are_answered() {
    let home = shop();
    let viewer = Viewer::start(&home, &["--allow-host", "box.example"]).log_in();
    let ask = |method, host| viewer.request(method, &viewer.base, &[("cookie", &viewer.cookie), ("host", host)]);
    for host in ["localhost:9", "127.0.0.1", "[::1]:80", "box.example:443"] {
        assert_eq!(ask("GET", host).status, 200, "{host}");
    }
    for host in ["other.example", "localhost.other.example:80"] {
        let refused = ask("GET", host);
        assert!(refused.status == 403 && refused.body.contains("--allow-host"), "{host}");
    }
    assert_eq!(ask("POST", "localhost").status, 405);

    let headers = viewer.get("").headers;
    assert!(headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'; script-src 'self';"));
    assert_eq!([&headers["cache-control"], &headers["x-content-type-options"]], ["no-store", "nosniff"]);
    assert!(!headers.contains_key("access-control-allow-origin"));
}

#[test]
fn as_a_first_command_it_syncs_and_opens_the_browser_on_a_private_file() {
    let home = Home::new();
    Claude::new("first").say(&home, "Rename the package");
    for opener in ["xdg-open", "open"].map(|name| home.join("bin").join(name)) {
        write(&opener, "#!/bin/sh\nfor last; do :; done; printf '%s\\n' \"$last\" > ~/opened\n");
        fs::set_permissions(opener, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:/usr/bin:/bin", home.join("bin").display());
    let process = Process::spawn(home.command(&["view", "--port", "0"]).env("PATH", path));
    process.wait_for_stdout("\n");
    let url = process.stdout().trim().to_owned();
    let base = url[..url.find("login/").unwrap()].to_owned();
    let viewer = Viewer { process, url, base, cookie: String::new() }.log_in();
    wait_until("the session is listed", || viewer.page("").contains("Rename the package"));

    if cfg!(target_os = "linux") {
        wait_until("a browser is started", || {
            fs::read_to_string(home.join("opened")).is_ok_and(|it| it.ends_with('\n'))
        });
        let page = fs::read_to_string(home.join("opened")).unwrap().trim().to_owned();
        assert_eq!(fs::metadata(&page).unwrap().permissions().mode() & 0o077, 0);
        assert!(fs::read_to_string(&page).unwrap().contains(&viewer.address("login/")));
        viewer.process.stop().ok();
        assert!(!fs::exists(page).unwrap());
    }
}

#[test]
fn over_ssh_it_prints_how_to_forward_the_port() {
    let home = Home::new();
    let process = Process::spawn(home.command(&["view", "--port", "0"]).env("SSH_CONNECTION", "a 1 b 22"));
    process.wait_for_log("ssh -N -L ");
    let port = process.stdout().split([':', '/']).nth(4).unwrap().to_owned();
    process.wait_for_log(&format!("-L {port}:127.0.0.1:{port} "));
}

#[test]
fn a_taken_port_and_a_wrong_id_are_errors() {
    let home = shop();
    let viewer = Viewer::start(&home, &[]);
    assert!(home.run(&["view", "--no-open", "--port", &viewer.port()]).fails(1).contains("choose another with --port"));
    assert!(home.run(&["view", "--no-open", "--port", "0", "nothing"]).fails(1).contains("nothing"));
}
