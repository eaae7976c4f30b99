//! The macro that turns the table's rows into code.

/// Makes of each row a field of `Options`, its builder method, and its entry in `OPTIONS`. A row
/// with a default also gets the method that reads the field or else gives that default.
macro_rules! define_options {
    (
        $(#[$attribute:meta])*
        pub struct Options { $($visibility:vis $field:ident: $field_type:ty,)* }
        $(
            $(#[doc = $help:literal])+
            $name:ident($argument:ty) $(.$convert:ident())? -> $stored:ty,
            $kind:ident, for $applies_to:ident $(, $reader:ident() or $default:literal)?;
        )+
    ) => {
        $(#[$attribute])*
        pub struct Options {
            $(pub(crate) $name: Option<$stored>,)+
            $($visibility $field: $field_type,)*
        }

        impl Options {$(
            $(#[doc = $help])+
            pub fn $name(mut self, $name: $argument) -> Self {
                self.$name = Some($name $(.$convert())?);
                self
            }

            $(pub(crate) fn $reader(&self) -> $stored {
                self.$name.unwrap_or(define_options!(@default $kind $default))
            })?
        )+}

        /// Leaves out the store, whose URL may hold a password.
        impl std::fmt::Debug for Options {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                let mut shown = formatter.debug_struct("Options");
                $(if stringify!($name) != "store" {
                    shown.field(stringify!($name), &self.$name);
                })+
                shown.finish_non_exhaustive()
            }
        }

        /// Every option, in the order of the table.
        pub static OPTIONS: &[OptionSpec] = &[$(OptionSpec {
            name: stringify!($name),
            kind: OptionKind::$kind,
            default: define_options!(@text $($default)?),
            help: &[$($help.trim_ascii()),+],
            applies_to: AppliesTo::$applies_to,
            assign: |options, value| {
                options.$name = Some(define_options!(@read $kind)(value)?.into());
                Ok(())
            },
        }),+];
    };

    (@default Duration $seconds:literal) => { Duration::from_secs($seconds) };
    (@default $kind:ident $default:literal) => { $default };

    (@text) => { None };
    (@text $default:literal) => { Some(stringify!($default)) };

    (@read Path) => { Value::path };
    (@read Key) => { Value::text };
    (@read Duration) => { Value::duration };
    (@read Flag) => { Value::flag };
    (@read Count) => { Value::count };
    (@read Period) => { Value::period };
    (@read Time) => { Value::time };
    (@read Schedule) => { Value::schedule };
    (@read Zone) => { Value::zone };
}

pub(super) use define_options;
