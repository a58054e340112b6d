//! `sslmode` and its files, with the meanings that `psql` gives them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::{Error, Result};
use crate::sys::Environment;

/// The value of `sslrootcert` that selects the system's certificate authorities.
pub(super) const SYSTEM_ROOTS: &str = "system";

#[derive(Clone, Copy, PartialEq, PartialOrd, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Mode {
    Disable,
    #[strum(serialize = "prefer", serialize = "allow")]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone)]
pub(super) struct Tls {
    mode: Mode,
    /// A file of authorities to trust instead of the system's.
    roots: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: PathBuf,
}

impl Tls {
    pub fn new(
        mode: Option<Mode>,
        roots: Option<PathBuf>,
        certificate: Option<PathBuf>,
        key: Option<PathBuf>,
        environment: &Environment,
    ) -> Self {
        let default_path = |name| environment.home().join(".postgresql").join(name);
        let file = |path: Option<PathBuf>, name| path.or_else(|| Some(default_path(name)).filter(|it| it.exists()));
        let (mode, roots) = match (mode, roots.as_deref() == Some(Path::new(SYSTEM_ROOTS))) {
            (None | Some(Mode::Prefer | Mode::Require), true) => (Mode::VerifyFull, None),
            (Some(mode), true) => (mode, None),
            (_, false) => (mode.unwrap_or(Mode::Prefer), file(roots, "root.crt")),
        };
        Self {
            mode,
            roots,
            certificate: file(certificate, "postgresql.crt"),
            key: key.unwrap_or_else(|| default_path("postgresql.key")),
        }
    }

    pub fn negotiation(&self) -> SslMode {
        match self.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        }
    }

    /// Reads the files on every call, so that a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let failed = |error: rustls::Error| Error::Tls(error.to_string());
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let provider = rustls::crypto::ring::default_provider();
        let verifier = Verifier { trust: self.trust()?, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(failed)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.certificate.as_ref().filter(|_| self.mode != Mode::Disable) {
            None => builder.with_no_client_auth(),
            Some(path) => {
                let key = PrivateKeyDer::from_pem_file(&self.key).map_err(|cause| unusable(&self.key, cause))?;
                builder.with_client_auth_cert(certificates(path)?, key).map_err(failed)?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn trust(&self) -> Result<Option<Trust>> {
        let (listed, checks_name) = match &self.roots {
            _ if self.mode == Mode::Disable => return Ok(None),
            Some(path) => (certificates(path)?, self.mode == Mode::VerifyFull),
            None if self.mode < Mode::VerifyCa => return Ok(None),
            // Always check the host name with system roots, since a public authority signs for anyone.
            None => (rustls_native_certs::load_native_certs().certs, true),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(listed.iter().cloned());
        Ok(Some(Trust { roots, listed, checks_name }))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Vec<_> =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|cause| unusable(path, cause))?;
    if all.is_empty() { Err(unusable(path, "it holds no PEM certificate")) } else { Ok(all) }
}

fn unusable(path: &Path, cause: impl ToString) -> Error {
    Error::TlsFile { path: path.to_owned(), cause: cause.to_string() }
}

#[derive(Debug)]
struct Verifier {
    /// `None` encrypts without verifying the server.
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    listed: Vec<CertificateDer<'static>>,
    checks_name: bool,
}

type TlsResult<T> = std::result::Result<T, rustls::Error>;

/// The usual parser refuses an X.509 version 1 certificate, and that for authorities does not.
fn public_key(certificate: &CertificateDer<'_>) -> TlsResult<SubjectPublicKeyInfoDer<'static>> {
    let anchor = webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(webpki::spki_for_anchor(&anchor))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        let Some(Trust { roots, listed, checks_name }) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        let (parsed, all) = (ParsedCertificate::try_from(presented)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all) {
            // Accept a certificate that is itself in the roots file. `openssl req -x509` makes a CA
            // certificate, which rustls rejects from a server. rustls checks the dates before it returns this
            // error.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if listed.contains(presented) => {}
            chain => chain?,
        }
        if *checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        let is_valid = algorithms.any(|&it| key.verify_signature(it, message, signature.signature()).is_ok());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
