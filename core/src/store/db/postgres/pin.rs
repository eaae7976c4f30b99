//! Keeping a session that a pooler has lent.
//!
//! A pooler that shares its sessions may pass for one that does not. But none takes a session back
//! in mid-transaction. So behind a pooler each request ends by beginning a transaction, which is
//! empty while it waits: it holds no table and no snapshot. joblock's settings are that
//! transaction's own, so none can stay behind.

use std::time::Duration;

use super::client::Client;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::statement::{Reply, Statement};

pub struct Pin {
    /// The statements that begin a transaction.
    beginning: [Statement; 3],
}

/// A request as it is sent, and whether each of its statements was asked for.
pub struct Request {
    pub statements: Vec<Statement>,
    is_asked_for: Vec<bool>,
}

impl Pin {
    pub fn new(settings: &[(&str, String)]) -> Self {
        let calls = vec!["set_config(?, ?, true)"; settings.len()].join(", ");
        let values = settings.iter().flat_map(|(name, value)| [(*name).into(), (&**value).into()]);
        let beginning = [
            Statement::plain("BEGIN ISOLATION LEVEL READ COMMITTED"),
            Statement::new(format!("SELECT {calls}"), values),
            // Not a `SELECT`, which as the last statement would keep its snapshot.
            Statement::plain("SET LOCAL idle_in_transaction_session_timeout = 0"),
        ];
        Self { beginning }
    }

    pub fn begin(&self, client: &mut Client) -> Answer<()> {
        client.send_statements(&self.beginning)?;
        client.reply().map(drop)
    }

    /// `statements`, for a session that is in a transaction before and after each of them.
    pub fn request(&self, statements: &[Statement]) -> Request {
        let is_ending = |it: &Statement| it.sql.starts_with("COMMIT") || it.sql == "ROLLBACK";
        let commit = Statement::plain("COMMIT");
        let own_commit = statements.last().filter(|last| !is_ending(last)).map(|_| &commit);

        let mut request = Request { statements: Vec::new(), is_asked_for: Vec::new() };
        for (index, statement) in statements.iter().chain(own_commit).enumerate() {
            match &*statement.sql {
                "BEGIN" => request.statements.push(Statement::plain("SELECT 1")),
                _ => request.statements.push(statement.clone()),
            }
            request.is_asked_for.push(index < statements.len());
            if is_ending(statement) {
                request.statements.extend(self.beginning.clone());
                request.is_asked_for.resize(request.statements.len(), false);
            }
        }
        request
    }

    /// Reads the replies to the statements that were asked for, as far as the first that failed.
    pub fn replies(&self, request: &Request, client: &mut Client) -> Vec<Answer<Reply>> {
        let mut replies = Vec::new();
        for (reply, &is_asked_for) in client.replies().into_iter().zip(&request.is_asked_for) {
            match reply {
                Ok(reply) if is_asked_for => replies.push(Ok(reply)),
                Ok(_) => {}
                Err(fault) if is_asked_for => replies.push(Err(self.recover(fault, client))),
                Err(fault) => return vec![Err(Fault::broken(fault))],
            }
        }
        replies
    }

    /// After a `COMMIT` that failed there is no transaction, and the session may be another's now.
    fn recover(&self, fault: Fault, client: &mut Client) -> Fault {
        if matches!(fault, Fault::Broken(_)) || !client.is_in_transaction {
            return Fault::broken(fault);
        }
        let again = self.request(&[Statement::plain("ROLLBACK")]);
        match client.send_statements(&again.statements).and_then(|()| client.reply()) {
            Ok(_) => fault,
            Err(worse) => Fault::broken(worse),
        }
    }

    /// Hands the session back with no lock in it, waiting at most `limit` for the pooler to see that.
    pub fn end(&self, client: &mut Client, limit: Duration) {
        let statements = ["SELECT pg_advisory_unlock_all()", "ROLLBACK"].map(Statement::plain);
        if client.send_statements(&statements).is_ok() {
            let _ = client.is_answered_within(limit);
        }
    }
}
