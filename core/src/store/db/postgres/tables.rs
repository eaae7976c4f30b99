//! Keeping to one set of tables. The locks are the whole database's, so a run with tables of its own
//! would not see the others' periods and pauses.

use crate::store::db::address::Address;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::statement::Reply;

/// A new table goes beside `joblock_runs`. By itself it would go to the first schema on this user's
/// path.
pub const BESIDE_THE_OTHERS: &str = "SELECT set_config('search_path', \
    relnamespace::regnamespace::text, true) FROM pg_class WHERE oid = to_regclass('joblock_runs')";

/// The schema of the oldest `joblock_runs`, whether this session's path leads there, and whether it
/// leads to any.
pub const FIRST_SCHEMA: &str = "SELECT nspname, pg_table_is_visible(pg_class.oid), \
    to_regclass('joblock_runs') IS NOT NULL \
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
    WHERE relname = 'joblock_runs' AND relkind IN ('r', 'p') AND relpersistence <> 't' \
    ORDER BY pg_class.oid LIMIT 1";

/// `reply` is that to [`FIRST_SCHEMA`]. A URL that names a schema may use a later set of tables
/// there, but only an administrator makes one.
pub fn check_are_on_path(reply: &Reply, address: &Address) -> Answer<()> {
    let Some([schema, has_first, has_any]) = reply.rows.first().map(Vec::as_slice) else {
        return Ok(());
    };
    let has_tables = if address.schemas.is_empty() { has_first } else { has_any };
    if has_tables.integer() == Some(1) {
        return Ok(());
    }
    let schema = schema.text().unwrap_or_default();
    Err(Fault::broken(format_args!(
        "joblock's tables are in the schema \"{schema}\", and a run with others would miss their \
         periods and pauses: write schema={schema} in the URL, and have an administrator run what \
         `joblock schema` then prints"
    )))
}
