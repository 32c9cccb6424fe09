//! The leader's writes that make no event, and so need not wait for the committer: sign-ins, how
//! far webhooks have got, and series written out for SQL.
//!
//! Each is a transaction that first checks the epoch. Should its server hang before the commit,
//! the next leader ends it.

use sqlx::{PgConnection, PgTransaction};

use super::{Error, Result, Store, lease};

/// It writes for as long as its [`Writer`](super::Writer) lives and leads.
#[derive(Debug, Clone)]
pub struct Fenced {
    pub(super) store: Store,
    epoch: i64,
    /// The database's process at the other end of the writer's connection.
    writer_process: i32,
}

impl Fenced {
    pub(super) fn new(store: Store, epoch: i64, writer_process: i32) -> Self {
        Self { store, epoch, writer_process }
    }

    pub fn epoch(&self) -> i64 {
        self.epoch
    }

    pub(super) async fn begin(&self) -> Result<PgTransaction<'static>> {
        let mut transaction = self.store.readers.begin().await?;
        self.check(&mut transaction).await?;
        Ok(transaction)
    }

    /// Keeps the epoch from being raised until the transaction ends.
    ///
    /// A new leader first ends the old writer, and then all who hold the lock taken here. Whoever
    /// takes it later finds the writer gone. So none is left for the new leader to wait for.
    pub(super) async fn check(&self, transaction: &mut PgConnection) -> Result<()> {
        let locking = sqlx::query("select pg_advisory_xact_lock_shared($1, $2)");
        locking.bind(lease::LOCKS).bind(lease::WRITE_BESIDE).execute(&mut *transaction).await?;
        let checking = sqlx::query!(
            "select epoch from epoch where epoch = $1 and exists (
                select from pg_locks
                where locktype = 'advisory' and (classid, objid, pid) = ($2::integer::oid, $3::integer::oid, $4)
            ) for share",
            self.epoch,
            lease::LOCKS,
            lease::WRITE,
            self.writer_process,
        );
        match checking.fetch_optional(transaction).await? {
            Some(_) => Ok(()),
            None => Err(Error::Deposed),
        }
    }
}
