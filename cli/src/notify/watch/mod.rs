//! `joblock watch`: one pass over the store, and a message for each channel that has news.

mod message;
mod recipient;
mod sentence;

use std::env;
use std::time::Duration;

use joblock::ErrorKind;
use joblock::host::{self, Policy, Watcher};
use url::Url;

use self::message::Message;
use self::recipient::Recipient;
use super::ended::Ended;
use super::outage::Outage;
use super::ping::Ping;
use crate::args::{SecretUrl, Watch};
use crate::exit::{Exit, OWN_ERROR};
use crate::output::messages::say;

/// Every host's cron starts its pass in the same second. One that is kept waiting for longer leaves
/// the news to the pass that has the channel.
const PATIENCE: Duration = Duration::from_secs(5);

pub fn watch(wanted: &Watch) -> Exit {
    let webhooks = given_or(&wanted.webhook, "JOBLOCK_WEBHOOK")?;
    let pings = given_or(&wanted.pings.ping, "JOBLOCK_PING")?;
    for name in &wanted.jobs.names {
        host::check_name(name)?;
    }
    let recipients = Recipient::all(&wanted.mail, &webhooks, &wanted.exec);
    let mut pass = Pass { wanted, undelivered: false, undeclared: Vec::new(), trouble: None };
    #[cfg(unix)]
    if let Some(file) = &wanted.crontab {
        pass.sync(file.as_deref());
    }
    let options = wanted.jobs.limits.add_to(wanted.jobs.place.options());
    match Watcher::new(&wanted.jobs.names, &options) {
        Ok(watcher) => pass.tell_all(&watcher, &recipients),
        Err(error) if error.kind() == ErrorKind::Invalid => return Err(error.into()),
        Err(error) => {
            for recipient in &recipients {
                pass.tell_of_outage(recipient, "the default store", &error);
            }
        }
    }

    let undelivered = pass.undelivered.then(|| "a message could not be delivered".to_owned());
    let error = pass.trouble.or(undelivered);
    for url in &pings {
        Ping::new(url, "watch", &wanted.pings).end(&Ended::of_our_own(error.as_deref()));
    }
    Ok(if pass.undelivered { OWN_ERROR } else { 0 })
}

/// The flag's URLs, or else the variable's.
fn given_or(given: &[Url], variable: &str) -> Result<Vec<Url>, String> {
    if !given.is_empty() {
        return Ok(given.to_vec());
    }
    let value = env::var_os(variable).unwrap_or_default();
    let parse = |text| SecretUrl::parse(text).map_err(|it| format!("the {variable} URL {it}"));
    value.to_string_lossy().split_whitespace().map(parse).collect()
}

struct Pass<'a> {
    wanted: &'a Watch,
    undelivered: bool,
    /// The crontab's lines whose missed runs cannot be noticed.
    undeclared: Vec<String>,
    /// Why the store could not be used.
    trouble: Option<String>,
}

impl Pass<'_> {
    /// A line that cannot be declared must not keep the other jobs' news from anyone.
    #[cfg(unix)]
    fn sync(&mut self, crontab: Option<&std::path::Path>) {
        let problems = crate::crontab::sync_for_watch(crontab);
        let Some(first) = problems.first() else { return };
        self.trouble = Some(first.clone());
        let mut outage = Outage::of(&["crontab", first]);
        if outage.is_due() || std::io::IsTerminal::is_terminal(&std::io::stderr()) {
            problems.iter().for_each(say);
            outage.note_told();
        }
        self.undeclared = problems;
    }

    fn tell_all(&mut self, watcher: &Watcher, recipients: &[Recipient]) {
        let place = watcher.place();
        let mut channels = Vec::new();
        for recipient in recipients {
            match watcher.channel(&recipient.address(), PATIENCE) {
                Ok(Some(channel)) => channels.push((recipient, channel)),
                Ok(None) => {}
                Err(error) => self.tell_of_outage(recipient, &place, &error),
            }
        }
        if channels.is_empty() {
            return;
        }
        let mut survey = watcher.survey();
        // Whoever gave a channel may never read what is printed.
        let is_printed = matches!(recipients, [Recipient::Output]);
        if !is_printed && let Ok(survey) = &mut survey {
            survey.faults.append(&mut self.undeclared);
        }
        for (recipient, mut channel) in channels {
            let survey = survey.as_ref().map_err(Clone::clone);
            match survey.and_then(|survey| self.tell(recipient, watcher, &mut channel, survey)) {
                Ok(()) => self.tell_of_end_of_outage(recipient, &place),
                Err(error) => self.tell_of_outage(recipient, &place, &error),
            }
        }
    }

    fn tell(
        &mut self,
        recipient: &Recipient,
        watcher: &Watcher,
        channel: &mut host::Channel,
        survey: &host::Survey,
    ) -> joblock::Result<()> {
        let policy = Policy { failures: self.wanted.failures, remind: self.wanted.remind };
        let notices = watcher.news(channel, survey, policy)?;
        if notices.is_empty() {
            return Ok(());
        }
        let message = Message::of_news(&notices, watcher, recipient.errors());
        if self.deliver(recipient, &message) {
            channel.settle()?;
        }
        Ok(())
    }

    fn tell_of_outage(&mut self, recipient: &Recipient, place: &str, error: &joblock::Error) {
        self.trouble = Some(error.to_string());
        let mut outage = Outage::of(&[place, &recipient.address()]);
        if outage.is_due() && self.deliver(recipient, &Message::of_outage(place, Some(error))) {
            outage.note_told();
        }
    }

    fn tell_of_end_of_outage(&mut self, recipient: &Recipient, place: &str) {
        if let Some(mut outage) = Outage::ongoing(&[place, &recipient.address()])
            && self.deliver(recipient, &Message::of_outage(place, None))
        {
            outage.note_over();
        }
    }

    fn deliver(&mut self, recipient: &Recipient, message: &Message) -> bool {
        let Err(cause) = recipient.deliver(message) else { return true };
        // Cron mails this, which may be the only way left to tell anyone.
        say(format_args!("cannot tell {recipient} that {}: {cause}", message.subject));
        self.undelivered = true;
        false
    }
}
