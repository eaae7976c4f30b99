//! The channels of `joblock watch`, and how each takes a message.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::process::Command;

use url::Url;

use super::message::Message;
use super::sentence::Errors;
use crate::notify::{http, program};

/// Where systems keep sendmail. Cron's `PATH` has neither.
const SENDMAIL_DIRECTORIES: &str = ":/usr/sbin:/usr/lib";

pub enum Recipient {
    Output,
    Mail(String),
    Webhook(Url),
    Exec(OsString),
}

impl Recipient {
    /// Each once, and in the same order on every host, since a pass locks them in that order.
    pub fn all(mail: &[String], webhooks: &[Url], lines: &[OsString]) -> Vec<Self> {
        let all = (mail.iter().cloned().map(Self::Mail))
            .chain(webhooks.iter().cloned().map(Self::Webhook))
            .chain(lines.iter().cloned().map(Self::Exec));
        let all: BTreeMap<_, _> = all.map(|recipient| (recipient.address(), recipient)).collect();
        if all.is_empty() { vec![Self::Output] } else { all.into_values().collect() }
    }

    /// What makes it the same channel on another host. It may be a secret.
    pub fn address(&self) -> String {
        match self {
            // Somebody who tries the command by hand must not use up cron's news.
            Self::Output if io::stdout().is_terminal() => "terminal".into(),
            Self::Output => "output".into(),
            Self::Mail(address) => format!("mail {}", address.to_lowercase()),
            Self::Webhook(url) => format!("webhook {url}"),
            Self::Exec(line) => format!("exec {}", line.display()),
        }
    }

    /// What a job said or printed may be a secret, so joblock itself never sends it off the host.
    pub fn errors(&self) -> Errors {
        match self {
            Self::Output | Self::Exec(_) => Errors::Whole,
            Self::Mail(_) | Self::Webhook(_) => Errors::Gist,
        }
    }

    pub fn deliver(&self, message: &Message) -> Result<(), String> {
        let delivered = match self {
            Self::Output => print(&message.text),
            Self::Mail(address) => mail(address, message),
            Self::Webhook(url) => return http::post_json(url, &message.to_json()),
            Self::Exec(line) => program::run(&mut program::shell(line), message.to_json().into()),
        };
        delivered.map_err(|cause| cause.to_string())
    }
}

impl Display for Recipient {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Output => "standard output",
            Self::Mail(address) => address,
            Self::Webhook(url) => url.host_str().unwrap_or_default(),
            Self::Exec(_) => "the --exec command",
        })
    }
}

fn print(text: &str) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(text.as_bytes())?;
    output.flush()
}

fn mail(address: &str, message: &Message) -> io::Result<()> {
    let letter = format!(
        "To: {address}\n\
         Subject: joblock: {}\n\
         Auto-Submitted: auto-generated\n\
         MIME-Version: 1.0\n\
         Content-Type: text/plain; charset=UTF-8\n\
         Content-Transfer-Encoding: 8bit\n\
         \n{}",
        message.subject, message.text
    );
    let mut sendmail = Command::new("sendmail");
    if cfg!(unix) {
        let mut path = std::env::var_os("PATH").unwrap_or("/usr/bin".into());
        path.push(SENDMAIL_DIRECTORIES);
        sendmail.env("PATH", path);
    }
    // Without -i, a line that is only a dot would end the letter.
    program::run(sendmail.args(["-i", address]), letter.into()).map_err(|cause| {
        io::Error::other(match cause.kind() {
            io::ErrorKind::NotFound => {
                "there is no sendmail: install a mailer, such as msmtp".into()
            }
            _ => format!("sendmail failed: {cause}"),
        })
    })
}
