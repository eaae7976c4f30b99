//! What PostgreSQL's own client takes from its variables and from its files in the user's home.
//!
//! An application's URL may leave TLS and the password to those, and joblock must be no weaker with
//! the same URL. Which server and database are meant is the URL's alone: cron's environment is not
//! a shell's, and would split the lock.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Address, lookup, options};
use crate::store::db::tls::Mode;

/// Each variable that stands for an option of the URL, unless the URL has that option.
const OPTIONS: [(&str, &str); 6] = [
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
];

pub struct Environment<'a> {
    pub variables: &'a dyn Fn(&str) -> Option<OsString>,
    pub home: &'a dyn Fn() -> Option<PathBuf>,
}

impl Environment<'_> {
    pub const PROCESS: Environment<'static> =
        Environment { variables: &|name| std::env::var_os(name), home: &lookup::home };

    fn path(&self, variable: &str) -> Option<PathBuf> {
        (self.variables)(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    fn text(&self, variable: &str) -> Option<String> {
        Some(self.path(variable)?.to_string_lossy().into())
    }

    /// The directory of the certificates, and the password file.
    fn own_files(&self) -> Option<(PathBuf, PathBuf)> {
        if cfg!(windows) {
            let directory = self.path("APPDATA")?.join("postgresql");
            return Some((directory.clone(), directory.join("pgpass.conf")));
        }
        let home = (self.home)()?;
        Some((home.join(".postgresql"), home.join(".pgpass")))
    }

    /// Fills in what the URL, whose options are `query`, has left open.
    pub fn complete(&self, address: &mut Address, query: &str) -> Result<(), String> {
        self.refuse_what_is_lacking(address)?;
        for (variable, option) in OPTIONS {
            let Some(value) = self.text(variable) else { continue };
            if !options::has(query, option) {
                options::set_by_name(option, value, address)
                    .map_err(|problem| format!("with this {variable} {problem}"))?;
            }
        }
        let (directory, password_file) = self.own_files().unzip();
        address.password.take_if(|password| password.is_empty());
        address.password = address.password.take().or_else(|| self.text("PGPASSWORD"));
        address.password_file =
            address.password_file.take().or_else(|| self.path("PGPASSFILE")).or(password_file);

        let own_file = |name: &str| Some(directory.as_ref()?.join(name)).filter(|it| it.exists());
        self.choose_trust(address, || own_file("root.crt"))?;
        let tls = &mut address.tls;
        // A certificate that the URL does not name, and that is not there, is no error.
        if !options::has(query, "sslcert") {
            let named = tls.client_certificate.take();
            let file = named.or_else(|| own_file("postgresql.crt"));
            tls.client_certificate = file.filter(|file| file.exists());
        }
        if tls.client_certificate.is_some() {
            tls.client_key = tls.client_key.take().or_else(|| own_file("postgresql.key"));
        } else if !options::has(query, "sslkey") {
            tls.client_key = None;
        }
        let list = tls.revocation_file.take().or_else(|| own_file("root.crl"));
        tls.revocation_file = list.filter(|file| file.exists() || options::has(query, "sslcrl"));
        Ok(())
    }

    fn refuse_what_is_lacking(&self, address: &Address) -> Result<(), String> {
        let is_set = |variable| self.path(variable).is_some();
        let is_socket = address.socket.is_some();
        let problem = if is_socket && is_set("PGREQUIREPEER") {
            "PGREQUIREPEER: joblock does not check who owns a socket, so unset it"
        } else if is_socket {
            return Ok(());
        } else if self.text("PGGSSENCMODE").as_deref() == Some("require") {
            "PGGSSENCMODE=require: joblock has no Kerberos, so unset it and use TLS"
        } else if is_set("PGSSLCRLDIR") {
            "PGSSLCRLDIR: put those lists in one file, and name it with PGSSLCRL"
        } else if is_set("PGSERVICE") && address.tls.mode.is_none() {
            "PGSERVICE unless it has an sslmode: joblock does not read the service's"
        } else {
            return Ok(());
        };
        Err(format!("cannot be used with {problem}"))
    }

    fn choose_trust(
        &self,
        address: &mut Address,
        own_authority: impl FnOnce() -> Option<PathBuf>,
    ) -> Result<(), String> {
        let tls = &mut address.tls;
        let url_has_authority = tls.ca_file.is_some();
        let trusts_system = tls.trusts_system
            || (!url_has_authority && self.text("PGSSLROOTCERT").as_deref() == Some("system"));
        if !url_has_authority && !trusts_system {
            tls.ca_file = self.path("PGSSLROOTCERT").or_else(own_authority);
        }
        if tls.mode.is_some() {
            return Ok(());
        }
        let is_required = self.text("PGREQUIRESSL").is_some_and(|flag| flag.starts_with('1'));
        let word = self.text("PGSSLMODE").or(is_required.then(|| "require".into()));
        let has_authority = url_has_authority || tls.ca_file.as_ref().is_some_and(|it| it.exists());
        tls.mode = Some(match word.as_deref().unwrap_or("prefer") {
            "verify-full" => Mode::VerifyFull,
            "verify-ca" => Mode::VerifyCa,
            "require" if has_authority => Mode::VerifyCa,
            "require" | "no-verify" | "disable" | "allow" | "prefer"
                if url_has_authority || trusts_system =>
            {
                Mode::VerifyFull
            }
            "require" | "no-verify" => Mode::NoVerify,
            "allow" | "prefer" => Mode::Prefer,
            "disable" => Mode::Disable,
            word => {
                return Err(format!(
                    "cannot be used with PGSSLMODE={}: write verify-full, verify-ca, require, \
                     prefer or disable",
                    word.escape_debug()
                ));
            }
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::super::parse::parse_in;
    use super::super::{ChannelBinding, Kind};
    use super::*;

    fn address(query: &str, variables: &str, home: Option<&Path>) -> Result<Address, String> {
        let variables = |name: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|(key, _)| *key == name).map(|(_, value)| value.into())
        };
        let environment = Environment { variables: &variables, home: &|| home.map(PathBuf::from) };
        parse_in(&format!("postgres://db/shop?{query}"), Kind::Postgres, &environment)
    }

    #[test]
    fn the_variables_count_where_the_url_is_silent() {
        for (query, variables, mode) in [
            ("", "PGSSLMODE=verify-full", Mode::VerifyFull),
            ("", "PGSSLMODE=", Mode::Prefer),
            ("", "PGSSLMODE=disable", Mode::Disable),
            ("", "PGSSLMODE=require", Mode::NoVerify),
            ("", "PGREQUIRESSL=1", Mode::NoVerify),
            ("", "PGSSLMODE=require PGSSLROOTCERT=.", Mode::VerifyCa),
            ("", "PGSSLMODE=require PGSSLROOTCERT=missing", Mode::NoVerify),
            ("", "PGSSLMODE=verify-ca PGSSLROOTCERT=missing", Mode::VerifyCa),
            ("", "PGSSLROOTCERT=.", Mode::Prefer),
            ("", "PGSSLROOTCERT=system", Mode::VerifyFull),
            ("", "PGCHANNELBINDING=require", Mode::NoVerify),
            ("channel_binding=require", "PGSSLMODE=verify-full", Mode::VerifyFull),
            ("sslmode=disable", "PGSSLMODE=verify-full", Mode::Disable),
            ("sslmode=verify-ca", "PGSSLROOTCERT=ca.pem", Mode::VerifyCa),
            ("sslmode=prefer", "PGSERVICE=shop", Mode::Prefer),
            ("sslrootcert=ca.pem", "PGSSLMODE=disable", Mode::VerifyFull),
            ("sslrootcert=system", "PGSSLMODE=verify-ca PGSSLROOTCERT=.", Mode::VerifyFull),
        ] {
            let found = address(query, variables, None).unwrap().tls.mode();
            assert_eq!(found, mode, "{query} {variables}");
        }
        let own = address("channel_binding=disable", "PGCHANNELBINDING=require", None).unwrap();
        assert_eq!(own.channel_binding, ChannelBinding::Disable);
        assert_eq!(address("", "PGHOST=other PGPORT=1", None).unwrap().identity(), "db:5432/shop");
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (query, variable) in [
            ("", "PGSSLMODE=verify_ful"),
            ("", "PGCHANNELBINDING=yes"),
            ("", "PGREQUIREAUTH=scram"),
            ("", "PGSSLMINPROTOCOLVERSION=TLSv2"),
            ("", "PGGSSENCMODE=require"),
            ("", "PGSSLCRLDIR=lists"),
            ("", "PGSERVICE=shop"),
            ("host=/run", "PGREQUIREPEER=postgres"),
        ] {
            let problem = address(query, variable, None).err().unwrap();
            assert!(problem.contains(variable.split('=').next().unwrap()), "{problem}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn the_files_in_the_home_count_if_they_exist() {
        let home = tempfile::tempdir().unwrap();
        let files = |query| {
            let tls = address(query, "PGSSLMODE=require", Some(home.path())).unwrap().tls;
            [tls.ca_file, tls.revocation_file, tls.client_certificate, tls.client_key]
        };
        assert_eq!(files(""), [None, None, None, None]);
        let own = ["root.crt", "root.crl", "postgresql.crt", "postgresql.key"]
            .map(|name| home.path().join(".postgresql").join(name));
        own.iter().for_each(|file| std::fs::create_dir_all(file).unwrap());
        assert_eq!(files(""), own.map(Some));
        assert_eq!(files("sslrootcert=system")[0], None);
    }
}
