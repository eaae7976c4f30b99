//! `--ping`: the protocols of healthchecks and Uptime Kuma.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use joblock::host;
use ureq::http::HeaderMap;
use url::Url;
use uuid::Uuid;

use super::{Ended, http};
use crate::job;

/// How many bytes of a body healthchecks keeps, unless it says otherwise.
const USUAL_BODY_LIMIT: usize = 10_000;
/// Uptime Kuma takes its message in the URL, which servers limit.
const KUMA_MESSAGE_LENGTH: usize = 250;
/// Some versions of Uptime Kuma refuse a push that gives a longer time.
const KUMA_LONGEST_TIME: Duration = Duration::from_secs(86_400);

/// The pings of one run.
pub struct Ping<'a> {
    url: &'a Url,
    /// Whether what the job printed may leave the host.
    sends_output: bool,
    /// Pairs this run's end with its start.
    run_id: Uuid,
    started: Instant,
    start_answer: Option<Receiver<Result<HeaderMap, String>>>,
}

impl<'a> Ping<'a> {
    pub fn new(url: &'a Url, sends_output: bool) -> Self {
        Self {
            url,
            sends_output,
            run_id: Uuid::new_v4(),
            started: Instant::now(),
            start_answer: None,
        }
    }

    /// Reports the start in the background. Uptime Kuma would take that for a success.
    pub fn start(&mut self) {
        self.started = Instant::now();
        if !self.is_kuma() {
            let url = self.healthchecks_url("start");
            let (sender, answer) = mpsc::channel();
            // Without a thread only the start goes unreported, and the end matters more.
            let _ = job::spawn_thread(move || drop(sender.send(http::send(&url, Some("")))));
            self.start_answer = Some(answer);
        }
    }

    pub fn end(mut self, ended: &Ended) {
        let sent = if self.is_kuma() {
            http::send(&self.kuma_url(ended), None)
        } else {
            // A start that arrived after its end would leave the check waiting for another end.
            let body_limit = self.await_start().unwrap_or(USUAL_BODY_LIMIT);
            let outcome = match (&ended.error, ended.exit_code) {
                (None, _) => "0".into(),
                (Some(_), code @ 1..=255) => code.to_string(),
                (Some(_), _) => "fail".into(),
            };
            let output = if self.sends_output { ended.output } else { &[] };
            let report = report(output, self.error_of(ended));
            http::send(&self.healthchecks_url(&outcome), Some(tail(&report, body_limit)))
        };
        if let Err(cause) = sent {
            self.warn("end", &cause);
        }
    }

    /// Answers the server's limit on a body, if it gave one.
    fn await_start(&mut self) -> Option<usize> {
        match self.start_answer.take()?.recv().ok()? {
            Ok(headers) => headers.get("Ping-Body-Limit")?.to_str().ok()?.parse().ok(),
            Err(cause) => {
                self.warn("start", &cause);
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

    fn healthchecks_url(&self, event: &str) -> Url {
        let mut url = self.url_without(&["rid"]);
        url.set_path(&format!("{}/{event}", self.url.path().trim_end_matches('/')));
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

    fn url_without(&self, keys: &[&str]) -> Url {
        let others = self.url.query_pairs().filter(|(key, _)| !keys.contains(&key.as_ref()));
        let mut url = self.url.clone();
        url.query_pairs_mut().clear().extend_pairs(others);
        url
    }

    fn warn(&self, event: &str, cause: &str) {
        let server = self.url.host_str().unwrap_or_default();
        host::warn(format_args!("cannot ping {server} with the run's {event}: {cause}"));
    }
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
