//! `--ping`: the protocols of healthchecks and Uptime Kuma.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use joblock::host;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::HeaderMap;
use url::Url;
use uuid::Uuid;

use super::ended::Ended;
use super::http::{self, Refused};
use crate::args::Pings;
use crate::job;

/// How many bytes of a body healthchecks keeps, unless it says otherwise.
const USUAL_BODY_LIMIT: usize = 10_000;
/// Uptime Kuma takes its message in the URL, which servers limit.
const KUMA_MESSAGE_LENGTH: usize = 250;
/// Some versions of Uptime Kuma refuse a push that gives a longer time.
const KUMA_LONGEST_TIME: Duration = Duration::from_secs(86_400);

/// All but the characters that mean the same everywhere in a URL.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The pings of one run.
pub struct Ping {
    url: Url,
    headers: HeaderMap,
    /// Whether what the job printed may leave the host.
    sends_output: bool,
    /// Pairs this run's end with its start.
    run_id: Uuid,
    started: Instant,
    start_answer: Option<Receiver<Result<HeaderMap, Refused>>>,
}

impl Ping {
    pub fn new(url: &Url, name: &str, wanted: &Pings) -> Self {
        Self {
            url: with_name(url, name),
            headers: wanted.ping_header.iter().cloned().collect(),
            sends_output: false,
            run_id: Uuid::new_v4(),
            started: Instant::now(),
            start_answer: None,
        }
    }

    pub fn with_output(self, sends_output: bool) -> Self {
        Self { sends_output, ..self }
    }

    /// Reports the start in the background. Uptime Kuma would take that for a success.
    pub fn start(&mut self) {
        self.started = Instant::now();
        if !self.is_kuma() {
            let (url, headers) = (self.healthchecks_url(Some("start")), self.headers.clone());
            let (sender, answer) = mpsc::channel();
            let send = move || drop(sender.send(http::ping(&url, &headers, Some(""))));
            // Without a thread only the start goes unreported, and the end matters more.
            let _ = job::spawn_thread(send);
            self.start_answer = Some(answer);
        }
    }

    pub fn end(mut self, ended: &Ended) {
        let sent = if self.is_kuma() {
            http::ping(&self.kuma_url(ended), &self.headers, None)
        } else {
            // A start that arrived after its end would leave the check waiting for another end.
            let body_limit = self.await_start().unwrap_or(USUAL_BODY_LIMIT);
            let output = if self.sends_output { ended.output } else { &[] };
            let report = report(output, self.error_of(ended));
            self.send_outcome(ended, tail(&report, body_limit))
        };
        if let Err(refused) = sent {
            self.warn("end", &refused.cause);
        }
    }

    /// Many services know only the bare URL and `/fail`.
    fn send_outcome(&self, ended: &Ended, text: &str) -> Result<HeaderMap, Refused> {
        let send = |event| http::ping(&self.healthchecks_url(event), &self.headers, Some(text));
        let code = ended.exit_code.to_string();
        match (&ended.error, ended.exit_code) {
            (None, _) => send(None),
            (Some(_), 1..=255) => match send(Some(&code)) {
                Err(refused) if refused.is_unknown => send(Some("fail")),
                sent => sent,
            },
            (Some(_), _) => send(Some("fail")),
        }
    }

    /// Answers the server's limit on a body, if it gave one.
    fn await_start(&mut self) -> Option<usize> {
        match self.start_answer.take()?.recv().ok()? {
            Ok(headers) => headers.get("Ping-Body-Limit")?.to_str().ok()?.parse().ok(),
            // The service has no use for starts, or else the end will say that the check is unknown.
            Err(refused) if refused.is_unknown => None,
            Err(refused) => {
                self.warn("start", &refused.cause);
                None
            }
        }
    }

    /// A whole error may end in a line of output.
    fn error_of<'e>(&self, ended: &'e Ended) -> Option<&'e str> {
        let error = ended.error.as_deref()?;
        Some(if self.sends_output { error } else { ended.summary })
    }

    fn is_kuma(&self) -> bool {
        self.url.path().contains("/api/push/")
    }

    fn healthchecks_url(&self, event: Option<&str>) -> Url {
        let mut url = self.url_without(&["rid"]);
        if let Some(event) = event {
            url.set_path(&format!("{}/{event}", self.url.path().trim_end_matches('/')));
        }
        url.query_pairs_mut().append_pair("rid", &self.run_id.to_string());
        url
    }

    /// The URL that Uptime Kuma shows for copying ends in `?status=up&msg=OK&ping=`.
    fn kuma_url(&self, ended: &Ended) -> Url {
        let mut url = self.url_without(&["status", "msg", "ping"]);
        let (status, message) = match self.error_of(ended) {
            Some(error) => ("down", error.chars().take(KUMA_MESSAGE_LENGTH).collect()),
            None => ("up", "OK".to_owned()),
        };
        url.query_pairs_mut().append_pair("status", status).append_pair("msg", &message);
        let recorded = ended.status.as_ref().and_then(|status| status.duration());
        let time = recorded.unwrap_or_else(|| self.started.elapsed());
        if time <= KUMA_LONGEST_TIME {
            url.query_pairs_mut().append_pair("ping", &time.as_millis().to_string());
        }
        url
    }

    /// The rest of the query stays as it was spelled, since it may be signed.
    fn url_without(&self, keys: &[&str]) -> Url {
        let is_other = |pair: &&str| !keys.contains(&pair.split('=').next().unwrap_or_default());
        let others: Vec<_> =
            self.url.query().unwrap_or_default().split('&').filter(is_other).collect();
        let mut url = self.url.clone();
        url.set_query(Some(&others.join("&")));
        url
    }

    fn warn(&self, event: &str, cause: &str) {
        let server = self.url.host_str().unwrap_or_default();
        host::warn(format_args!("cannot ping {server} with the run's {event}: {cause}"));
    }
}

/// Parsing has escaped the braces of `{name}` in a path, but not in a query.
fn with_name(url: &Url, name: &str) -> Url {
    let name = utf8_percent_encode(name, ESCAPED).to_string();
    let text = url.as_str().replace("%7Bname%7D", "{name}").replace("{name}", &name);
    Url::parse(&text).unwrap_or_else(|_| url.clone())
}

/// The output and then the error. It must be UTF-8, since healthchecks' keyword filters decode it.
fn report(output: &[u8], error: Option<&str>) -> String {
    let mut text = String::from_utf8_lossy(output).into_owned();
    if let Some(error) = error {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &format!("joblock: {error}\n");
    }
    text
}

/// The server keeps a body's first bytes, and the cause of a failure is in the last.
fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}
