//! Parses a server address in the forms that `psql` takes: a URL, or `key=value` pairs.
//!
//! Error messages never quote the input, since any part of a mistyped address may belong to its password.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tokio_postgres::config::Host;

use super::tls::{Mode, SYSTEM_ROOTS, Tls};
use crate::sys::Environment;

const DEFAULT_PORT: u16 = 5432;

/// The options that name a file, each with its environment variable.
const FILES: [(&str, &str); 4] =
    [("sslrootcert", "PGSSLROOTCERT"), ("sslcert", "PGSSLCERT"), ("sslkey", "PGSSLKEY"), ("passfile", "PGPASSFILE")];
const MODE_VARIABLE: &str = "PGSSLMODE";

/// A server address. `Display` omits the password.
#[derive(Clone)]
pub(crate) struct Address {
    pub(super) config: tokio_postgres::Config,
    pub(super) tls: Tls,
    pub(super) password_file: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidAddress {
    #[error(
        "expected a URL such as postgres://user@host/database, with characters such as ? and % in a password percent-encoded"
    )]
    Malformed,
    #[error("it has an option that wakelog does not know; remove that, or check its spelling")]
    UnknownOption,
    #[error("it has an {0}")]
    Value(String),
    #[error("it names no host; for a Unix socket, add ?host=/run/postgresql")]
    NoHost,
    #[error("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")]
    SslMode,
}

/// A map, so that a later option replaces an earlier one. The client library would add a second host instead.
type Options = BTreeMap<String, String>;

impl Address {
    pub const PASSWORD_VARIABLE: &str = "PGPASSWORD";

    /// Relative paths in `text` are resolved against `folder`.
    pub fn parse(text: &str, folder: &Path, environment: &Environment) -> Result<Self, InvalidAddress> {
        let text = text.trim();
        let url = text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://"));
        let mut options = url.map_or_else(|| split_pairs(text), split_url)?;
        let is_name = |name: &String| name.chars().all(|it| it.is_ascii_lowercase() || it == '_');
        // The database, user and host are displayed, and a mistyped address may leave a password in them.
        let mut displayed = ["dbname", "user", "host"].into_iter().filter_map(|name| options.get(name));
        let hides_a_password = displayed.any(|value| value.contains("://") || value.contains("password="));
        if !options.keys().all(is_name) || hides_a_password {
            return Err(InvalidAddress::Malformed);
        }
        options.retain(|_, value| !value.is_empty());

        let [roots, certificate, key, password_file] = FILES.map(|(option, variable)| {
            let given = options.remove(option).map(|path| environment.expand(Path::new(&path)));
            given.map(|path| resolve_path(folder, path)).or_else(|| environment.path(variable))
        });
        let mode = options.remove("sslmode");
        let mode = mode.as_deref().or_else(|| environment.text(MODE_VARIABLE));
        let mode = mode.map(str::parse).transpose().map_err(|_| InvalidAddress::SslMode)?;

        if let Some(count) = options.remove("keepalives_count") {
            options.insert("keepalives_retries".to_owned(), count);
        }
        if let Some(wanted) = options.get_mut("target_session_attrs") {
            // The client library knows only whether a server takes writes.
            let known = [("primary", "read-write"), ("standby", "read-only"), ("prefer-standby", "any")];
            if let Some((_, nearest)) = known.into_iter().find(|(name, _)| name == wanted) {
                *wanted = nearest.to_owned();
            }
        }
        let rest: String = options.iter().map(|(name, value)| pair(name, value)).collect();
        let mut config: tokio_postgres::Config = rest.parse().map_err(|error| describe(&error))?;
        if config.get_hosts().is_empty() {
            // TLS needs a name to check.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        if config.get_hosts().is_empty() {
            return Err(InvalidAddress::NoHost);
        }
        if config.get_password().is_none()
            && let Some(password) = environment.text(Self::PASSWORD_VARIABLE)
        {
            config.password(password);
        }

        let is_local = config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_)));
        let mode = if is_local { Some(Mode::Disable) } else { mode };
        Ok(Self {
            config,
            tls: Tls::new(mode, roots, certificate, key, environment),
            password_file: password_file.unwrap_or_else(|| environment.home().join(".pgpass")),
        })
    }

    /// The environment variables that affect an address, except the password. Paths are resolved against
    /// `folder`.
    pub fn variables(folder: &Path, environment: &Environment) -> Vec<(&'static str, PathBuf)> {
        let files = FILES
            .iter()
            .filter_map(|&(_, variable)| Some((variable, resolve_path(folder, environment.path(variable)?))));
        files.chain(environment.path(MODE_VARIABLE).map(|mode| (MODE_VARIABLE, mode))).collect()
    }

    /// The first host.
    pub(super) fn host(&self) -> String {
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        }
    }

    pub(super) fn port(&self) -> u16 {
        self.config.get_ports().first().copied().unwrap_or(DEFAULT_PORT)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(user) = self.config.get_user() {
            write!(f, "{user}@")?;
        }
        write!(f, "{}:{}/{}", self.host(), self.port(), self.config.get_dbname().unwrap_or_default())
    }
}

