//! Drives a headless Chromium through `chromedriver`. The benchmarks use it too.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_secs(90);

/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

const FLAGS: [&str; 8] = [
    "--headless=new",
    // Chromium refuses to run as root with its sandbox.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

pub struct Browser {
    pub driver: Child,
    session: String,
    agent: ureq::Agent,
    _home: TempDir,
}

impl Browser {
    /// `None` if `chromedriver` is not installed.
    pub fn start() -> Option<Self> {
        let (mut command, home) = (Command::new("chromedriver"), tempfile::tempdir().unwrap());
        command.arg("--port=0").env_clear().env("HOME", home.path()).env("PATH", std::env::var_os("PATH")?);
        let mut driver = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        let agent = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build().new_agent();
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session"), agent, _home: home };
        // With a dialog left open, the next command fails.
        let wanted = json!({"goog:chromeOptions": {"args": FLAGS}, "unhandledPromptBehavior": "ignore"});
        let started = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        Some(browser)
    }

    fn try_post(&self, command: &str, body: &Value) -> Result<Value, Value> {
        let mut response = self.agent.post(format!("{}{command}", self.session)).send(body.to_string()).unwrap();
        let value = serde_json::from_reader::<_, Value>(response.body_mut().as_reader()).unwrap()["value"].take();
        if response.status().is_success() { Ok(value) } else { Err(value) }
    }

    #[track_caller]
    pub fn post(&self, command: &str, body: Value) -> Value {
        match self.try_post(command, &body) {
            Ok(value) => value,
            Err(error) => panic!("{command} failed: {}", error["message"]),
        }
    }

    #[track_caller]
    pub fn go(&self, address: &str) {
        self.post("/url", json!({"url": address}));
    }

    /// Opens a tab in front of the others, and returns its handle.
    pub fn new_tab(&self) -> Value {
        let handle = self.post("/window/new", json!({"type": "tab"}))["handle"].take();
        self.post("/window", json!({"handle": handle}));
        handle
    }

    /// The value of a JavaScript expression, in which `$` is `document.querySelector`.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", script(expression))
    }

    #[track_caller]
    pub fn wait_for(&self, condition: &str) {
        let (began, script) = (Instant::now(), script(&format!("!!({condition})")));
        loop {
            let answer = self.try_post("/execute/sync", &script);
            assert!(!answer.as_ref().is_err_and(|it| it["error"] == "unexpected alert open"), "a dialog opened");
            if answer == Ok(Value::Bool(true)) {
                return;
            }
            let page = || self.eval("location.href + '\\n' + document.body.innerText");
            assert!(began.elapsed() < TIMEOUT, "gave up waiting for {condition}: {answer:?}\n{}", page());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits until an element that is not folded away has this text.
    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        let has_text = format!("(it) => it.checkVisibility() && it.textContent.includes({})", json!(text));
        self.wait_for(&format!("[...document.querySelectorAll({})].some({has_text})", json!(selector)));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let found = format!("$({})", json!(selector));
        self.wait_for(&found);
        let element = self.eval(&format!("({found}.scrollIntoView({{block: 'center'}}), {found})"));
        self.post(&format!("/element/{}/click", element[ELEMENT].as_str().unwrap()), json!({}));
    }

    #[track_caller]
    pub fn press(&self, keys: &str) {
        let actions = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(actions)}]}));
    }

    /// A command of the Chrome DevTools Protocol.
    #[track_caller]
    pub fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

fn script(expression: &str) -> Value {
    json!({"script": format!("const $ = (it) => document.querySelector(it); return {expression}"), "args": []})
}
