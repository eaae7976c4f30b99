//! Following a certificate to its authority, for the two kinds that rustls does not take.
//!
//! `openssl x509 -req`, as database manuals have it, makes X.509 version 1. `openssl req -x509 -CA`
//! makes a server's certificate that is an authority too.

use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm as Algorithm, UnixTime};
use x509_cert::der::Encode;
use x509_cert::der::oid::db::rfc5280 as oid;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};
use x509_cert::{Certificate, Version};

use super::certificate::{Verdict, bytes_of, check_dates, extension, has_signed};

const MOST_INTERMEDIATES: u8 = 6;
const UNDERSTOOD: [ObjectIdentifier; 4] =
    [BasicConstraints::OID, ExtendedKeyUsage::OID, KeyUsage::OID, SubjectAltName::OID];

pub struct Chain<'a> {
    pub authorities: &'a [Certificate],
    pub intermediates: &'a [Certificate],
    pub algorithms: &'a [&'a dyn Algorithm],
    pub now: UnixTime,
}

pub fn is_needed_for(certificate: &Certificate) -> bool {
    let constraints = extension::<BasicConstraints>(certificate);
    certificate.tbs_certificate.version == Version::V1
        || constraints.is_ok_and(|found| found.is_some_and(|it| it.ca))
}

pub fn limits_names(certificate: &Certificate) -> bool {
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    extensions.any(|it| it.extn_id == NameConstraints::OID)
}

impl Chain<'_> {
    pub fn check(&self, servers: &Certificate) -> Verdict {
        let mut certificate = servers;
        for below in 0..=MOST_INTERMEDIATES {
            self.check_alone(certificate)?;
            let is_issuer = |issuer: &&Certificate| self.has_issued(issuer, certificate, below);
            // An authority that was renewed may be there twice.
            let issuers = self.authorities.iter().filter(is_issuer);
            if let Some(verdict) = issuers.map(|it| self.check_alone(it)).reduce(Result::or) {
                return verdict;
            }
            let is_authority = |it: &&Certificate| it.tbs_certificate.version == Version::V3;
            let issuer = self.intermediates.iter().filter(is_authority).find(is_issuer);
            certificate = issuer.ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer)
    }

    /// A limit that is not checked here, such as one on names, fails the certificate.
    fn check_alone(&self, certificate: &Certificate) -> Verdict {
        check_dates(certificate, self.now)?;
        let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
        if limits_names(certificate)
            || extensions.any(|it| it.critical && !UNDERSTOOD.contains(&it.extn_id))
        {
            return Err(CertificateError::UnhandledCriticalExtension);
        }
        match extension::<ExtendedKeyUsage>(certificate)? {
            Some(uses) if !uses.0.contains(&oid::ID_KP_SERVER_AUTH) => {
                Err(CertificateError::InvalidPurpose)
            }
            _ => Ok(()),
        }
    }

    /// `below` counts the intermediates between `issuer` and the server's certificate.
    fn has_issued(&self, issuer: &Certificate, certificate: &Certificate, below: u8) -> bool {
        let contents = &certificate.tbs_certificate;
        if issuer.tbs_certificate.subject != contents.issuer || may_issue(issuer, below) != Ok(true)
        {
            return false;
        }
        let Ok(message) = contents.to_der() else { return false };
        let named = bytes_of(&contents.signature);
        let mut algorithms = self.algorithms.iter().filter(|it| *it.signature_alg_id() == named);
        algorithms.any(|it| has_signed(issuer, *it, &message, certificate.signature.raw_bytes()))
    }
}

/// Version 1 cannot say that it is an authority, so there only a root counts as one.
fn may_issue(issuer: &Certificate, below: u8) -> Verdict<bool> {
    let contents = &issuer.tbs_certificate;
    if contents.version == Version::V1 {
        return Ok(contents.subject == contents.issuer);
    }
    let Some(constraints) = extension::<BasicConstraints>(issuer)? else { return Ok(false) };
    Ok(constraints.ca
        && constraints.path_len_constraint.is_none_or(|most| below <= most)
        && extension::<KeyUsage>(issuer)?.is_none_or(|uses| uses.key_cert_sign()))
}
