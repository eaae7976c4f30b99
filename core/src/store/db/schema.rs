//! Creating and upgrading the tables, by joblock itself or by an administrator.

use super::address::{Address, Kind};
use super::fault::{Answer, Fault};
use super::server::{Dialect, Server};

const TABLES: [&str; 4] = ["joblock_runs", "joblock_state", "joblock_history", "joblock_log"];
/// The last table has the jobs' output, which may hold secrets.
const TABLES_OF_A_MONITOR: usize = 3;

/// What `fault` says, and what to do if a missing table, column or grant has caused it.
pub fn with_cure(fault: &Fault) -> String {
    if fault.is_of_the_schema() || matches!(fault, Fault::Denied(_)) {
        return format!("{fault} (an administrator can run what `joblock schema` prints)");
    }
    fault.to_string()
}

/// Makes `request`, and if the tables are missing or old, sets them up and makes it again.
pub fn with_tables<T>(
    server: &mut dyn Server,
    mut request: impl FnMut(&mut dyn Server) -> Answer<T>,
) -> Answer<T> {
    let answer = request(server);
    if !answer.as_ref().is_err_and(Fault::is_of_the_schema) {
        return answer;
    }
    // Of several who do this at once all but one may fail, `IF NOT EXISTS` or not.
    let mut defined = Ok(());
    for paragraph in server.dialect().schema.split("\n\n") {
        defined = defined.and(server.define(paragraph));
    }
    match request(server) {
        Err(fault) if fault.is_of_the_schema() => defined.and(Err(fault)),
        answer => answer,
    }
}

/// With no `users`, the grants are for the URL's own.
pub fn script(dialect: &Dialect, url: &Address, users: &[String], monitors: &[String]) -> String {
    let quoted = |name: &String| match dialect.kind {
        Kind::Mysql => {
            let quoted = |part: &str| format!("`{}`", part.replace('`', "``"));
            let account = name.rsplit_once('@');
            account
                .map_or(quoted(name), |(user, host)| format!("{}@{}", quoted(user), quoted(host)))
        }
        Kind::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
    };
    let mut script = String::new();
    if !url.schemas.is_empty() {
        let schemas: Vec<_> = url.schemas.iter().map(quoted).collect();
        script += &format!("SET search_path = {};\n\n", schemas.join(", "));
    }
    script += dialect.schema;
    let users = if users.is_empty() { url.user.as_slice() } else { users };
    for (users, rights, tables) in [
        (users, "SELECT, INSERT, UPDATE, DELETE", &TABLES[..]),
        (monitors, "SELECT", &TABLES[..TABLES_OF_A_MONITOR]),
    ] {
        for user in users.iter().map(quoted) {
            script.push('\n');
            if let [schema] = &url.schemas[..] {
                script += &format!("GRANT USAGE ON SCHEMA {} TO {user};\n", quoted(schema));
            }
            for table in tables {
                script += &format!("GRANT {rights} ON {table} TO {user};\n");
            }
        }
    }
    script
}
