//! Where the server is: a URL, or `key=value` pairs, as `psql` takes them.
//!
//! Any part of a mistyped address may be a piece of its password, so no message here quotes one.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::Host;

use super::tls::{Mode, Tls};
use crate::agents::Environment;

const DEFAULT_PORT: u16 = 5432;

/// The options that the client library lacks, and the variables that stand in for them.
const TLS_OPTIONS: [(&str, &str); 4] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// It is shown without its password.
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

/// The text for the client library, and the TLS options that were taken out of it.
type Parts = (String, Vec<(String, String)>);

impl Address {
    pub fn parse(text: &str, environment: &Environment) -> Result<Self, InvalidAddress> {
        let text = text.trim();
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let (rest, options) = if is_url { split_url(text) } else { split_pairs(text)? };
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
            && let Some(password) = environment.text("PGPASSWORD")
        {
            config.password(password);
        }

        let [mode, roots, certificate, key] = TLS_OPTIONS.map(|(option, variable)| {
            let given = options.iter().rfind(|(name, _)| name == option);
            given.map(|(_, value)| value.as_str()).or_else(|| environment.text(variable))
        });
        let mode = mode.map(str::parse).transpose().map_err(|_| InvalidAddress::SslMode)?;
        let is_local = config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_)));
        let mode = if is_local { Some(Mode::Disable) } else { mode };
        Ok(Self {
            config,
            tls: Tls::new(mode, roots, certificate, key, environment),
            password_file: environment.path_or("PGPASSFILE", ".pgpass"),
        })
    }

    /// The first one, if there are several.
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
        write!(
            f,
            "{}:{}/{}",
            self.host(),
            self.port(),
            self.config.get_dbname().unwrap_or_default()
        )
    }
}

fn is_tls_option(name: &str) -> bool {
    TLS_OPTIONS.iter().any(|(option, _)| *option == name)
}

fn split_url(url: &str) -> Parts {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    // The library ends the password at the first `@`, and would take the rest of it for the host.
    let base = match base.rsplit_once('@') {
        Some((credentials, place)) => format!("{}@{place}", credentials.replace('@', "%40")),
        None => base.to_owned(),
    };
    let (mut kept, mut options) = (Vec::new(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=').filter(|(name, _)| is_tls_option(name)) {
            Some((name, value)) => options
                .push((name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into())),
            None => kept.push(pair.replace('@', "%40")),
        }
    }
    (format!("{base}?{}", kept.join("&")), options)
}

fn split_pairs(mut text: &str) -> Result<Parts, InvalidAddress> {
    let (mut kept, mut options) = (String::new(), Vec::new());
    while !text.is_empty() {
        let (name, rest) = text.split_once('=').ok_or(InvalidAddress::Malformed)?;
        let name = name.trim_end();
        if !name.chars().all(|character| character.is_ascii_lowercase() || character == '_') {
            return Err(InvalidAddress::Malformed);
        }
        let (value, rest) = take_value(rest.trim_start());
        if is_tls_option(name) {
            options.push((name.to_owned(), value));
        } else {
            kept.extend([&text[..text.len() - rest.len()], " "]);
        }
        text = rest.trim_start();
    }
    Ok((kept, options))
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

/// Of the library's messages, only that of an invalid value holds nothing that was typed.
fn describe(error: &tokio_postgres::Error) -> InvalidAddress {
    match std::error::Error::source(error).map(ToString::to_string) {
        Some(cause) if cause.starts_with("unknown option") => InvalidAddress::UnknownOption,
        Some(cause) if cause.starts_with("invalid value") && !cause.contains("`port`") => {
            InvalidAddress::Value(cause)
        }
        _ => InvalidAddress::Malformed,
    }
}

#[cfg(test)]
mod tests {
    use super::{Address, Environment, InvalidAddress};

    fn parse(text: &str) -> Result<Address, InvalidAddress> {
        Address::parse(text, &Environment::new("/home/ann".into(), []))
    }

    #[test]
    fn every_spelling_gives_the_password_and_shows_none() {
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
    fn a_mistake_is_refused_without_being_quoted() {
        for text in [
            "",
            "mysql://ann:hunter2@db/logs?x=1",
            "postgres://ann:hunter2/logs",
            "postgres://ann:12?hunter2=x@db/logs",
            "postgres://ann:hunter2@db/logs?sslmode=hunter2",
            "host=db password=my hunter2",
            "host=db password=my hunter=2",
        ] {
            let message = parse(text).err().unwrap().to_string();
            assert!(!message.contains("hunter"), "{text}: {message}");
        }
    }
}
