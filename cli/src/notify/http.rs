//! Making one request, as curl would with the same URL and environment. The URL is a secret, so no
//! message holds more of it than its host.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use joblock::host::age;
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION};
use ureq::http::{HeaderMap, HeaderValue, Method, Request};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, Proxy};
use url::{Position, Url};

use super::proxy::{self, Forwarding};

/// For all the tries together.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const TRIES: u32 = 3;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(1);
/// A longer answer is none of those that mean a refusal.
const LONGEST_ANSWER: u64 = 100;

/// Why a request was not accepted.
pub struct Refused {
    pub cause: String,
    /// Whether the server has no such path.
    pub is_unknown: bool,
}

impl From<String> for Refused {
    fn from(cause: String) -> Self {
        Self { cause, is_unknown: false }
    }
}

/// Posts `body`, or makes a GET request if there is none. Answers the response's headers.
pub fn ping(url: &Url, headers: &HeaderMap, body: Option<&str>) -> Result<HeaderMap, Refused> {
    let mut call = Call::new(url, headers.clone())?;
    if body.is_some() {
        let text = HeaderValue::from_static("text/plain; charset=utf-8");
        call.headers.entry(CONTENT_TYPE).or_insert(text);
    }
    let deadline = Instant::now() + TIME_LIMIT;
    let time_left = || deadline.saturating_duration_since(Instant::now());
    let mut tries = 1;
    loop {
        match call.try_once(body, time_left()) {
            Ok((headers, answer)) => return check_answer(&answer).map(|()| headers),
            Err(error)
                if may_pass(&error) && tries < TRIES && time_left() > PAUSE_BETWEEN_TRIES =>
            {
                sleep(PAUSE_BETWEEN_TRIES);
                tries += 1;
            }
            Err(error) => {
                let is_unknown = matches!(error, ureq::Error::StatusCode(404));
                return Err(Refused { cause: explain(&error), is_unknown });
            }
        }
    }
}

/// It tries once: a second try could show the message twice, and the next pass will come anyway.
pub fn post_json(url: &Url, json: &str) -> Result<(), String> {
    let headers = [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    match Call::new(url, headers.into_iter().collect())?.try_once(Some(json), TIME_LIMIT) {
        Ok(_) => Ok(()),
        Err(ureq::Error::StatusCode(code @ 400..)) => Err(format!("it answered {code}")),
        Err(error) => Err(explain(&error)),
    }
}

/// The hosted healthchecks answers 200 also to a ping that it has dropped.
fn check_answer(answer: &str) -> Result<(), Refused> {
    match answer.trim() {
        "OK (not found)" => {
            Err("it answered \"not found\": it knows no such check".to_owned().into())
        }
        "OK (rate limited)" => Err("it dropped the ping, as one of too many".to_owned().into()),
        _ => Ok(()),
    }
}

/// A request, and the way to its server.
struct Call {
    agent: Agent,
    /// It is a proxy's, if the request is forwarded.
    target: String,
    headers: HeaderMap,
}

impl Call {
    fn new(url: &Url, mut headers: HeaderMap) -> Result<Self, String> {
        if let Some(login) = login_in(url) {
            headers.entry(AUTHORIZATION).or_insert(login);
        }
        let server = &url[Position::BeforeHost..Position::AfterPort];
        let proxy = proxy::for_url(url)?;
        let uses_tls = proxy.iter().chain([url]).any(|url| url.scheme() == "https");
        let config = Agent::config_builder()
            .tls_config(tls(uses_tls))
            .user_agent(concat!("joblock/", env!("CARGO_PKG_VERSION")))
            // A redirect may lead to a login page, whose 200 would pass for an accepted request.
            .max_redirects(0);
        let (agent, next_hop) = match &proxy {
            None => (config.proxy(None).build().new_agent(), url),
            Some(proxy) if url.scheme() == "https" => {
                let tunnel = Proxy::new(proxy.as_str()).map_err(|error| explain(&error))?;
                (config.proxy(Some(tunnel)).build().new_agent(), url)
            }
            Some(proxy) => {
                headers.extend(server.try_into().map(|server| (HOST, server)));
                headers.extend(login_in(proxy).map(|login| (PROXY_AUTHORIZATION, login)));
                let connector =
                    DefaultConnector::new().chain(Forwarding(format!("http://{server}")));
                let config = config.proxy(None).build();
                (Agent::with_parts(config, connector, DefaultResolver::default()), proxy)
            }
        };
        let target = format!(
            "{}://{}{}",
            next_hop.scheme(),
            &next_hop[Position::BeforeHost..Position::AfterPort],
            &url[Position::BeforePath..Position::AfterQuery]
        );
        Ok(Self { agent, target, headers })
    }

    /// Answers the response's headers, and its text if that is short.
    fn try_once(
        &self,
        body: Option<&str>,
        limit: Duration,
    ) -> Result<(HeaderMap, String), ureq::Error> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = Request::builder().method(method).uri(&self.target).body(())?;
        request.headers_mut().clone_from(&self.headers);
        let request = self.agent.configure_request(request).timeout_global(Some(limit)).build();
        let response = match body {
            Some(body) => self.agent.run(request.map(|()| body))?,
            None => self.agent.run(request)?,
        };
        if !response.status().is_success() {
            return Err(ureq::Error::StatusCode(response.status().as_u16()));
        }
        let (head, body) = response.into_parts();
        let answer = body.into_with_config().limit(LONGEST_ANSWER).read_to_string();
        Ok((head.headers, answer.unwrap_or_default()))
    }
}

/// The header for the URL's `user:password@`.
fn login_in(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login: Vec<u8> = percent_decode_str(&login).collect();
    format!("Basic {}", BASE64_STANDARD.encode(login)).try_into().ok()
}

/// Reading the authorities takes longer than all the rest, so it is done only if they are needed.
fn tls(is_needed: bool) -> TlsConfig {
    let found = if is_needed { authorities() } else { Vec::new() };
    let authorities: Vec<_> = found.iter().map(|it| Certificate::from_der(it).to_owned()).collect();
    #[allow(deprecated, reason = "it has no post-quantum key exchange, but builds everywhere")]
    let provider = rustls::crypto::ring::default_provider();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::from(authorities))
        .build()
}

/// Those that the environment names, or else the system's.
fn authorities() -> Vec<CertificateDer<'static>> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let Some(bundle) = variable("CURL_CA_BUNDLE") else { return load_native_certs().certs };
    let mut found = load_certs_from_paths(Some(bundle.as_ref()), None).certs;
    if variable("SSL_CERT_FILE").or(variable("SSL_CERT_DIR")).is_some() {
        found.extend(load_native_certs().certs);
    }
    found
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
            format!("it answered {code}: give the URL that it redirects to")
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
