//! The viewer: what its pages cost a real Chromium, and what they cost the server.

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::browser::Browser;
use crate::corpus::{Agent, Session};
use crate::measure::{Figures, median};
use crate::product::{Daemon, Product};

const RUNS: usize = 3;
const APPEND_TIMEOUT: Duration = Duration::from_secs(10);

/// The session that `browser` opens is the one with the most calls.
const LARGEST: &str = "SELECT session_id FROM tool_calls GROUP BY 1 ORDER BY count(*) DESC LIMIT 1";

const HUGE_RECORDS: usize = 200_000;

struct Server {
    process: Daemon,
    site: Site,
}

#[derive(Deserialize)]
struct Site {
    url: String,
    base: String,
}

impl Server {
    fn start(product: &Product) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let mut command = product.command(&[product.view, &["--port", &port]].concat());
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut output = BufReader::new(child.stdout.take().context("no pipe to read from")?);
        let (process, mut line) = (Daemon(child), String::new());
        output.read_line(&mut line)?;
        std::thread::spawn(move || output.lines().count());
        // The peer has no login.
        let base = format!("http://127.0.0.1:{port}/");
        let site = serde_json::from_str(&line).unwrap_or(Site { url: base.clone(), base });
        process.wait_until_idle()?;
        Ok(Self { process, site })
    }
}

pub fn browser(product: &Product) -> Result<Figures> {
    let mut live = Session::new(&product.home, Agent::Claude, u64::MAX, "live");
    live.now = jiff::Timestamp::now();
    live.write(50_000)?;
    product.time(&["sync"])?;
    let largest: String = product.connect()?.query_row(LARGEST, [], |row| row.get(0))?;
    let Server { process, site } = Server::start(product)?;
    let browser = Browser::start().context("install Chromium and chromedriver")?;
    browser.go(&site.url);
    browser.wait_for("document.querySelectorAll('a, button').length > 5");

    let cpu = |address: &str| -> Result<f64> {
        let runs = (0..RUNS).map(|_| {
            browser.go("about:blank");
            browser.devtools("Network.clearBrowserCache", serde_json::json!({}));
            let before = settled_cpu(&browser)?;
            browser.go(address);
            Ok(1000.0 * (settled_cpu(&browser)? - before))
        });
        Ok(median(&mut runs.collect::<Result<Vec<_>>>()?))
    };
    let mut figures = vec![
        ("home page, browser CPU ms", cpu(&site.base)?),
        ("largest session, browser CPU ms", cpu(&format!("{}sessions/{largest}", site.base))?),
    ];

    browser.go(&format!("{}sessions/{}", site.base, live.id));
    let mut delays = Vec::new();
    for run in 0..RUNS {
        settled_cpu(&browser)?;
        // A page that draws only what is in view must be at its end.
        browser.eval("document.querySelectorAll('*').forEach((it) => it.scrollTop = it.scrollHeight)");
        let prompt = format!("live prompt {run}");
        OpenOptions::new()
            .append(true)
            .open(&live.path)?
            .write_all((live.prompt(&prompt) + &live.reply()).as_bytes())?;
        let began = Instant::now();
        while began.elapsed() < APPEND_TIMEOUT {
            if browser.eval(&format!("document.body.textContent.includes('{prompt}')")) == true {
                delays.push(began.elapsed().as_secs_f64() * 1000.0);
                break;
            }
            sleep(Duration::from_millis(10));
        }
    }
    figures.push(("append to screen, median ms", median(&mut delays)));
    figures.push(("append to screen, worst ms", delays.last().copied().unwrap_or(f64::NAN)));
    figures.push(("appends not shown in 10 s", (RUNS - delays.len()) as f64));
    figures.push(("viewer, peak MB", process.peak_mb()?));
    fs::remove_file(&live.path)?;
    Ok(figures)
}

/// The CPU seconds of the browser's processes, once they have been nearly idle for a second, or after twenty.
fn settled_cpu(browser: &Browser) -> Result<f64> {
    let mut last = cpu_below(browser.driver.id());
    for _ in 0..20 {
        sleep(Duration::from_secs(1));
        let before = std::mem::replace(&mut last, cpu_below(browser.driver.id()));
        if last - before <= 0.02 {
            break;
        }
    }
    Ok(last)
}

/// Of a process's descendants, with those that have ended.
fn cpu_below(process: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect::<String>();
    let cpu = |child: u32| {
        let stat = fs::read_to_string(format!("/proc/{child}/stat")).unwrap_or_default();
        let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
        ticks.flat_map(str::parse::<f64>).sum::<f64>() / 100.0 + cpu_below(child)
    };
    children.split_whitespace().flat_map(str::parse).map(cpu).sum()
}

/// The slowest of three answers for each page, the first included, while a daemon runs.
pub fn pages(product: &Product) -> Result<Figures> {
    product.time(&["sync"])?;
    let db = product.connect()?;
    let largest: String = db.query_row(LARGEST, [], |row| row.get(0))?;
    let (daemon, Server { process, site }) = (product.watch()?, Server::start(product)?);
    let agent = ureq::config::Config::builder().proxy(None).build().new_agent();
    let cookie = agent.get(&site.url).call()?.headers()["set-cookie"].to_str()?.to_owned();
    let get = |route: &str| -> Result<(f64, String)> {
        let began = Instant::now();
        let page =
            agent.get(format!("{}{route}", site.base)).header("cookie", &cookie).call()?.body_mut().read_to_string()?;
        Ok((began.elapsed().as_secs_f64() * 1000.0, page))
    };
    let slowest = |route: &str| (0..RUNS).try_fold(0.0, |slowest, _| anyhow::Ok(get(route)?.0.max(slowest)));
    let mut figures = Figures::new();
    for (name, route) in [
        ("home, ms", ""),
        ("sessions by cost, ms", "?sort=cost"),
        ("ranked search, ms", "?q=archive+transaction+lock"),
        ("exact search, ms", "?q=transaction&mode=exact"),
        ("regex with no match, ms", "?q=qq%5Cd%2Bzz&mode=regex"),
        ("largest session, ms", &format!("sessions/{largest}")),
        ("usage of all time, ms", "usage?period=all"),
        ("waste of all time, ms", "waste?period=all"),
        ("files, ms", "files"),
        ("status, ms", "status"),
    ] {
        figures.push((name, slowest(route)?));
    }
    figures.push(("viewer after these, peak MB", process.peak_mb()?));

    let mut huge = Session::new(&product.home, Agent::Claude, u64::MAX - 1, "huge");
    let turns = (0..HUGE_RECORDS / 20).map(|turn| {
        let (prompt, calls) = (huge.prompt(&format!("Request {turn}")), String::from_iter((0..9).map(|_| huge.call())));
        prompt + &calls + &huge.reply()
    });
    let text = String::from_iter(turns);
    huge.save(&text)?;
    daemon.wait_until_idle()?;
    figures.push(("200,000 records, first page, ms", slowest(&format!("sessions/{}", huge.id))?));
    figures.push(("200,000 records, middle page, ms", slowest(&format!("sessions/{}?at=50000", huge.id))?));
    figures.push(("viewer after those, peak MB", process.peak_mb()?));
    figures.push(("largest session's totals, ms", get(&format!("sessions/{largest}?totals=true"))?.0));
    fs::remove_file(&huge.path)?;
    Ok(figures)
}
