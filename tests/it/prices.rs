//! Updates of the price table, service tiers, and the costs that agents record.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::fixtures;
use crate::support::{Claude, Codex, Home, Run, Views, append, write};
use crate::usage::{NOON, column, home_with, response};

const DOWNLOAD: &str = ".local/share/wakelog/prices.json";
const UPDATE: [&str; 2] = ["usage", "--update-prices"];

/// A table whose only model is `acme-1`, at this price for a million tokens of input.
fn table(price: f64) -> String {
    let model = json!({"id": "acme-1", "match": {"equals": "acme-1"}, "prices": {"input_mtok": price}});
    json!([{"id": "acme", "name": "Acme", "api_pattern": "acme", "model_match": {"contains": "acme"}, "models": [model]}]).to_string()
}

fn ok(body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
}

fn redirect(to: &str) -> String {
    format!("HTTP/1.1 302 Found\r\nLocation: {to}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}

/// A web server on a free local port.
struct Server {
    url: String,
    requests: Arc<AtomicUsize>,
}

impl Server {
    fn answering(answer: String) -> Self {
        Self::start(None, move |client| client.write_all(answer.as_bytes()))
    }

    fn start(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(&mut dyn Write) -> std::io::Result<()> + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url =
            format!("http{}://{}/data.json", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                counter.fetch_add(1, Ordering::SeqCst);
                // A client that gives up makes the answer fail, as several tests intend.
                let _ = match &tls {
                    Some(tls) => answer(&mut after_request(StreamOwned::new(
                        ServerConnection::new(tls.clone()).unwrap(),
                        client,
                    ))),
                    None => answer(&mut after_request(client)),
                };
            }
        });
        Self { url, requests }
    }

    fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

fn after_request<S: Read>(mut client: S) -> S {
    BufReader::new(&mut client).lines().map_while(Result::ok).find(String::is_empty);
    client
}

fn update_from(home: &Home, url: &str) -> Run {
    home.settings(&format!("[usage]\nprice_url = '{url}'"));
    Run::of(home.command(&UPDATE).env("SSL_CERT_FILE", home.join("trusted.crt")), "")
}

fn total(home: &Home) -> Value {
    home.json(&["usage"])["total"].take()
}

#[test]
fn prices_are_downloaded_only_when_asked_and_used_from_then_on() {
    let home = home_with(&[(NOON, "acme-1", 1_000_000), (NOON, "claude-opus-4-5", 100_000)]);
    let server = Server::answering(ok(&table(9.0)));
    home.settings(&format!("[usage]\nprice_url = '{}'", server.url));
    assert_eq!(total(&home)["unpriced_tokens"], 1_000_000);
    assert_eq!(server.requests(), 0);

    let printed = home.output(&UPDATE);
    assert!(printed.contains("$9.50") && printed.contains("Prices were downloaded on 20"), "{printed}");
    assert_eq!(column(&home, &["--by", "model"], "cost_usd"), ["acme-1 9.0", "claude-opus-4-5 0.5"]);
    assert_eq!(server.requests(), 1);
    assert_eq!(home.join(DOWNLOAD).metadata().unwrap().mode() & 0o777, 0o600);

    let moved = Server::answering(ok(&table(7.0)));
    update_from(&home, &Server::answering(redirect(&moved.url)).url).ok();
    assert_eq!(total(&home)["cost_usd"], 7.5, "the cached rates are those of the earlier table");
}

#[test]
fn a_bad_download_leaves_the_prices_as_they_were() {
    let (home, good) = (home_with(&[(NOON, "acme-1", 1_000_000)]), table(9.0));
    update_from(&home, &Server::answering(ok(&good)).url).ok();

    let (whole, unsized_head) = (ok(&table(1.0)), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
    let endless = Server::start(None, move |client| {
        client.write_all(unsized_head.as_bytes())?;
        loop {
            client.write_all(&[b' '; 1 << 16])?;
        }
    });
    let answering = |answer: &str| Server::answering(answer.to_owned()).url;
    // A port that is only connected from has no listener, and no other test can take it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    for (url, cause) in [
        (answering(&whole[..whole.len() - 20]), "cut short"),
        (answering(&format!("{unsized_head}{}", &good[..60])), "not a genai-prices table"),
        (answering(&ok("<html>Sign in to the hotel's Wi-Fi</html>")), "not a genai-prices table"),
        (answering(&ok(r#"{"message": "moved"}"#)), "not a genai-prices table"),
        (answering(&ok(&table(-1.0))), "not a genai-prices table"),
        (answering(&ok("[]")), "no prices"),
        (answering(&ok(&table(0.0))), "no prices"),
        (answering(&whole.replace("200 OK", "403 Forbidden")), "status 403"),
        (answering(&redirect("/again")), "too many redirects"),
        (endless.url, "larger than 64 MiB"),
        (format!("http://me:opensesame@{}/data.json?key=opensesame", closed.local_addr().unwrap()), "refused"),
    ] {
        let error = update_from(&home, &url).fails(1);
        assert!(error.contains(cause) && error.contains("/data.json: ") && error.contains("unchanged"), "{error}");
        assert!(!error.contains("opensesame"), "{error}");
        assert_eq!(fs::read_to_string(home.join(DOWNLOAD)).unwrap(), good);
    }
    assert_eq!(total(&home)["cost_usd"], 9.0);
}

#[test]
fn a_silent_or_slow_server_is_given_up_on() {
    let (_keep_waiting, never) = mpsc::channel::<()>();
    let silent = Server::start(None, move |_| never.recv().map_err(std::io::Error::other));
    let slow = Server::start(None, |client| {
        client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")?;
        loop {
            client.write_all(b" ")?;
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    for server in [silent, slow] {
        let home = Home::new();
        home.settings(&format!("[usage]\nprice_url = '{}'\nprice_timeout = 1", server.url));
        assert!(home.run(&UPDATE).fails(1).contains("took over 1 s"));
        assert!(!home.join(DOWNLOAD).exists());
    }
}

/// Makes `NAME.crt`, which signs itself, and the settings of a server that presents it.
fn certified(home: &Home, name: &str) -> Option<Arc<ServerConfig>> {
    let words = format!(
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.crt \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    Run::of(Command::new("openssl").args(words.split(' ')).current_dir(home.path()), "").ok();
    let certificate = CertificateDer::from_pem_file(home.join(format!("{name}.crt"))).unwrap();
    let key = PrivateKeyDer::from_pem_file(home.join(format!("{name}.key"))).unwrap();
    #[expect(deprecated, reason = "ring is the only provider that is built")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Some(builder.with_single_cert(vec![certificate], key).unwrap().into())
}

#[test]
fn https_needs_a_trusted_certificate_and_never_falls_back_to_http() {
    let home = home_with(&[(NOON, "acme-1", 1_000_000)]);
    let (trusted, plain) = (certified(&home, "trusted"), Server::answering(ok(&table(1.0))));
    let serve = |tls, answer: String| Server::start(tls, move |client| client.write_all(answer.as_bytes())).url;

    let stranger = serve(certified(&home, "stranger"), ok(&table(1.0)));
    assert!(update_from(&home, &stranger).fails(1).contains("certificate"));
    assert!(update_from(&home, &serve(trusted.clone(), redirect(&plain.url))).fails(1).contains("without HTTPS"));
    assert_eq!(plain.requests(), 0);

    update_from(&home, &serve(trusted, ok(&table(9.0)))).ok();
    assert_eq!(total(&home)["cost_usd"], 9.0);
}

#[test]
fn a_damaged_download_or_a_setting_in_the_way_is_named() {
    let (home, server) = (home_with(&[(NOON, "acme-1", 1_000_000)]), Server::answering(ok(&table(9.0))));
    write(&home.join(DOWNLOAD), "[{");
    for _ in 0..2 {
        let error = home.run(&["usage"]).fails(2);
        assert!(error.contains(DOWNLOAD) && error.contains("--update-prices"), "{error}");
    }
    assert!(update_from(&home, "/srv/data.json").fails(2).contains("line 2"));
    home.settings(&format!("[usage]\nprice_url = '{}'\nprice_table = 'mine.json'", server.url));
    assert!(home.run(&UPDATE).fails(2).contains("price_table"));
    assert_eq!(server.requests(), 0);
    assert!(update_from(&home, &server.url).ok().contains("$9.00"));
}

#[test]
fn fast_mode_has_its_own_price_or_makes_the_cost_a_lower_bound() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    for model in ["claude-opus-4-6", "claude-opus-4-8[1m]", "claude-sonnet-4-5", "acme-1"] {
        for speed in ["standard", "fast"] {
            let usage = json!({"input_tokens": 100_000, "output_tokens": 0, "speed": speed});
            append(&claude.path(&home), response(&mut claude, NOON, model, usage));
        }
    }
    let own_price = "[usage]\nprices.acme-1 = { input = 1, output = 1 }";
    home.settings(own_price);
    let by_model = |field| column(&home, &["--by", "model"], field);
    assert_eq!(
        by_model("cost_usd"),
        ["claude-opus-4-6 3.5", "claude-opus-4-8[1m] 1.5", "claude-sonnet-4-5 0.6", "acme-1 0.2"]
    );
    assert_eq!(by_model("underpriced_responses")[1..], ["claude-opus-4-8[1m] 0", "claude-sonnet-4-5 1", "acme-1 1"]);
    let printed = home.output(&["usage"]);
    assert!(printed.contains("≥$5.80") && printed.contains("unknown: acme-1, claude-sonnet-4-5."), "{printed}");

    home.settings(&format!(
        "{own_price}\ntiers.acme-1.fast = 3\ntiers.claude-sonnet-4-5.fast = 2\ntiers.claude-opus-4-6.fast = 4"
    ));
    assert_eq!(
        by_model("cost_usd"),
        ["claude-opus-4-6 2.5", "claude-opus-4-8[1m] 1.5", "claude-sonnet-4-5 0.9", "acme-1 0.4"]
    );
    assert_eq!(total(&home)["underpriced_responses"], 0);
}

#[test]
fn codex_is_priced_at_the_tier_that_its_thread_has_at_the_time() {
    // The table's priority rates begin between these dates.
    for start in ["2026-06-01T12:00:00Z", "2026-11-01T12:00:00Z"] {
        let (home, mut codex) = (Home::new(), Codex::new(1));
        codex.now = start.parse().unwrap();
        write(&codex.path(&home), codex.header().replace("gpt-5", "gpt-5.5"));
        let (standard, mut expected) = (0.0002, 0.0);
        for (tier, multiple) in
            [(json!("priority"), 2.5), (json!("default"), 1.0), (json!("flex"), 0.5), (Value::Null, 1.0)]
        {
            let settings = json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}});
            append(&codex.path(&home), codex.line("event_msg", settings));
            home.sync();
            append(&codex.path(&home), codex.turn("go"));
            expected += standard * multiple;
            let total = total(&home);
            assert!((total["cost_usd"].as_f64().unwrap() - expected).abs() < 1e-9, "{start} {tier}: {total}");
            assert_eq!(total["underpriced_responses"], 0);
        }
    }
}

/// An agent's fixtures, with a cost put before each field that holds token counts.
fn home_with_costs(agent: &str, dollars: &str) -> Home {
    let (home, cost) = (Home::new(), format!("\"cost\":{dollars},"));
    let fields = match agent {
        "pi" => vec![("\"input\"", format!("\"cost\":{{\"total\":{dollars}}},"))],
        "opencode" => vec![("\"tokens\"", cost)],
        _ => vec![("\\\"tokensIn\\\"", cost.replace('"', "\\\"")), ("\"inputTokens\"", cost)],
    };
    for mut file in fixtures::files(agent) {
        for (field, cost) in &fields {
            file.text = file.text.replace(field, &format!("{cost}{field}"));
        }
        file.install(&home);
    }
    write(&home.join(".config/wakelog/mine.json"), table(1.0));
    home.settings("[usage]\nprice_table = 'mine.json'");
    home
}

#[test]
fn a_model_without_a_price_counts_at_the_cost_that_its_agent_recorded() {
    for agent in ["opencode", "pi", "cline", "roo"] {
        let total = total(&home_with_costs(agent, "0.25"));
        let expected = json!(total["responses"].as_f64().unwrap() / 4.0);
        assert_eq!([&total["cost_usd"], &total["recorded_cost_usd"]], [&expected; 2], "{agent}: {total}");
    }
    for unusable in ["0", "-1", "1e300", "null"] {
        assert_eq!(total(&home_with_costs("pi", unusable))["cost_usd"], Value::Null);
    }

    let home = home_with_costs("pi", "0.25");
    let report = home.json(&["usage"]);
    let dollars = report["total"]["cost_usd"].as_f64().unwrap();
    assert!(home.output(&["usage"]).contains(&format!("includes ${dollars:.2} that the agents recorded")));
    assert!(home.output(&["usage", "--by", "agent", "--csv"]).ends_with(&format!(",{dollars:.6},0,0,0.000000\n")));

    let model = report["recorded_cost_models"][0]["model"].as_str().unwrap();
    home.settings(&format!("[usage]\nprice_table = 'mine.json'\naliases.'{model}' = 'acme-1'"));
    assert!(total(&home)["recorded_cost_usd"].as_f64() < Some(dollars), "a list price comes first");
}

#[test]
fn stored_responses_gain_their_cost_without_a_source_file_or_an_event() {
    let home = home_with_costs("pi", "0.25");
    let (before, events) = (total(&home), home.journal_length());
    home.tamper("UPDATE responses SET cost_usd = NULL; UPDATE originals SET parser = 1, newest_parser = 1");
    fs::remove_dir_all(home.join(".pi")).unwrap();
    assert_eq!(total(&home), before);
    assert_eq!(home.value(&format!("SELECT count(*) FROM responses WHERE event > {events}")), "0");
}
