//! Errors of the server and their remedies.

use std::io;
use std::path::PathBuf;

use tokio_postgres::error::SqlState;

use crate::store;

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{}{}", explain(.0), remedy(.0))]
    Server(tokio_postgres::Error),
    #[error("the server did not answer within {0} seconds; check that it runs and can be reached")]
    Timeout(u64),
    #[error("the schema has format {found} and this wakelog knows formats up to {known}; upgrade wakelog")]
    Newer { found: i32, known: i32 },
    #[error("the schema is that of an older wakelog; its owner must push once with this one")]
    Older,
    #[error("nothing has been pushed to this schema; `wakelog push` makes it")]
    Empty,
    #[error(
        "this machine's rows belong to another role; push as that one, or have the owner run this in its schema: \
         UPDATE machines SET role = 'YOUR_ROLE' WHERE id = '{0}'"
    )]
    OtherRole(String),
    #[error("{0:#}")]
    Prices(anyhow::Error),
    #[error("the database's encoding is {0}, which cannot hold every transcript; use a UTF8 one")]
    Encoding(String),
    #[error("{}: cannot be used for TLS: {cause}", path.display())]
    TlsFile { path: PathBuf, cause: String },
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("cannot start the client: {0}")]
    Runtime(io::Error),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Server(error)
    }
}

impl Error {
    /// Whether a policy refused the row. A missing privilege has the same code.
    pub(super) fn is_row_security(&self) -> bool {
        matches!(self, Self::Server(error) if error.as_db_error().and_then(|it| it.routine()) == Some("ExecWithCheckOptions"))
    }

    /// The server's message, if it rejected a row because of a bad value, a constraint, a limit or a trigger.
    /// Other errors would affect every row.
    pub(super) fn refusal(&self) -> Option<&str> {
        let Self::Server(error) = self else { return None };
        let db_error = error.as_db_error()?;
        matches!(db_error.code().code().get(..2)?, "22" | "23" | "54" | "P0").then(|| db_error.message())
    }
}

/// Leaves out the server's DETAIL, which quotes whole rows.
fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(db_error), _) => db_error.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn remedy(error: &tokio_postgres::Error) -> &'static str {
    let io = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<io::Error>());
    let is_tls = |io: &io::Error| io.get_ref().is_some_and(|cause| cause.is::<rustls::Error>());
    match error.code() {
        Some(&SqlState::INVALID_PASSWORD) => "; check the user and the password",
        Some(&SqlState::INVALID_CATALOG_NAME) => "; create it, or name another in the URL",
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            "; have the database's owner push once to make or upgrade the schema, and run what `wakelog push --setup` prints"
        }
        Some(&SqlState::QUERY_CANCELED) => "; the server is too busy, or needs a narrower question",
        Some(&SqlState::DUPLICATE_TABLE) => "; name an unused schema under [push] in the settings",
        None if explain(error).contains("UnsupportedCertVersion") => {
            "; only an X.509 version 3 certificate can be verified, so give the server one with a subjectAltName"
        }
        None if io.is_some_and(is_tls) => "; check the URL's host, sslmode and sslrootcert",
        None if io.is_some() => "; check that the server runs and can be reached",
        _ => "",
    }
}
