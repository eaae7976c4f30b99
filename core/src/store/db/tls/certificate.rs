//! What one certificate says, by the rules of OpenSSL and `psql`.

use std::net::IpAddr;

use rustls::CertificateError;
use rustls::pki_types::{ServerName, SignatureVerificationAlgorithm as Algorithm, UnixTime};
use x509_cert::Certificate;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, EncodeValue};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::spki::AlgorithmIdentifierOwned;

pub type Verdict<T = ()> = Result<T, CertificateError>;

pub fn parse(der: &[u8]) -> Verdict<Certificate> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)
}

pub fn extension<'a, T: Decode<'a> + AssociatedOid>(of: &'a Certificate) -> Verdict<Option<T>> {
    let found = of.tbs_certificate.get().map_err(|_| CertificateError::BadEncoding)?;
    Ok(found.map(|(_is_critical, extension)| extension))
}

pub fn check_dates(certificate: &Certificate, now: UnixTime) -> Verdict {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

/// An identifier in the form in which rustls has it.
pub fn bytes_of(identifier: &AlgorithmIdentifierOwned) -> Vec<u8> {
    let mut bytes = Vec::new();
    identifier.encode_value(&mut bytes).map(|()| bytes).unwrap_or_default()
}

/// Whether the certificate's key made `signature`, by an algorithm that is for its type of key.
pub fn has_signed(
    certificate: &Certificate,
    algorithm: &dyn Algorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &certificate.tbs_certificate.subject_public_key_info;
    *algorithm.public_key_alg_id() == bytes_of(&key.algorithm)
        && algorithm
            .verify_signature(key.subject_public_key.raw_bytes(), message, signature)
            .is_ok()
}

/// The subject's common name stands in, if it `may`, when no alternative name is of the host's
/// kind: a name or an address.
pub fn check_name(certificate: &Certificate, host: &ServerName, may_use_subject: bool) -> Verdict {
    let text = host.to_str();
    let address = text.parse::<IpAddr>().ok();
    let (mut names, mut has_own_kind) = (Vec::new(), false);
    for name in extension::<SubjectAltName>(certificate)?.unwrap_or_default().0 {
        match name {
            GeneralName::DnsName(name) => {
                has_own_kind |= address.is_none();
                names.push(name.to_string());
            }
            GeneralName::IpAddress(octets) => {
                has_own_kind |= address.is_some();
                names.extend(address_of(octets.as_bytes()).map(|it| it.to_string()));
            }
            _ => {}
        }
    }
    if may_use_subject && !has_own_kind {
        let mut parts = certificate.tbs_certificate.subject.0.iter().flat_map(|it| it.0.iter());
        let common_name = parts.find(|part| part.oid == COMMON_NAME);
        names.extend(common_name.map(|part| String::from_utf8_lossy(part.value.value()).into()));
    }
    let is_for_host = |name: &String| match address {
        Some(address) => name.parse() == Ok(address),
        None => covers(name, text.trim_end_matches('.')),
    };
    if names.iter().any(is_for_host) {
        return Ok(());
    }
    let presented = names.iter().map(|name| name.escape_debug().to_string()).collect();
    Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented })
}

fn address_of(octets: &[u8]) -> Option<IpAddr> {
    let short = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    short.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok()
}

/// A leading `*` stands for exactly one label.
fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, hosts_domain))) => domain.eq_ignore_ascii_case(hosts_domain),
        _ => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::CertificateDer;
    use rustls::pki_types::pem::PemObject;
    use x509_cert::der::Encode;
    use x509_cert::der::oid::db::rfc5912::ID_RSASSA_PSS;

    use super::*;

    const SELF_SIGNED: &str = "\
-----BEGIN CERTIFICATE-----
MIHUMIGHAhR48oh6NmTZ+4QolrpYZ9snjN+D1jAFBgMrZXAwDTELMAkGA1UEAwwC
ZGIwHhcNMjYxMjI5MTEzOTA5WhcNMjcwMTI4MTEzOTA5WjANMQswCQYDVQQDDAJk
YjAqMAUGAytlcAMhALJymJ3WSIsaq35VEn2Umx0aXvHWFkAxN479yUpZoQNiMAUG
AytlcANBALaVTf5IxEjwj3Et8XdQ6zawJIrv75TpLOD7GrgZoyxAV2+DEqOqn2qZ
CDwJEJhJ2uB0bRg0y8CJ1ZOPUNMSpwA=
-----END CERTIFICATE-----";

    #[test]
    fn a_key_signs_only_by_the_algorithms_of_its_type() {
        let mut own =
            parse(&CertificateDer::from_pem_slice(SELF_SIGNED.as_bytes()).unwrap()).unwrap();
        let message = own.tbs_certificate.to_der().unwrap();
        let has_signed_itself = |own: &Certificate| {
            let all = super::super::provider().signature_verification_algorithms.all;
            all.iter().any(|it| has_signed(own, *it, &message, own.signature.raw_bytes()))
        };
        assert!(has_signed_itself(&own));
        own.tbs_certificate.subject_public_key_info.algorithm.oid = ID_RSASSA_PSS;
        assert!(!has_signed_itself(&own));
    }

    #[test]
    fn a_wildcard_is_one_label() {
        assert!(covers("*.example.com", "DB.Example.com"));
        for host in ["example.com", "a.db.example.com", "db.example.org", "db"] {
            assert!(!covers("*.example.com", host), "{host}");
        }
    }
}