fn resolve_path(folder: &Path, path: PathBuf) -> PathBuf {
    if path == Path::new(SYSTEM_ROOTS) { path } else { folder.join(path) }
}

fn pair(name: &str, value: &str) -> String {
    format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"))
}

/// Parses the part after the scheme: `user:password@host:port,host:port/dbname?name=value&name=value`.
fn split_url(url: &str) -> Result<Options, InvalidAddress> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (credentials, place) = base.rsplit_once('@').unwrap_or(("", base));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (servers, dbname) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = (servers.split(','))
        .map(|server| server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, "")))
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    let (host, port) = (hosts.join(","), ports.join(","));

    let mut options = vec![
        ("user", user),
        ("password", password),
        ("host", host.as_str()),
        ("port", port.as_str()),
        ("dbname", dbname),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        options.push(pair.split_once('=').ok_or(InvalidAddress::Malformed)?);
    }
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(options.into_iter().map(|(name, value)| (decoded(name), decoded(value))).collect())
}

fn split_pairs(mut text: &str) -> Result<Options, InvalidAddress> {
    let mut options = Options::new();
    while !text.is_empty() {
        let (name, rest) = text.split_once('=').ok_or(InvalidAddress::Malformed)?;
        let (value, rest) = take_value(rest.trim_start());
        options.insert(name.trim_end().to_owned(), value);
        text = rest.trim_start();
    }
    Ok(options)
}

/// A value ends at a space, or at its closing quote. A backslash escapes the next character.
fn take_value(text: &str) -> (String, &str) {
    let quoted = text.strip_prefix('\'');
    let (mut characters, mut value) = (quoted.unwrap_or(text).chars(), String::new());
    while let Some(character) = characters.next() {
        match character {
            '\\' => value.extend(characters.next()),
            '\'' if quoted.is_some() => break,
            _ if quoted.is_none() && character.is_whitespace() => break,
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}

/// Only the library's "invalid value" message is passed on, since the others may quote the input.
fn describe(error: &tokio_postgres::Error) -> InvalidAddress {
    match std::error::Error::source(error).map(ToString::to_string) {
        Some(cause) if cause.starts_with("unknown option") => InvalidAddress::UnknownOption,
        Some(cause) if cause.starts_with("invalid value") && !cause.contains("`port`") => InvalidAddress::Value(cause),
        _ => InvalidAddress::Malformed,
    }
}

#[cfg(test)]
mod tests {
    use super::{Address, Environment, InvalidAddress};

    fn parse(text: &str) -> Result<Address, InvalidAddress> {
        Address::parse(text, "".as_ref(), &Environment::new("/home/ann".into(), []))
    }

    #[test]
    fn every_address_form_yields_the_password_and_never_displays_it() {
        for text in [
            "postgres://ann:hun%40ter2@db/logs",
            " postgresql://ann:hun@ter2@db:5432/logs?sslmode=verify-full&\n",
            "postgres://db/logs?user=ann&sslrootcert=%2Fca.pem&password=hun@ter2",
            r"host=db sslrootcert = '/my ca\'s.pem' user=ann password='hun@ter2' dbname=logs",
        ] {
            let address = parse(text).unwrap();
            assert_eq!(address.to_string(), "ann@db:5432/logs", "{text}");
            assert_eq!(address.config.get_password(), Some(&b"hun@ter2"[..]), "{text}");
        }
    }

    #[test]
    fn a_later_host_or_port_replaces_an_earlier_one() {
        for (text, place) in [
            ("postgres://db/logs?port=6000", "db:6000/logs"),
            ("postgres://localhost:1/logs?host=/run/pg&port=2", "/run/pg:2/logs"),
            ("postgres://:6000/logs?host=%2Frun%2Fpg", "/run/pg:6000/logs"),
            ("postgres://[::1]/logs", "::1:5432/logs"),
            ("postgres://[::1]:6000/logs", "::1:6000/logs"),
            ("host=old port=1 dbname=logs host=db port=2", "db:2/logs"),
        ] {
            let address = parse(text).unwrap();
            assert_eq!(address.to_string(), place, "{text}");
            assert_eq!(address.config.get_hosts().len(), 1, "{text}");
        }
        let several = parse(r"postgres://ann:it's\%20@one,two:6000/logs").unwrap().config;
        assert_eq!((several.get_hosts().len(), several.get_ports()), (2, &[5432, 6000][..]));
        assert_eq!(several.get_password(), Some(&br"it's\ "[..]));
    }

    #[test]
    fn an_invalid_address_is_rejected_without_being_quoted() {
        for text in [
            "",
            "mysql://ann:hunter2@db/logs?x=1",
            "postgres://ann:hunter2/logs",
            "postgres://ann:12?hunter2=x@db/logs",
            "postgres://ann:hunter2@db/logs?sslmode=hunter2",
            "host=db password=my hunter2",
            "host=db dbname=postgres://ann:hunter2@db/logs",
            "host=db password=my hunter=2",
        ] {
            let message = parse(text).err().unwrap().to_string();
            assert!(!message.contains("hunter"), "{text}: {message}");
        }
    }
}
