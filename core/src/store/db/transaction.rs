//! Writes that are made together or not at all, in one round trip.

use std::time::{Duration, Instant};

use super::fault::{Answer, Fault};
use super::schema::with_tables;
use super::server::Server;
use super::statement::Statement;

/// The comment is what tells that a session which is stuck here is joblock's.
const COMMIT: &str = "COMMIT /* to joblock_runs */";

#[derive(Default)]
pub struct Transaction {
    writes: Vec<Write>,
    /// What to run once it has committed.
    pub afterwards: Vec<Statement>,
    /// Whether a failover must not undo it.
    pub is_replicated: bool,
    /// How long to go on trying while a table is locked.
    pub patience: Duration,
}

struct Write {
    statement: Statement,
    /// What is lost if it is left out. `None` if it cannot be.
    optional: Option<&'static str>,
}

/// The optional writes that failed, and why.
pub type LeftOut = Vec<(&'static str, Fault)>;

impl Transaction {
    pub fn add(&mut self, statement: Statement) {
        self.writes.push(Write { statement, optional: None });
    }

    /// If this cannot be written, the rest is written without it.
    pub fn add_optional(&mut self, what: &'static str, statement: Statement) {
        self.writes.push(Write { statement, optional: Some(what) });
    }

    pub fn commit(mut self, server: &mut dyn Server) -> Answer<LeftOut> {
        let (start, mut left_out) = (Instant::now(), LeftOut::new());
        loop {
            let mut failed = None;
            let Err(fault) = with_tables(server, |server| self.try_once(server, &mut failed))
            else {
                return Ok(left_out);
            };
            match (fault, failed.and_then(|index| self.writes[index].optional)) {
                (Fault::Blocked(_), _) if start.elapsed() < self.patience => {}
                (fault @ Fault::Broken(_), _) | (fault, None) => return Err(fault),
                (fault, Some(what)) => {
                    self.writes.retain(|write| write.optional != Some(what));
                    left_out.push((what, fault));
                }
            }
        }
    }

    /// Sets `failed` to the write that failed, if one did.
    fn try_once(&self, server: &mut dyn Server, failed: &mut Option<usize>) -> Answer<()> {
        let mut statements = vec![Statement::plain("BEGIN")];
        statements.extend(self.writes.iter().map(|write| write.statement.clone()));
        statements.push(Statement::plain(COMMIT));
        let through_commit = statements.len();
        statements.extend(self.afterwards.iter().cloned());

        let replies = match self.is_replicated {
            true => server.batch_replicated(&statements),
            false => server.batch(&statements),
        };
        for (index, reply) in replies.into_iter().take(through_commit).enumerate() {
            let Err(fault) = reply else { continue };
            *failed = index.checked_sub(1).filter(|&write| write < self.writes.len());
            if !matches!(fault, Fault::Broken(_) | Fault::Unreplicated) {
                server.run(Statement::plain("ROLLBACK"))?;
            }
            return Err(fault);
        }
        Ok(())
    }
}
