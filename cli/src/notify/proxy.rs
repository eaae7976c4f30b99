//! Which proxy a request goes through, by curl's rules.

use std::env;
use std::net::IpAddr;

use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};
use url::Url;

/// What curl takes when a proxy's URL has no port.
const USUAL_PORT: u16 = 1080;

/// The proxy for this URL, if the environment names one.
pub fn for_url(url: &Url) -> Result<Option<Url>, String> {
    let exceptions = first_set(&["no_proxy", "NO_PROXY"]).map(|(_, list)| list).unwrap_or_default();
    if is_excepted(url.host_str().unwrap_or_default(), &exceptions) {
        return Ok(None);
    }
    // Under CGI, HTTP_PROXY is a header that the client has sent.
    let names: &[_] = match url.scheme() {
        "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let Some((name, text)) = first_set(names) else { return Ok(None) };
    parse(&text).map(Some).map_err(|problem| format!("the proxy in {name} {problem}"))
}

fn first_set(names: &[&'static str]) -> Option<(&'static str, String)> {
    let value_of = |&name| Some((name, env::var(name).ok()?.trim().to_owned()));
    names.iter().filter_map(value_of).find(|(_, value)| !value.is_empty())
}

fn parse(text: &str) -> Result<Url, &'static str> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let mut url = Url::parse(&format!("{scheme}://{rest}")).map_err(|_| "is malformed")?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("is not an HTTP proxy, the only kind that joblock can use");
    }
    // A parsed URL does not show the port 80.
    if url.scheme() == "http"
        && url.port().is_none()
        && !rest.trim_end_matches('/').ends_with(":80")
    {
        let _ = url.set_port(Some(USUAL_PORT));
    }
    Ok(url)
}

/// Whether the host is in a `no_proxy` list: by name, by domain, by address or by network.
fn is_excepted(host: &str, list: &str) -> bool {
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    let matches = |pattern: &str| match host.parse() {
        Ok(address) => is_in_network(address, pattern).unwrap_or(false),
        Err(_) => {
            let domain = pattern.trim_matches('.').to_lowercase();
            host == domain || host.ends_with(&format!(".{domain}"))
        }
    };
    list == "*" || list.split([',', ' ', '\t']).filter(|it| !it.is_empty()).any(matches)
}

fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (base, length) = network.split_once('/').unzip();
    let (differences, width) = match (address, base.unwrap_or(network).parse().ok()?) {
        (IpAddr::V4(one), IpAddr::V4(other)) => ((one.to_bits() ^ other.to_bits()).into(), 32),
        (IpAddr::V6(one), IpAddr::V6(other)) => (one.to_bits() ^ other.to_bits(), 128_u32),
        _ => return None,
    };
    let length = length.map_or(Some(width), |text| text.parse().ok())?;
    Some(differences.checked_shr(width.checked_sub(length)?).unwrap_or(0) == 0)
}

/// A proxy takes a plain request with the whole URL in its first line. ureq would ask for a tunnel,
/// which proxies refuse for port 80. So the request is addressed to the proxy, and this puts the
/// real server's `http://host` before its path.
#[derive(Debug)]
pub struct Forwarding(pub String);

#[derive(Debug)]
pub struct Forwarded {
    connection: Box<dyn Transport>,
    /// Unset once it has been sent.
    origin: Option<String>,
}

impl Connector<Box<dyn Transport>> for Forwarding {
    type Out = Forwarded;

    fn connect(
        &self,
        _: &ConnectionDetails,
        connection: Option<Box<dyn Transport>>,
    ) -> Result<Option<Forwarded>, ureq::Error> {
        Ok(connection.map(|connection| Forwarded { connection, origin: Some(self.0.clone()) }))
    }
}

impl Transport for Forwarded {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let Some(origin) = self.origin.take() else {
            return self.connection.transmit_output(amount, timeout);
        };
        let mut head = self.buffers().output()[..amount].to_vec();
        let path = head.iter().position(|&byte| byte == b'/').unwrap_or_default();
        head.splice(path..path, origin.bytes());
        for piece in head.chunks(self.buffers().output().len()) {
            self.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.connection.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.connection.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.connection.await_input(timeout)
    }

    /// Only its first request is rewritten, so it must not be used again.
    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        self.connection.is_tls()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_domains_and_networks() {
        for (host, list, expected) in [
            ("hc.example.com", "localhost, Example.com", true),
            ("example.com.", ".example.com", true),
            ("badexample.com", "example.com", false),
            ("example.com", "*", true),
            ("example.com", "*.org,", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "10.0.0.0/16,2.3,10.1.2.3/33", false),
            ("[::1]", "::1", true),
            ("[fd00::7]", "fd00::/8", true),
        ] {
            assert_eq!(is_excepted(host, list), expected, "{host} in {list}");
        }
    }

    #[test]
    fn a_proxy_needs_neither_scheme_nor_port() {
        for (text, port) in [("proxy", 1080), ("proxy:80", 80), ("https://proxy/", 443)] {
            assert_eq!(parse(text).unwrap().port_or_known_default(), Some(port));
        }
    }
}
