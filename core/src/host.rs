//! For the front ends in this repository: what they need beyond the lock itself. Like everything
//! that is hidden from the reference, it may change in any release.

pub use crate::api::control::foresee::foresee;
pub use crate::api::control::pause::{all_holders, pause_each, resume_each};
pub use crate::api::control::stop::{
    announce_signals, record_stop, request_stop, time_before_signals,
};
pub use crate::api::handle::current_in;
pub use crate::api::instance::{Claim, Denial, claim_adoption, claim_instance, warn_of_refusal};
pub use crate::api::monitor::{
    Survey, nearest_name, output_of_run, readable_statuses, schema, survey, survey_every_slot,
    visit_histories,
};
pub use crate::api::own_wrapper::wrapper_holds;
pub use crate::api::per_host::with_hosts;
pub use crate::api::request::Request;
pub use crate::api::watch::{Channel, Watcher};
pub use crate::api::wrapped::WrappedJob;
pub use crate::model::declaration::Gap;
pub use crate::model::fields::{Field, Fields, fields};
pub use crate::model::history::{FEWEST_KEPT_RUNS, Output};
pub use crate::model::name::{
    bare as bare_name, check as check_name, covers as name_covers, name_from_bytes,
    of_file as name_of_file, on_host,
};
pub use crate::model::notes::{SOONEST_DEFAULT_STALL, Stop};
pub use crate::model::options::spelling::spell_options_with;
pub use crate::model::options::table::{OPTIONS, OptionKind, OptionSpec, Value, set_option};
pub use crate::model::schedule::Timetable;
pub use crate::model::token::Token;
pub use crate::model::told::{Change, Entry, Notice, Policy};
pub use crate::model::zone::Zone;
pub use crate::process::Scope;
pub use crate::process::exit::{
    EXIT_IN_SIGNAL_HANDLER, EXIT_OF_OTHER_WORK, end_request, record_exit, report_exit,
};
pub use crate::run::Outcome;
pub use crate::store::Timing;
#[cfg(fuzzing)]
pub use crate::store::fuzz;
#[cfg(unix)]
pub use crate::store::has_a_store;
#[cfg(unix)]
pub use crate::sys::{Account, own_uid};
pub use crate::sys::{SEES_EXIT_CODE, host_name, is_alive, processes_holding};
pub use crate::text::{
    age, format_time, gist, mask_passwords, parse_duration, parse_time, printable, printable_json,
    seconds,
};
pub use crate::warning::{collect_warnings, warn, warn_if_terminal};

/// Why it is an error for work to return a coroutine or a generator.
pub const DEFERRED_WORK: &str = "the work returned something unfinished, such as a generator, a future or a promise, \
    which would run after the lock is released: finish it inside the work";

/// Refuses options that could never start a run, without looking for the store.
pub fn check_options(options: &crate::Options) -> crate::Result<()> {
    options.check()?;
    options.once_per.as_ref().map_or(Ok(()), |period| period.edges().map(drop))
}

/// Which of a binding's error classes `error` belongs to.
pub fn class_of(error: &crate::Error) -> &'static str {
    match error.kind() {
        crate::ErrorKind::Invalid => "invalid",
        crate::ErrorKind::Lost => "lost",
        _ => "store",
    }
}
