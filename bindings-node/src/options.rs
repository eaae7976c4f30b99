//! Options, from JavaScript to the core.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use joblock::Options;
use joblock::host::{self, OPTIONS, OptionSpec, Value};
use napi::bindgen_prelude::Either4;
use napi_derive::napi;

use crate::answer::Problem;

/// The greatest whole number that a `number` holds exactly.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

static BY_NAME: LazyLock<BTreeMap<String, &OptionSpec>> =
    LazyLock::new(|| OPTIONS.iter().map(|spec| (spec.camel_case(), spec)).collect());

pub type Plain = Either4<String, f64, bool, Vec<String>>;

/// A call's options as they were given, to be checked on a thread that may block.
#[napi(object, object_to_js = false)]
pub struct Given {
    pub options: BTreeMap<String, Plain>,
    /// From `process.env`, which in a worker is not the process's environment.
    pub store_variable: Option<String>,
}

impl Given {
    /// Takes out an option that is the call's own, and not the table's.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.options.remove(name).map(value)
    }

    /// The options of a call that `takes` these rows of the table.
    pub fn read(self, takes: fn(&OptionSpec) -> bool) -> Result<Options, Problem> {
        host::spell_options_with(OptionSpec::camel_case);
        let mut options = Options::new();
        for (name, given) in self.options {
            let Some(spec) = BY_NAME.get(&name).filter(|spec| takes(spec)) else {
                return Err(unknown(&name, takes));
            };
            spec.set(&mut options, value(given))?;
        }
        match self.store_variable {
            Some(store) => Ok(options.or_store_variable(store.into())?),
            None => Ok(options),
        }
    }
}

fn unknown(name: &str, takes: fn(&OptionSpec) -> bool) -> Problem {
    let taken = OPTIONS.iter().filter(|spec| takes(spec));
    let known: Vec<_> = taken.map(OptionSpec::camel_case).collect();
    let (name, known) = (host::printable(name), known.join(", "));
    Problem::invalid(format!("this call has no option {name}; among its options are {known}"))
}

fn value(plain: Plain) -> Value {
    match plain {
        Plain::A(text) => Value::Text(text.into()),
        Plain::B(number) if number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER => {
            Value::Integer(number as i64)
        }
        Plain::B(number) => Value::Seconds(number),
        Plain::C(flag) => Value::Flag(flag),
        Plain::D(texts) => Value::List(texts),
    }
}
