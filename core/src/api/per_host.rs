//! Finding the jobs that `--per-host` has made of a name.

use super::{monitor, slots};
use crate::model::content::Content;
use crate::model::look::Look;
use crate::model::name;
use crate::model::notes::Notes;
use crate::store::Session;
use crate::{Options, Result};

/// The names, and then each `NAME@HOST` that the store has of them.
pub fn with_hosts(names: &[&str], options: &Options) -> Result<Vec<String>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    Ok(with_hosts_in(&mut *monitor::store(names, options)?.open()?, names, options))
}

pub fn with_hosts_in(session: &mut dyn Session, names: &[&str], options: &Options) -> Vec<String> {
    let mut found = Vec::new();
    if !slots::is_one_lock(options) {
        // A store that cannot be listed still has the jobs that were named.
        let _ = session.list(&mut |look| {
            let is_wanted = |look: &Look| bare_name_of(look).is_some_and(|it| names.contains(&it));
            found.extend(look.ok().filter(is_wanted).map(|look| look.whole_name().to_owned()));
        });
    }
    found.retain(|job| !names.contains(&job.as_str()));
    found.sort();
    names.iter().map(|&name| name.to_owned()).chain(found).collect()
}

fn bare_name_of(look: &Look) -> Option<&str> {
    let Notes { declaration, pause, tally, .. } = &look.notes;
    let is_expected = declaration.is_some() || pause.is_some() || tally.is_some();
    let is_a_job = is_expected || look.holder.exists() || look.content != Content::Blank;
    name::bare(look.whole_name()).filter(|_| is_a_job)
}
