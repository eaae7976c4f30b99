//! Statements, and what they give.

use super::address::Kind;
use super::value::Value;

/// SQL, with one of `values` for each `?`.
#[derive(Clone)]
pub struct Statement {
    pub sql: String,
    pub values: Vec<Value>,
}

#[derive(Default)]
pub struct Reply {
    pub rows: Vec<Vec<Value>>,
    pub matched: u64,
    pub has_warning: bool,
}

impl Statement {
    pub fn new(sql: impl Into<String>, values: impl IntoIterator<Item = Value>) -> Self {
        Self { sql: sql.into(), values: values.into_iter().collect() }
    }

    pub fn plain(sql: impl Into<String>) -> Self {
        Self::new(sql, [])
    }
}

/// `?, ?, ?`.
pub fn marks(count: usize) -> String {
    vec!["?"; count].join(", ")
}

/// A row to insert, which may be there already.
pub struct NewRow {
    pub table: &'static str,
    /// The columns of the primary key.
    pub key: &'static [&'static str],
    pub columns: Vec<(&'static str, Value)>,
}

impl NewRow {
    pub fn or_replace(self, kind: Kind) -> Statement {
        let updates = self.updates(kind, "").join(", ");
        self.or_update(kind, Statement::plain(updates))
    }

    pub fn or_leave(self, kind: Kind) -> Statement {
        let nothing = format!("name = {}.name", self.table);
        self.or_update(kind, Statement::plain(nothing))
    }

    /// Compares and sets: it fails, and its whole transaction with it, if the row is there and does
    /// not meet the `condition`. SQL's own way to fail is to put NULL in a `required` column.
    pub fn or_replace_if(self, kind: Kind, condition: Statement, required: &str) -> Statement {
        // It comes first, since in MySQL an assignment sees those before it.
        let new = inserted(kind, required);
        let mut updates = vec![format!("{required} = CASE WHEN {} THEN {new} END", condition.sql)];
        updates.extend(self.updates(kind, required));
        self.or_update(kind, Statement::new(updates.join(", "), condition.values))
    }

    fn updates(&self, kind: Kind, except: &str) -> Vec<String> {
        let names = self.columns.iter().map(|&(name, _)| name);
        let changing = names.filter(|name| !self.key.contains(name) && *name != except);
        changing.map(|name| format!("{name} = {}", inserted(kind, name))).collect()
    }

    fn or_update(self, kind: Kind, updates: Statement) -> Statement {
        let (names, values): (Vec<_>, Vec<_>) = self.columns.into_iter().unzip();
        let otherwise = match kind {
            Kind::Mysql => "ON DUPLICATE KEY UPDATE".into(),
            Kind::Postgres => format!("ON CONFLICT ({}) DO UPDATE SET", self.key.join(", ")),
        };
        let (table, marks, names) = (self.table, marks(names.len()), names.join(", "));
        let sql =
            format!("INSERT INTO {table} ({names}) VALUES ({marks}) {otherwise} {}", updates.sql);
        Statement::new(sql, values.into_iter().chain(updates.values))
    }
}

/// The value that the column was to be given.
fn inserted(kind: Kind, column: &str) -> String {
    match kind {
        Kind::Mysql => format!("VALUES({column})"),
        Kind::Postgres => format!("excluded.{column}"),
    }
}
