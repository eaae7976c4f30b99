//! Finding the jobs that `--per-host` has made of a name.

use super::{monitor, slots};
use crate::model::content::Content;
use crate::model::look::Look;
use crate::model::name;
use crate::store::Session;
use crate::{Options, Result};

/// The names, and then each `NAME@HOST` that the store has of them.
pub fn with_hosts(names: &[&str], options: &Options) -> Result<Vec<String>> {
    Ok(with_hosts_in(&mut *monitor::store(names, options)?.open()?, names, options))
}

pub fn with_hosts_in(session: &mut dyn Session, names: &[&str], options: &Options) -> Vec<String> {
    let mut found = Vec::new();
    if !names.is_empty() && !slots::is_one_lock(options) {
        // A store that cannot be listed still has the jobs that were named.
        let _ = session.list(&mut |look| {
            let is_wanted =
                |look: &Look| name_without_host(look).is_some_and(|it| names.contains(&it));
            found.extend(look.ok().filter(is_wanted).map(|look| look.name));
        });
    }
    found.retain(|job| !names.contains(&job.as_str()));
    found.sort();
    names.iter().map(|&name| name.to_owned()).chain(found).collect()
}

/// A job such as `mail@example.com` is told from a host's by where it has run.
fn name_without_host(look: &Look) -> Option<&str> {
    let (name, host) = name::as_on_host(&look.name)?;
    let is_of_that_host = match look.content.record().and_then(|record| record.host.as_deref()) {
        Some(last_host) => last_host == host,
        None => {
            let is_expected = look.notes.declaration.is_some() || look.notes.pause.is_some();
            is_expected || look.holder.exists() || look.content != Content::Blank
        }
    };
    is_of_that_host.then_some(name)
}
