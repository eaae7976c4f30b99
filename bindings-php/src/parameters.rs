//! Parameters: declaring them to PHP, and reading what a function was called with.

use ext_php_rs::args::Arg;
use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::flags::DataType;
use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::{self, ExecuteData};
use joblock::host::{self, OptionSpec};
use joblock::{Options, Pause};

use crate::argument::{Argument, already_thrown};
use crate::environment;
use crate::errors::throw;
use crate::spelling::{self, Declared};

unsafe extern "C" {
    fn zend_wrong_parameters_count_error(least: u32, most: u32);
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Name,
    Work,
    OnBusy,
    For,
    Reason,
    Run,
    Option(&'static OptionSpec),
}

impl Parameter {
    fn name(self) -> String {
        match self {
            Self::Name => "name".into(),
            Self::Work => "work".into(),
            Self::OnBusy => "onBusy".into(),
            Self::For => "for".into(),
            Self::Reason => "reason".into(),
            Self::Run => "run".into(),
            Self::Option(option) => spelling::name(option),
        }
    }

    fn data_type(self) -> DataType {
        match self {
            Self::Name | Self::Reason => DataType::String,
            Self::Work | Self::OnBusy => DataType::Callable,
            Self::For => DataType::Mixed,
            Self::Run => DataType::Long,
            Self::Option(option) => match spelling::declared_type(option) {
                Declared::String => DataType::String,
                Declared::Bool => DataType::Bool,
                Declared::Int => DataType::Long,
                Declared::Mixed => DataType::Mixed,
            },
        }
    }

    /// As PHP source. A required parameter has none.
    fn default(self) -> Option<&'static str> {
        match self {
            Self::Name | Self::Work => None,
            Self::OnBusy | Self::For | Self::Reason | Self::Run => Some("null"),
            Self::Option(option) => Some(spelling::default(option)),
        }
    }

    fn is_default(self, value: &Zval) -> bool {
        match self.default() {
            None => false,
            Some("null") => value.is_null(),
            Some("true") => value.is_true(),
            Some("false") => value.is_false(),
            Some(number) => value.long().is_some_and(|given| number.parse() == Ok(given)),
        }
    }
}

/// Which of the core's options a function takes.
#[derive(Clone, Copy)]
pub enum Takes {
    All,
    ForDeclaring,
    ForStatus,
    /// Those that say where the lock is.
    Address,
    Nothing,
}

/// A function's own parameters, and then its options.
#[derive(Clone, Copy)]
pub struct Signature {
    pub own: &'static [Parameter],
    pub takes: Takes,
}

impl Signature {
    fn parameters(self) -> impl Iterator<Item = Parameter> {
        let options = host::OPTIONS.iter().filter(move |option| match self.takes {
            Takes::All => true,
            Takes::ForDeclaring => option.is_for_declaring(),
            Takes::ForStatus => option.is_for_status(),
            Takes::Address => option.is_place(),
            Takes::Nothing => false,
        });
        self.own.iter().copied().chain(options.map(Parameter::Option))
    }

    fn required(self) -> usize {
        self.own.iter().filter(|parameter| parameter.default().is_none()).count()
    }

    pub fn declare(
        self,
        name: &str,
        handler: extern "C" fn(&mut ExecuteData, &mut Zval),
    ) -> FunctionBuilder<'static> {
        let mut function = FunctionBuilder::new(name, handler).required_args(self.required());
        for parameter in self.parameters() {
            let argument = Arg::new(parameter.name(), parameter.data_type());
            function = function.arg(match parameter.default() {
                None => argument,
                Some("null") => argument.allow_null().default("null"),
                Some(default) => argument.default(default),
            });
        }
        function
    }

    /// Runs a function's `body`, and returns its value or throws its error. A panic stops here.
    pub fn handle(
        self,
        call: &mut ExecuteData,
        result: &mut Zval,
        body: fn(Arguments) -> PhpResult<Zval>,
    ) {
        zend::run_handler(std::panic::AssertUnwindSafe(|| match self.read(call).and_then(body) {
            Ok(value) => *result = value,
            Err(exception) => exception.throw(),
        }));
    }

    /// The engine has matched named arguments to their places by now, and filled gaps with defaults.
    /// So an argument that has its default counts as not given.
    fn read(self, call: &mut ExecuteData) -> PhpResult<Arguments<'_>> {
        // SAFETY: in a call frame, this member of the union is the one in use.
        let count = unsafe { call.This.u2.num_args } as usize;
        let (least, most) = (self.required(), self.parameters().count());
        if !(least..=most).contains(&count) {
            // SAFETY: this only throws.
            unsafe { zend_wrong_parameters_count_error(least as u32, most as u32) };
            return Err(already_thrown());
        }
        let mut read = Arguments::default();
        for (index, parameter) in self.parameters().take(count).enumerate() {
            // SAFETY: the frame has `count` arguments, which live until the function returns.
            let value = unsafe { call.zend_call_arg(index) }.ok_or_else(already_thrown)?;
            if parameter.is_default(value) {
                continue;
            }
            let argument = Argument::new(value, index);
            match parameter {
                Parameter::Name => {
                    read.name = host::name_from_bytes(argument.bytes()?).map_err(throw)?;
                }
                Parameter::Work => read.work = Some(argument.callable()?),
                Parameter::OnBusy => read.on_busy = Some(argument.callable()?),
                Parameter::For => read.pause = read.pause.duration(argument.duration()?),
                Parameter::Reason => read.pause = read.pause.reason(argument.text()?),
                Parameter::Run => read.run = Some(argument.run_number()?),
                Parameter::Option(option) => {
                    let value = argument.option(option.kind)?;
                    option.set(&mut read.options, value).map_err(throw)?;
                }
            }
        }
        if !matches!(self.takes, Takes::Nothing)
            && let Some(store) = environment::store()
        {
            read.options = read.options.or_store_variable(store).map_err(throw)?;
        }
        Ok(read)
    }
}

/// What a function was called with.
#[derive(Default)]
pub struct Arguments<'a> {
    pub name: &'a str,
    pub work: Option<&'a Zval>,
    pub on_busy: Option<&'a Zval>,
    pub pause: Pause,
    pub run: Option<u64>,
    pub options: Options,
}

/// Declares a PHP function whose arguments go to `$body`.
macro_rules! function {
    ($name:literal, $own:expr, $options:ident, $body:expr) => {{
        use $crate::parameters::{Signature, Takes};
        const SIGNATURE: Signature = Signature { own: &$own, takes: Takes::$options };
        extern "C" fn handler(
            call: &mut ext_php_rs::zend::ExecuteData,
            result: &mut ext_php_rs::types::Zval,
        ) {
            SIGNATURE.handle(call, result, $body);
        }
        SIGNATURE.declare($name, handler)
    }};
}
pub(crate) use function;
