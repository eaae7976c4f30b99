//! `joblock forget`.

use joblock::host::{self, printable};
use joblock::{Attempt, Options};

use crate::args::Forget;
use crate::exit::{Exit, OWN_ERROR};
use crate::output::messages::say;
use crate::report::{Survey, print};

pub fn forget(wanted: &Forget) -> Exit {
    let options = wanted.place.options();
    if wanted.matching.patterns.is_empty() {
        return forget_each(&wanted.names, &options, |_| Ok(()));
    }
    let survey = Survey::take(&[], &options)?.narrowed(&wanted.matching);
    survey.say_absences();
    let tell = |name: &str| {
        let line = format!("{name} in {}: forgotten", survey.store);
        print(|out| writeln!(out, "{}", printable(&line)))
    };
    Ok(forget_each(&survey.job_names(), &options, tell)?.max(survey.conclude()))
}

/// A job that is running does not keep the others from being forgotten.
fn forget_each(
    names: &[String],
    options: &Options,
    tell: impl Fn(&str) -> Result<(), String>,
) -> Exit {
    let mut code = 0;
    for name in names {
        match joblock::forget(name, options)? {
            Attempt::Won(true) => tell(name)?,
            Attempt::Won(false) => {
                let store = host::survey(&[name], options)?.store;
                say(format_args!("\"{name}\" has no record in {store}"));
            }
            Attempt::Busy(holder) => {
                say(format_args!("not forgotten: {}", holder.busy_message()));
                code = OWN_ERROR;
            }
        }
    }
    Ok(code)
}
