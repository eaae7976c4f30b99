//! Judging a server's certificate.
//!
//! rustls's own verifier follows the rules of the web, which the certificates that database manuals
//! have people make do not: they are their own authority, name the host only in their subject, or
//! are of X.509 version 1.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate};

#[derive(Debug)]
pub struct Verifier {
    /// `None` accepts any certificate. The server must still show that it has the key.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub struct Trust {
    /// The certificates in `sslrootcert`. Each is trusted as itself, whoever signed it.
    pub named: Vec<CertificateDer<'static>>,
    pub authorities: RootCertStore,
    pub checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        if trust.named.contains(certificate) {
            check_dates(&contents(certificate)?, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                &trust.authorities,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if trust.checks_name {
            check_name(certificate, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = contents(certificate)?.subject_public_key_info.subject_public_key;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        for algorithm in schemes.flat_map(|(_, algorithms)| *algorithms) {
            if algorithm.verify_signature(key.raw_bytes(), message, signed.signature()).is_ok() {
                return Ok(HandshakeSignatureValid::assertion());
            }
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = contents(certificate)?.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn contents(certificate: &CertificateDer) -> Result<TbsCertificate, CertificateError> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
}

fn check_dates(contents: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    if now.as_secs() < contents.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > contents.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

/// As in psql, the subject's common name counts if there are no alternative names.
fn check_name(certificate: &CertificateDer, host: &ServerName) -> Result<(), Error> {
    let contents = contents(certificate)?;
    if contents.extensions.iter().flatten().any(|it| it.extn_id == ID_CE_SUBJECT_ALT_NAME) {
        return verify_server_name(&ParsedCertificate::try_from(certificate)?, host);
    }
    let host = host.to_str();
    for part in contents.subject.0.iter().flat_map(|parts| parts.0.iter()) {
        if part.oid == COMMON_NAME && part.value.value().eq_ignore_ascii_case(host.as_bytes()) {
            return Ok(());
        }
    }
    Err(CertificateError::NotValidForName.into())
}
