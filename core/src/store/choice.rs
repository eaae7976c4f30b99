//! Which store the options mean. Every process of an account must reach the same answer.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use super::{FileStore, Store, default, host_file};
use crate::model::options::spelling::spelled;
use crate::{Error, Options, Result, sys};

/// Each database, and the other names that frameworks have for it.
const SCHEMES: [(&str, &[&str]); 2] = [
    ("mysql", &["mariadb", "mysql2", "trilogy", "pdo-mysql", "pdo_mysql"]),
    ("postgres", &["postgresql", "pgsql", "psql", "postgis", "pdo-pgsql", "pdo_pgsql"]),
];

pub fn choose(options: &Options) -> Result<Arc<dyn Store>> {
    let inherited = match (&options.store, &options.path) {
        (None, None) => inherited()?,
        _ => None,
    };
    let store = options.store.as_deref().or(inherited.as_deref());
    let text = store.map(OsStr::to_string_lossy);
    if let Some(text) = &text {
        check_spelling("store", text)?;
        if let Some(scheme) = scheme_of(text)? {
            return match options.path {
                Some(_) => Err(Error::invalid(spelled(
                    "[path] names a file, so it cannot be used with a database store",
                ))),
                None => database(scheme, text, options),
            };
        }
    }
    if options.key.is_some() {
        return Err(Error::invalid(spelled(
            "[key] names a lock in a database, but the store is a directory",
        )));
    }
    Ok(Arc::new(match (&options.path, store) {
        (Some(path), _) => {
            check_spelling("path", &path.to_string_lossy())?;
            FileStore::of_file(path)?
        }
        (None, Some(directory)) => FileStore::in_directory(directory.as_ref())?,
        (None, None) => default::store()?,
    }))
}

/// The store that the environment names, or else the host.
fn inherited() -> Result<Option<OsString>> {
    match (std::env::var_os("JOBLOCK_STORE"), sys::HOST_STORE_FILE) {
        (Some(store), _) if !store.is_empty() => check_variable(store).map(Some),
        (_, Some(file)) => Ok(host_file::read(file.as_ref())?.map(OsString::from)),
        (_, None) => Ok(None),
    }
}

/// Cron and a shell start in different directories, and would each get a store of their own.
fn check_variable(store: OsString) -> Result<OsString> {
    let text = store.to_string_lossy();
    check_spelling("store", &text)?;
    if scheme_of(&text)?.is_none() && !Path::new(&store).has_root() {
        return Err(Error::invalid(format_args!(
            "JOBLOCK_STORE is the relative path \"{text}\", which would give each working \
             directory its own locks: make it absolute"
        )));
    }
    Ok(store)
}

impl Options {
    /// For a runtime that keeps variables apart from the process's: what `JOBLOCK_STORE` is there.
    #[doc(hidden)]
    pub fn or_store_variable(self, value: OsString) -> Result<Self> {
        if self.store.is_some() || self.path.is_some() {
            return Ok(self);
        }
        Ok(self.store(check_variable(value)?))
    }
}

#[allow(unused_variables, reason = "a build may have no database store")]
fn database(scheme: &str, url: &str, options: &Options) -> Result<Arc<dyn Store>> {
    match scheme {
        #[cfg(feature = "mysql")]
        "mysql" => super::db::store(&super::db::mysql::DIALECT, url, options),
        #[cfg(feature = "postgres")]
        "postgres" => super::db::store(&super::db::postgres::DIALECT, url, options),
        _ => Err(Error::invalid(format_args!(
            "this build of joblock has no {scheme}:// store: see its features mysql and postgres"
        ))),
    }
}

/// Refuses the slips that would quietly name another directory, and so split one lock in two: a
/// CRLF or a space from an environment file, or quotes and a `~` that no shell has seen.
fn check_spelling(option: &str, value: &str) -> Result<()> {
    let problem = if value.is_empty() {
        "is empty"
    } else if value.contains(char::is_control) {
        "has a line ending or another control character in it"
    } else if value.trim() != value {
        "starts or ends with a space"
    } else if value.starts_with('\u{feff}') {
        "starts with a byte order mark"
    } else if value.starts_with(['"', '\'']) {
        "starts with a quotation mark"
    } else if value.starts_with(['~', '$']) {
        "starts with a ~ or a variable, which only a shell expands"
    } else {
        return Ok(());
    };
    // A malformed URL could keep its password from being masked.
    let shown =
        if value.contains([':', '@', '=']) { String::new() } else { format!(" \"{value}\"") };
    Err(Error::invalid(format_args!("the {option}{shown} {problem}")))
}

/// The database that a URL is for, or `None` for a directory.
fn scheme_of(store: &str) -> Result<Option<&'static str>> {
    let (start, rest) = store.split_once(':').unwrap_or_default();
    let is_plainly_a_path = store.starts_with('.') || Path::new(store).has_root();
    // SQLAlchemy names its driver too, as in `postgresql+psycopg`.
    let word = start.split('+').next().unwrap_or_default().to_ascii_lowercase();
    let known =
        SCHEMES.into_iter().find(|(scheme, others)| *scheme == word || others.contains(&&*word));
    match (known.map(|(scheme, _)| scheme), rest.starts_with("//")) {
        (Some(scheme), true) => Ok(Some(scheme)),
        (Some(scheme), false) => {
            Err(Error::invalid(format_args!("a store URL starts with {scheme}://")))
        }
        (None, _) if rest.contains("://") || rest.starts_with("//") => {
            Err(Error::invalid(format_args!(
                "unknown store scheme \"{start}\": use a directory, or a mysql or postgres URL"
            )))
        }
        // As a directory, a connection string would give each host a lock of its own.
        (None, _) if store.contains([':', '@', '=']) && !is_plainly_a_path => Err(Error::invalid(
            "the store looks like a connection string: write a URL such as \
             postgres://USER:PASSWORD@HOST/DATABASE, or start a directory with ./",
        )),
        (None, _) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_mistyped_store_is_refused_with_its_cause() {
        for (store, cause) in [
            ("redis://me:s3cret@127.0.0.1/0", "unknown store scheme \"redis\""),
            ("mysql:/me:s3cret@127.0.0.1/db", "mysql://"),
            ("pgsql:host=db;password=s3cret", "postgres://"),
            ("host=db password=s3cret", "connection string"),
            ("me:s3cret@tcp(db)/shop", "connection string"),
            ("locks\r", "line ending"),
            ("locks ", "space"),
            ("\u{feff}/locks", "byte order mark"),
            ("~/locks", "only a shell expands"),
            ("\"postgres://me:s3cret@127.0.0.1/db\"", "quotation mark"),
        ] {
            let error = choose(&Options::new().store(store)).err().expect(store);
            let message = error.to_string();
            assert_eq!(error.kind(), ErrorKind::Invalid, "{message}");
            assert!(message.contains(cause) && !message.contains("s3cret"), "{message}");
        }
    }
}
