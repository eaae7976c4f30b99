//! What a URL asks of TLS, and what to type when it fails.

pub mod certificate;
mod chain;
mod verifier;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::TLS13;
use rustls::{CertificateError, ClientConfig, ClientConnection, DEFAULT_VERSIONS};
use x509_cert::crl::CertificateList;
use x509_cert::der::{Decode, Encode};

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
    /// The URL says `sslrootcert=system`.
    pub trusts_system: bool,
    pub revocation_file: Option<PathBuf>,
    pub needs_tls13: bool,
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

    pub fn connection(&self, host: &str) -> Answer<ClientConnection> {
        let provider = provider();
        let algorithms = provider.signature_verification_algorithms;
        let identity = self.identity(&provider)?;
        let verifier = Verifier { trust: self.trust()?, algorithms };
        let versions = if self.needs_tls13 { &[&TLS13] } else { DEFAULT_VERSIONS };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(versions)
            .map_err(Fault::broken)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        let name = ServerName::try_from(host.to_owned()).map_err(Fault::broken)?;
        ClientConnection::new(Arc::new(config), name).map_err(Fault::broken)
    }

    /// rustls would match the key with its certificate too, but not with one of version 1.
    fn identity(&self, provider: &CryptoProvider) -> Answer<Option<SingleCertAndKey>> {
        let (Some(file), Some(key_file)) = (&self.client_certificate, &self.client_key) else {
            return Ok(None);
        };
        let chain: Vec<CertificateDer> = read_all(file, "certificate")?;
        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|it| unreadable(key_file, it))?;
        let key = provider.key_provider.load_private_key(key);
        let key = key.map_err(|cause| unreadable(key_file, cause))?;
        let own = certificate::parse(&chain[0]).map_err(|cause| unreadable(file, cause))?;
        let certified = own.tbs_certificate.subject_public_key_info.to_der().unwrap_or_default();
        if key.public_key().is_some_and(|public| *public != certified) {
            return Err(unreadable(key_file, format_args!("it is not for {}", file.display())));
        }
        Ok(Some(CertifiedKey::new(chain, key).into()))
    }

    fn trust(&self) -> Answer<Option<Trust>> {
        let checks_name = match self.mode() {
            Mode::Disable | Mode::Prefer | Mode::NoVerify => return Ok(None),
            Mode::VerifyCa => false,
            Mode::VerifyFull => true,
        };
        let named = self.ca_file.as_deref().map(|file| read_all(file, "certificate"));
        let named = named.transpose()?.unwrap_or_default();
        let is_public = named.is_empty() || (self.keeps_public_authorities && checks_name);
        let public = is_public.then(|| rustls_native_certs::load_native_certs().certs);
        let revoked = self.revocation_file.as_deref().map(revocation_lists);
        let revoked = revoked.transpose()?.unwrap_or_default();
        Ok(Some(Trust { named, public, revoked, checks_name }))
    }
}

/// rustls keeps its default one behind a lock that a forked child could find taken.
#[allow(deprecated, reason = "it has no post-quantum key exchange, but builds everywhere")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn read_all<T: PemObject>(file: &Path, kind: &str) -> Answer<Vec<T>> {
    let found: Result<Vec<_>, _> = T::pem_file_iter(file).and_then(Iterator::collect);
    match found {
        Ok(found) if found.is_empty() => {
            Err(unreadable(file, format_args!("it has no PEM {kind}")))
        }
        found => found.map_err(|cause| unreadable(file, cause)),
    }
}

fn revocation_lists(file: &Path) -> Answer<Vec<CertificateList>> {
    let lists: Vec<CertificateRevocationListDer> = read_all(file, "revocation list")?;
    let parsed: Result<_, _> = lists.iter().map(|list| CertificateList::from_der(list)).collect();
    parsed.map_err(|_| unreadable(file, "it is not a revocation list of version 2"))
}

fn unreadable(file: &Path, cause: impl Display) -> Fault {
    Fault::broken(format_args!("cannot use {} for TLS: {cause}", file.display()))
}

/// A failed handshake, with its cure.
pub fn explain(error: io::Error) -> Fault {
    use CertificateError::{Expired, NotValidForName, NotValidForNameContext};
    use CertificateError::{
        ExpiredContext, ExpiredRevocationList, NotValidYet, NotValidYetContext, Revoked,
    };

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
        rustls::Error::InvalidCertificate(Revoked) => {
            "the server's certificate has been revoked: give it a new one".into()
        }
        rustls::Error::InvalidCertificate(ExpiredRevocationList) => {
            "the list of revoked certificates is out of date: fetch the authority's latest".into()
        }
        rustls::Error::InvalidCertificate(_) => format!(
            "the server's certificate is not trusted: \
             name it, or its authority's, with sslrootcert=FILE, {NO_VERIFY} ({cause})"
        ),
        _ => format!("TLS failed ({cause}): sslmode=prefer would go on in plain text"),
    })
}
