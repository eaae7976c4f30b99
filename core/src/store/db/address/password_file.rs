//! `~/.pgpass`: lines of `HOST:PORT:DATABASE:USER:PASSWORD`, where `*` matches anything.

use std::fs;
use std::path::Path;

use super::Address;

/// Where builds of PostgreSQL have their socket. There it goes by the name `localhost` too.
const USUAL_SOCKETS: [&str; 3] = ["/var/run/postgresql", "/run/postgresql", "/tmp"];

impl Address {
    /// The password for a PostgreSQL server that asks for one, or what to do about its lack.
    pub fn password_of(&self, user: &str) -> Result<Vec<u8>, String> {
        const CURE: &str = "the server asks for a password: write the URL with USER:PASSWORD@HOST";
        if let Some(password) = &self.password {
            return Ok(password.clone().into());
        }
        let Some(file) = &self.password_file else { return Err(CURE.into()) };
        let found = read(file).and_then(|lines| {
            self.password_among(&lines, user).ok_or_else(|| "it has no line for this login".into())
        });
        found.map_err(|problem| format!("{CURE}, or put it in {} ({problem})", file.display()))
    }

    pub fn password_among(&self, lines: &[u8], user: &str) -> Option<Vec<u8>> {
        let host = self.socket.as_deref().unwrap_or(&self.host);
        let alias = if USUAL_SOCKETS.contains(&host) { "localhost" } else { host };
        let port = self.port.to_string();
        for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#")) {
            let fields = fields(line.strip_suffix(b"\r").unwrap_or(line));
            let [its_host, its_port, its_database, its_user, password, ..] = &fields[..] else {
                continue;
            };
            if (matches(its_host, host) || matches(its_host, alias))
                && matches(its_port, &port)
                && matches(its_database, &self.database)
                && matches(its_user, user)
            {
                return Some(password.text.clone());
            }
        }
        None
    }
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    let facts = fs::metadata(file).map_err(|error| error.to_string())?;
    if !facts.is_file() {
        return Err("it is not a plain file".into());
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&facts) & 0o077 != 0 {
        return Err("it is ignored while others have access: chmod 600 it".into());
    }
    fs::read(file).map_err(|error| error.to_string())
}

#[derive(Default)]
struct Field {
    text: Vec<u8>,
    has_escapes: bool,
}

fn matches(field: &Field, value: &str) -> bool {
    field.text == value.as_bytes() || (field.text == b"*" && !field.has_escapes)
}

/// A backslash takes the meaning from the character after it.
fn fields(line: &[u8]) -> Vec<Field> {
    let (mut fields, mut field) = (Vec::new(), Field::default());
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => fields.push(std::mem::take(&mut field)),
            b'\\' => {
                field.text.push(bytes.next().unwrap_or(byte));
                field.has_escapes = true;
            }
            _ => field.text.push(byte),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::super::Kind;
    use super::super::parse::parse_alone;

    #[test]
    fn the_first_line_that_matches_has_the_password() {
        for (place, lines, password) in [
            ("db", "db:5432:shop:app:one\n*:*:*:*:two", Some("one")),
            ("db", "#*:*:*:*:no\ndb:5433:*:*:no\n*:*:blog:*:no\n*:*:*:app:yes\r\n", Some("yes")),
            ("db", r"*:*:*:*:a\:b\\c :ignored", Some(r"a:b\c ")),
            ("db", r"\*:*:*:*:no", None),
            ("db", "*:*:*:*", None),
            ("[::1]", r"\:\:1:*:*:*:six", Some("six")),
            ("%2Frun%2Fpostgresql", "localhost:*:*:*:local", Some("local")),
            ("%2Fsrv", "localhost:*:*:*:no\n/srv:*:*:*:own", Some("own")),
        ] {
            let address = parse_alone(&format!("postgres://{place}/shop"), Kind::Postgres).unwrap();
            let found = address.password_among(lines.as_bytes(), "app");
            assert_eq!(found, password.map(Vec::from), "{lines}");
        }
    }
}
