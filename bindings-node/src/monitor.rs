//! The calls that take no lock for any work.

use joblock::host::{self, OptionSpec, Value};
use joblock::{Attempt, Pause, Status};
use napi::Env;
use napi::bindgen_prelude::Object;
use napi_derive::napi;

use crate::answer::{self, Answer, Problem, Reply};
use crate::options::Given;
use crate::threads;

#[napi]
pub const VERSION: &str = joblock::VERSION;

#[napi(string_enum = "camelCase")]
pub enum Call {
    Status,
    Statuses,
    History,
    Output,
    Declare,
    Forget,
    Pause,
    PauseAll,
    Resume,
    ResumeAll,
}

/// `name` is empty in a call about every job.
#[napi]
pub fn call(env: &Env, call: Call, name: String, given: Given) -> napi::Result<Object<'_>> {
    let (reply, promise) = Reply::new(env)?;
    threads::spawn(move || reply.send(|| make(call, &name, given)))?;
    Ok(promise)
}

fn make(call: Call, name: &str, mut given: Given) -> Answer {
    let place = |given: Given| given.read(OptionSpec::is_place);
    let look = |given: Given| given.read(OptionSpec::is_for_status);
    Ok(match call {
        Call::Status => answer::status(&joblock::status(name, &look(given)?)?),
        Call::Statuses => list(&host::readable_statuses(&look(given)?)?),
        Call::History => {
            let runs = joblock::history(name, &place(given)?)?;
            runs.iter().map(|run| answer::fields(run, run.to_json())).collect()
        }
        Call::Output => {
            let output = joblock::output(name, run_number(&mut given)?, &place(given)?)?;
            output.as_deref().map(String::from_utf8_lossy).into()
        }
        Call::Declare => joblock::declare(name, &given.read(OptionSpec::is_for_declaring)?)?.into(),
        Call::Forget => match joblock::forget(name, &place(given)?)? {
            Attempt::Won(was_known) => was_known.into(),
            Attempt::Busy(holder) => return Err(Problem::busy(&holder)),
        },
        Call::Pause => list(&joblock::pause(name, &pause(&mut given)?, &place(given)?)?),
        Call::PauseAll => list(&joblock::pause_all(&pause(&mut given)?, &place(given)?)?),
        Call::Resume => joblock::resume(name, &place(given)?)?.into(),
        Call::ResumeAll => joblock::resume_all(&place(given)?)?.into(),
    })
}

fn list(statuses: &[Status]) -> serde_json::Value {
    statuses.iter().map(answer::status).collect()
}

fn run_number(given: &mut Given) -> Result<Option<u64>, Problem> {
    match given.take("run") {
        None => Ok(None),
        Some(Value::Integer(number @ 0..)) => Ok(Some(number.unsigned_abs())),
        Some(_) => Err(Problem::invalid("invalid run: expected a run's number".into())),
    }
}

fn pause(given: &mut Given) -> Result<Pause, Problem> {
    let mut pause = Pause::new();
    if let Some(duration) = given.take("for") {
        let explain = |error| Problem::invalid(format!("invalid for: {error}"));
        pause = pause.duration(duration.duration().map_err(explain)?);
    }
    match given.take("reason") {
        None => Ok(pause),
        Some(Value::Text(reason)) => Ok(pause.reason(reason.to_string_lossy())),
        Some(_) => Err(Problem::invalid("invalid reason: expected text".into())),
    }
}
