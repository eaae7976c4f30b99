//! What a promise of the addon's resolves to: a value or a problem, and the warnings.

use joblock::host::{self, Field, Fields};
use joblock::{Error, Status};
use napi::bindgen_prelude::Object;
use napi::{Env, JsDeferred};
use serde_json::{Value, json};

pub type Answer = Result<Value, Problem>;
type Resolver = Box<dyn FnOnce(Env) -> napi::Result<Value> + Send>;

/// The other end of a promise, for any thread. Until it is sent, it keeps the process alive.
pub struct Reply(JsDeferred<Value, Resolver>);

impl Reply {
    pub fn new(env: &Env) -> napi::Result<(Self, Object<'_>)> {
        let (deferred, promise) = env.create_deferred()?;
        Ok((Self(deferred), promise))
    }

    /// Resolves the promise with what `action` answers.
    pub fn send(self, action: impl FnOnce() -> Answer) {
        let (answer, warnings) = host::collect_warnings(action);
        let mut sent = match answer {
            Ok(value) => json!({ "value": value }),
            Err(Problem(problem)) => json!({ "problem": problem }),
        };
        if !warnings.is_empty() {
            sent["warnings"] = warnings.into();
        }
        self.0.resolve(Box::new(|_| Ok(sent)));
    }
}

/// An error that is yet to be thrown.
pub struct Problem(Value);

impl Problem {
    pub fn invalid(message: String) -> Self {
        Self(json!({ "kind": "invalid", "message": message }))
    }

    pub fn busy(status: &Status) -> Self {
        Self(json!({ "kind": "busy", "message": status.busy_message() }))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let kind = joblock::host::class_of(&error);
        Self(json!({ "kind": kind, "message": error.to_string(), "errno": error.raw_os_error() }))
    }
}

/// A status or a past run: its JSON, and which of the keys are times.
pub fn fields(of: &impl Fields, json: String) -> Value {
    let times = host::fields(of).into_iter().filter(|(_, field)| matches!(field, Field::Time(_)));
    let times: Vec<_> = times.map(|(key, _)| key).collect();
    json!({ "json": json, "times": times })
}

pub fn status(status: &Status) -> Value {
    fields(status, status.to_json())
}
