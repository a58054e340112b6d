//! Decides who may read. Other users and other web sites can reach a loopback port, so every route needs a secret.
//!
//! A link that works once is swapped for a cookie. Cookies ignore ports, so it is scoped to a random path.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use base64::Engine;
use constant_time_eq::constant_time_eq;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::sys::sidecar;

const COOKIE: &str = "wakelog";
const KEY_SUFFIX: &str = ".key.json";
const LOCAL_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// A server that starts within this time takes over the last one's key, so that open pages carry on.
const KEY_LIFE: SignedDuration = SignedDuration::from_hours(24);
const TICKET_LIFE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Key {
    /// The first segment of every path.
    pub folder: String,
    secret: String,
    made_at: Timestamp,
}

/// The secret in a link that logs in.
struct Ticket {
    secret: String,
    made_at: Timestamp,
    is_printed: bool,
}

pub(super) struct Access {
    pub key: Key,
    other_hosts: Vec<String>,
    tickets: Mutex<Vec<Ticket>>,
}

impl Key {
    /// `file` is the start of the name of the file that keeps it.
    pub fn saved(file: &Path) -> Option<Self> {
        sidecar::read(file, KEY_SUFFIX).filter(|key: &Self| is_younger(key.made_at, KEY_LIFE))
    }

    pub fn create(file: &Path) -> Result<Self> {
        let key = Self { folder: random::<9>()?, secret: random::<32>()?, made_at: Timestamp::now() };
        sidecar::write(file, KEY_SUFFIX, &key);
        Ok(key)
    }
}

impl Access {
    pub fn new(key: Key, other_hosts: Vec<String>) -> Self {
        Self { key, other_hosts, tickets: Mutex::default() }
    }

    /// Any port is allowed, because `ssh -L` may change it. Another name would allow DNS rebinding.
    pub fn allows_host(&self, host: &str) -> bool {
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        LOCAL_HOSTS
            .into_iter()
            .chain(self.other_hosts.iter().map(String::as_str))
            .any(|it| it.eq_ignore_ascii_case(name))
    }

    /// The part of a path below the key's folder.
    pub fn route<'a>(&self, path: &'a str) -> Option<&'a str> {
        let path = path.strip_prefix('/')?;
        let (folder, route) = path.split_once('/').unwrap_or((path, ""));
        is_equal(folder, &self.key.folder).then_some(route)
    }

    pub fn has_cookie(&self, header: &str) -> bool {
        let mut cookies = header.split(';').filter_map(|cookie| cookie.trim().split_once('='));
        cookies.any(|(name, value)| name == COOKIE && is_equal(value, &self.key.secret))
    }

    pub fn cookie(&self) -> String {
        format!("{COOKIE}={}; Path=/{}; HttpOnly; SameSite=Strict", self.key.secret, self.key.folder)
    }

    pub fn new_ticket(&self, is_printed: bool) -> Result<String> {
        let secret = random::<18>()?;
        self.tickets().push(Ticket { secret: secret.clone(), made_at: Timestamp::now(), is_printed });
        Ok(secret)
    }

    pub fn has_printed_ticket(&self) -> bool {
        self.tickets().iter().any(|ticket| ticket.is_printed)
    }

    /// Whether the ticket was good. It is not good again.
    pub fn redeem(&self, secret: &str) -> bool {
        self.tickets().extract_if(.., |ticket| is_equal(secret, &ticket.secret)).count() > 0
    }

    fn tickets(&self) -> MutexGuard<'_, Vec<Ticket>> {
        let mut tickets = self.tickets.lock().unwrap_or_else(PoisonError::into_inner);
        tickets.retain(|ticket| is_younger(ticket.made_at, TICKET_LIFE));
        tickets
    }
}

fn is_equal(given: &str, secret: &str) -> bool {
    constant_time_eq(given.as_bytes(), secret.as_bytes())
}

fn is_younger(made_at: Timestamp, life: SignedDuration) -> bool {
    Timestamp::now().duration_since(made_at).abs() < life
}

fn random<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|cause| anyhow::anyhow!("cannot make a secret: {cause}"))?;
    Ok(base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
