//! A client, and a server that says anything.

use std::time::Duration;

use super::pieces;
use crate::PastRun;
use crate::store::db::fault::Answer;
use crate::store::db::server::{self, Dialect, Server};
use crate::store::db::statement::Statement;
use crate::store::db::stream::Traffic;
use crate::store::db::transaction::Transaction;
use crate::store::db::{address, jobs, logs, playback};

const URL: &str = "db://app:secret@db/shop?sslmode=disable";

/// The pieces of `input` are what the server says.
pub fn talk(dialect: &Dialect, input: &[u8]) -> Answer<()> {
    let pieces = pieces::split(input);
    let address = address::parse_alone(URL, dialect.kind).expect("the URL is right");
    playback::during(pieces, || ask_all(&mut *(dialect.connect)(&address, &Traffic::new())?))
}

/// Every request is made, whichever fail. The answer is the first failure.
fn ask_all(server: &mut dyn Server) -> Answer<()> {
    let (keys, latest) = (["7".to_owned()], PastRun::default());
    let mut transaction = Transaction::default();
    transaction.is_replicated = true;
    transaction.add_optional("write", Statement::plain("DELETE FROM joblock_log"));
    let answers = [
        jobs::read(server, &["job".into()]).and_then(|jobs| jobs.rows.and(jobs.parts)).map(drop),
        server.lock(&keys[0], false, Duration::ZERO).map(drop),
        server.holders(&keys).map(drop),
        server.stuck_sessions(Duration::ZERO).map(drop),
        logs::history(server, "job").map(drop),
        logs::outputs(server, "job").map(drop),
        logs::prune_history(server, "job", &latest).map(drop),
        logs::prune_output(server, "job", &latest, 9).map(drop),
        transaction.commit(server).map(drop),
        server::heartbeat(server).map(drop),
    ];
    answers.into_iter().collect()
}
