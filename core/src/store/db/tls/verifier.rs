//! Judging a server's certificate.
//!
//! rustls's own verifier follows the rules of the web, which the certificates that database manuals
//! have people make do not: they are their own authority, name the host only in their subject, or
//! are of X.509 version 1.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::crl::CertificateList;
use x509_cert::der::Encode;

use super::certificate::{Verdict, check_dates, check_name, has_signed, parse};
use super::chain::{self, Chain};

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
    /// The system's authorities, if those and Mozilla's count.
    pub public: Option<Vec<CertificateDer<'static>>>,
    pub revoked: Vec<CertificateList>,
    pub checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        servers: &CertificateDer,
        others: &[CertificateDer],
        host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(servers)?;
        let intermediates: Vec<_> = others.iter().flat_map(|it| parse(it)).collect();
        let algorithms = self.algorithms.all;
        if trust.named.contains(servers) {
            check_dates(&certificate, now)?;
        } else if chain::is_needed_for(&certificate) {
            let authorities: Vec<_> = trust.authorities().flat_map(|it| parse(it)).collect();
            Chain { authorities: &authorities, intermediates: &intermediates, algorithms, now }
                .check(&certificate)?;
        } else {
            let (servers, roots) = (ParsedCertificate::try_from(servers)?, trust.roots());
            verify_server_cert_signed_by_trust_anchor(&servers, &roots, others, now, algorithms)?;
        }
        for certificate in intermediates.iter().chain([&certificate]) {
            trust.check_revocation(certificate, now)?;
        }
        if trust.checks_name {
            // rustls holds only alternative names against an authority's limits.
            let mut issuers = trust.named.iter().chain(others).map(|it| parse(it));
            let is_limited =
                issuers.any(|it| it.is_err() || it.is_ok_and(|it| chain::limits_names(&it)));
            check_name(&certificate, host, !is_limited)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        for algorithm in schemes.flat_map(|(_, algorithms)| *algorithms) {
            if has_signed(&certificate, *algorithm, message, signed.signature()) {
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
        let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Trust {
    fn authorities(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        self.named.iter().chain(self.public.iter().flatten())
    }

    fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.authorities().cloned());
        if self.public.is_some() {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        roots
    }

    /// The lists are the user's own files, and are believed as the authorities' file is.
    fn check_revocation(&self, certificate: &Certificate, now: UnixTime) -> Verdict {
        let contents = &certificate.tbs_certificate;
        let lists = self.revoked.iter().map(|list| &list.tbs_cert_list);
        for list in lists.filter(|list| list.issuer == contents.issuer) {
            let mut revoked = list.revoked_certificates.iter().flatten();
            if revoked.any(|it| it.serial_number == contents.serial_number) {
                return Err(CertificateError::Revoked);
            }
            if list.next_update.is_some_and(|it| it.to_unix_duration().as_secs() < now.as_secs()) {
                return Err(CertificateError::ExpiredRevocationList);
            }
        }
        Ok(())
    }
}
