//! Downloads the current price table. It replaces the previous download only after it has been checked.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::settings::UsageSettings;
use super::table::{TABLE_LIMIT, count_priced_models, decode};

const DEFAULT_TIMEOUT_SECONDS: u16 = 60;
const MAX_REDIRECTS: u32 = 5;

/// Saves the table as `file`, and returns how many models it prices.
pub(crate) fn update_prices(settings: &UsageSettings, file: &Path) -> Result<usize> {
    let url = settings.price_url.as_ref().map_or(Uri::from_static(genai_prices::REMOTE_DATA_URL), |url| url.0.clone());
    let timeout = settings.price_timeout.map_or(DEFAULT_TIMEOUT_SECONDS, u16::from);
    let checked = download(&url, timeout).and_then(|json| {
        let models = count_priced_models(&decode(&json).context("this is not a genai-prices table")?);
        ensure!(models > 0, "the table has no prices");
        Ok((json, models))
    });
    let (json, models) = checked.map_err(|cause| {
        let remedy = "try again later, or set `price_url` under [usage] to a mirror";
        anyhow!("{}: {cause:#}; the prices are unchanged, so {remedy}", without_credentials(&url))
    })?;
    save(file, &json).with_context(|| format!("{}: cannot save the prices", file.display()))?;
    Ok(models)
}

fn download(url: &Uri, timeout_seconds: u16) -> Result<Vec<u8>> {
    let client = ureq::Agent::config_builder()
        .tls_config(system_trust())
        // A redirect must not lead from HTTPS to plain HTTP.
        .https_only(url.scheme_str() == Some("https"))
        .max_redirects(MAX_REDIRECTS)
        .timeout_global(Some(Duration::from_secs(timeout_seconds.into())))
        .user_agent(concat!("wakelog/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent();
    let body = client.get(url).call().and_then(|it| it.into_body().into_with_config().limit(TABLE_LIMIT).read_to_vec());
    body.map_err(|error| match error {
        ureq::Error::StatusCode(status) => anyhow!("the server answered with status {status}"),
        ureq::Error::Timeout(_) => anyhow!("the download took over {timeout_seconds} s (`price_timeout`)"),
        ureq::Error::BodyExceedsLimit(_) => anyhow!("the download is larger than {} MiB", TABLE_LIMIT >> 20),
        ureq::Error::RequireHttpsOnly(_) => anyhow!("the server redirected to an address without HTTPS"),
        ureq::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => anyhow!("the download was cut short"),
        ureq::Error::Io(error) => anyhow!("{error}"),
        other => anyhow!("{other}"),
    })
}

fn system_trust() -> TlsConfig {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    let provider = rustls::crypto::ring::default_provider();
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider.into())
        .root_certs(RootCerts::new_with_certs(&roots))
        .build()
}

/// A mirror's address may have a password before its host, or a token in its query.
fn without_credentials(url: &Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    format!("{}://{}{}", url.scheme_str().unwrap_or_default(), host.unwrap_or_default(), url.path())
}

fn save(file: &Path, json: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
    temporary.write_all(json)?;
    temporary.as_file().sync_all()?;
    Ok(temporary.persist(file).map(drop)?)
}
