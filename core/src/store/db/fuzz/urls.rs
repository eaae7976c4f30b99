//! URLs, password files and certificates.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};

use super::pieces;
use crate::store::db::address::{self, Kind};
use crate::store::db::tls::certificate;
use crate::text;

/// The first piece says what the second is. After a URL comes a password file.
pub fn read(input: &[u8]) {
    match &pieces::split(input)[..] {
        [kind, certificate] if kind == b"c" => read_certificate(certificate),
        [_, url, rest @ ..] => read_url(url, &rest.concat()),
        _ => {}
    }
}

fn read_url(url: &[u8], password_file: &[u8]) {
    let url = String::from_utf8_lossy(url);
    text::mask_passwords(&url);
    for kind in [Kind::Mysql, Kind::Postgres] {
        if let Ok(address) = address::parse_alone(&url, kind) {
            drop((address.to_string(), address.identity()));
            address.password_among(password_file, "app");
        }
    }
}

fn read_certificate(der: &[u8]) {
    let Ok(certificate) = certificate::parse(der) else { return };
    for host in ["db.example", "192.0.2.7"].into_iter().flat_map(ServerName::try_from) {
        let _ = certificate::check_name(&certificate, &host, true);
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let urls: [&[&str]; 4] = [
        &["u", "postgres://app:a%2Fb@[::1]:7/shop?sslmode=require&failover_after=1m30s&schema=a,b"],
        &["u", "postgresql+psycopg://app@/shop?host=/run&options=-c%20a%3Db&require_auth=!md5"],
        &["u", "mysql://app:pw@db/shop?ssl-mode=VERIFY_CA&ssl=true&charset=utf8&port=7"],
        &["u", "postgres://db/shop", "# all\n*:5432:shop:app:a\\:b\r\n"],
    ];
    let pem = include_bytes!("certificate.pem");
    let certificate = CertificateDer::from_pem_slice(pem).expect("it is a certificate");
    let mut seeds = Vec::from(urls.map(pieces::join_texts));
    seeds.push(pieces::join(&[b"c".into(), certificate.to_vec()]));
    seeds
}
