//! Sending one ping. The URL is a secret, so no message holds more of it than its host.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use joblock::host::age;
use ureq::Agent;
use ureq::http::HeaderMap;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::Url;

/// For all the tries together.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const TRIES: u32 = 3;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// Posts `body`, or makes a GET request if there is none. Answers the response's headers, or why
/// the ping was not accepted.
pub fn send(url: &Url, body: Option<&str>) -> Result<HeaderMap, String> {
    let agent = agent(url);
    let deadline = Instant::now() + TIME_LIMIT;
    let time_left = || deadline.saturating_duration_since(Instant::now());
    let mut tries = 1;
    loop {
        match try_once(&agent, url, body, time_left()) {
            Ok(headers) => return Ok(headers),
            Err(error)
                if may_pass(&error) && tries < TRIES && time_left() > PAUSE_BETWEEN_TRIES =>
            {
                sleep(PAUSE_BETWEEN_TRIES);
                tries += 1;
            }
            Err(error) => return Err(explain(&error)),
        }
    }
}

fn try_once(
    agent: &Agent,
    url: &Url,
    body: Option<&str>,
    limit: Duration,
) -> Result<HeaderMap, ureq::Error> {
    let response = match body {
        Some(body) => {
            let request = agent.post(url.as_str()).content_type("text/plain; charset=utf-8");
            request.config().timeout_global(Some(limit)).build().send(body)?
        }
        None => agent.get(url.as_str()).config().timeout_global(Some(limit)).build().call()?,
    };
    if !response.status().is_success() {
        return Err(ureq::Error::StatusCode(response.status().as_u16()));
    }
    Ok(response.into_parts().0.headers)
}

fn agent(url: &Url) -> Agent {
    let mut authorities = Vec::new();
    if url.scheme() == "https" {
        for certificate in rustls_native_certs::load_native_certs().certs {
            authorities.push(Certificate::from_der(&certificate).to_owned());
        }
    }
    #[allow(deprecated, reason = "it has no post-quantum key exchange, but builds everywhere")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::from(authorities))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("joblock/", env!("CARGO_PKG_VERSION")))
        // A redirect may lead to a login page, whose 200 would pass for an accepted ping.
        .max_redirects(0)
        .build()
        .new_agent()
}

/// Whether another try could do better.
fn may_pass(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::StatusCode(code) => *code >= 500,
        // This is how rustls refuses a certificate.
        ureq::Error::Io(cause) => cause.kind() != std::io::ErrorKind::InvalidData,
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => true,
        _ => false,
    }
}

fn explain(error: &ureq::Error) -> String {
    match error {
        ureq::Error::StatusCode(code @ 300..400) => {
            format!("it answered {code}: give --ping the URL that it redirects to")
        }
        ureq::Error::StatusCode(404) => "it answered 404: it knows no such check".into(),
        ureq::Error::StatusCode(409) => "it answered 409: several checks have that slug".into(),
        ureq::Error::StatusCode(code) => format!("it answered {code}"),
        ureq::Error::Timeout(_) => format!("no answer in {}", age(TIME_LIMIT)),
        ureq::Error::Io(cause) => cause.to_string(),
        // Its text holds the URL.
        ureq::Error::BadUri(_) => "the URL is malformed".into(),
        _ => error.to_string(),
    }
}
