//! What a URL asks of TLS, and what to type when it fails.

mod verifier;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{CertificateError, ClientConfig, ClientConnection, RootCertStore};

use self::verifier::{Trust, Verifier};
use crate::store::db::fault::{Answer, Fault};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Disable,
    /// Encrypts if it can, and checks nothing.
    Prefer,
    /// Always encrypts, and checks nothing.
    NoVerify,
    /// Checks the certificate against `ca_file` alone, but not its name.
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Default)]
pub struct Settings {
    /// The URL's own word, if it has one.
    pub mode: Option<Mode>,
    pub ca_file: Option<PathBuf>,
    /// Whether `ca_file` adds to the public authorities, as it does for MySQL, or replaces them.
    pub keeps_public_authorities: bool,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

impl Settings {
    pub fn mode(&self) -> Mode {
        match (self.mode, &self.ca_file) {
            (None, None) => Mode::Prefer,
            // Anyone can get a certificate from a public authority, so there the name is all.
            (None, Some(_)) | (Some(Mode::VerifyCa), None) => Mode::VerifyFull,
            (Some(mode), _) => mode,
        }
    }

    /// The provider is given, because rustls keeps its default one behind a lock that a forked
    /// child could find taken.
    pub fn connection(&self, host: &str) -> Answer<ClientConnection> {
        #[allow(deprecated, reason = "it has no post-quantum key exchange, but builds everywhere")]
        let provider = rustls::crypto::ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(Fault::broken)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                trust: self.trust()?,
                algorithms,
            }));
        let mut config = match self.client_certificate.as_ref().zip(self.client_key.as_ref()) {
            Some((certificate, file)) => {
                let key = PrivateKeyDer::from_pem_file(file).map_err(|it| unreadable(file, it))?;
                let config = builder.with_client_auth_cert(certificates(certificate)?, key);
                config.map_err(|cause| unreadable(file, cause))?
            }
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        let name = ServerName::try_from(host.to_owned()).map_err(Fault::broken)?;
        ClientConnection::new(Arc::new(config), name).map_err(Fault::broken)
    }

    fn trust(&self) -> Answer<Option<Trust>> {
        let checks_name = match self.mode() {
            Mode::Disable | Mode::Prefer | Mode::NoVerify => return Ok(None),
            Mode::VerifyCa => false,
            Mode::VerifyFull => true,
        };
        let named = self.ca_file.as_deref().map(certificates).transpose()?.unwrap_or_default();
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(named.iter().cloned());
        if named.is_empty() || (self.keeps_public_authorities && checks_name) {
            authorities.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        Ok(Some(Trust { named, authorities, checks_name }))
    }
}

fn certificates(file: &Path) -> Answer<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    match found {
        Ok(found) if found.is_empty() => Err(unreadable(file, "it has no PEM certificate")),
        found => found.map_err(|cause| unreadable(file, cause)),
    }
}

fn unreadable(file: &Path, cause: impl Display) -> Fault {
    Fault::broken(format_args!("cannot use {} for TLS: {cause}", file.display()))
}

/// A failed handshake, with its cure.
pub fn explain(error: io::Error) -> Fault {
    use CertificateError::{Expired, NotValidForName, NotValidForNameContext};
    use CertificateError::{ExpiredContext, NotValidYet, NotValidYetContext};

    const NO_VERIFY: &str = "or write sslmode=no-verify to encrypt without checking";
    let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref()) else {
        return error.into();
    };
    Fault::broken(match cause {
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            format!(
                "{cause}: use the name that it was made for, \
             or skip the name with sslmode=verify-ca&sslrootcert=FILE"
            )
        }
        rustls::Error::InvalidCertificate(
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. },
        ) => format!("{cause}: renew it, check this host's clock, {NO_VERIFY}"),
        rustls::Error::InvalidCertificate(_) => format!(
            "the server's certificate is not trusted: \
             name it, or its authority's, with sslrootcert=FILE, {NO_VERIFY} ({cause})"
        ),
        _ => format!("TLS failed ({cause}): sslmode=prefer would go on in plain text"),
    })
}
