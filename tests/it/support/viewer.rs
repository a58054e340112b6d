//! A running `wakelog view`, and requests to it.

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::{Browser, Home, Process, has_prerequisite};

pub struct Viewer {
    pub process: Process,
    /// The link that logs in once.
    pub url: String,
    pub base: String,
    pub cookie: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Viewer {
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        let port = if flags.contains(&"--port") { &[][..] } else { &["--port", "0"] };
        let process = home.spawn(&[&["view", "--json", "--no-open"], port, flags].concat());
        process.wait_for_stdout("\n");
        let listening: Value = serde_json::from_str(&process.stdout()).unwrap();
        let [url, base] = ["url", "base"].map(|name| listening[name].as_str().unwrap().to_owned());
        Self { process, url, base, cookie: String::new() }
    }

    /// Syncs first, so that every page is complete.
    pub fn logged_in(home: &Home) -> Self {
        home.sync();
        Self::start(home, &[]).log_in()
    }

    pub fn log_in(mut self) -> Self {
        let cookie = &self.request("GET", &self.url, &[]).headers["set-cookie"];
        self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().to_owned();
        self
    }

    /// A browser that is logged in and at the first page. Without Chromium a test is skipped, except in CI.
    pub fn browser(&self) -> Option<Browser> {
        let browser = Browser::start();
        has_prerequisite("Chromium and chromedriver", browser.is_some());
        browser.inspect(|browser| {
            browser.go(&self.url);
            browser.wait_for("$('header.top') && document.readyState == 'complete'");
        })
    }

    pub fn address(&self, route: &str) -> String {
        format!("{}{route}", self.base)
    }

    pub fn port(&self) -> String {
        self.base.parse::<ureq::http::Uri>().unwrap().port_u16().unwrap().to_string()
    }

    pub fn get(&self, route: &str) -> Response {
        self.request("GET", &self.address(route), &[("cookie", &self.cookie)])
    }

    /// The HTML of a page that must be there.
    #[track_caller]
    pub fn page(&self, route: &str) -> String {
        let response = self.get(route);
        assert_eq!(response.status, 200, "{route}: {}", response.body);
        response.body
    }

    pub fn request(&self, method: &str, address: &str, headers: &[(&str, &str)]) -> Response {
        let agent = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build().new_agent();
        let request = Request::builder().method(method).uri(address);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (parts, mut body) = agent.run(request.body("").unwrap()).unwrap().into_parts();
        let body = String::from_utf8_lossy(&body.read_to_vec().unwrap()).into_owned();
        Response { status: parts.status.as_u16(), headers: parts.headers, body }
    }
}
