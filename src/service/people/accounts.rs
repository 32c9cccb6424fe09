//! Which Unix account each user's commands run under.

use std::sync::Arc;

use crate::{
    model::{AccountName, Caller, Event, Invalid, UserName, cluster::Account},
    runtime::Turn,
    service::{
        Conflict, Error, Result,
        state::{Part, Term},
    },
};

pub struct Accounts {
    pub(in crate::service) term: Arc<Term>,
}

impl Accounts {
    /// Everyone's for an administrator, and for others their own.
    pub fn list(&self, caller: &Caller) -> Vec<(UserName, AccountName)> {
        let all = self.term.catalog.now().accounts.clone().into_iter();
        all.filter(|(user, _)| caller.is_admin() || *user == caller.user).collect()
    }

    /// `None` removes it. Applications keep the account that they were submitted with.
    pub async fn set(
        &self,
        caller: Caller,
        user: UserName,
        account: Option<AccountName>,
    ) -> Result<()> {
        Error::unless(caller.is_admin(), || "only an administrator may set accounts".into())?;
        let (lock, catalog) = self.term.catalog.lock(Part::Access).await;
        match &account {
            Some(account) if Account::RESERVED.contains(&account.as_str()) => {
                let detail = format!("no user's commands may run as {account}");
                return Err(Invalid::new("account", detail).into());
            }
            Some(account) => {
                let mut others = catalog.accounts.iter().filter(|(other, _)| **other != user);
                if let Some((other, _)) = others.find(|(_, taken)| *taken == account) {
                    let detail = format!(
                        "{account} is the account of {other}, and each user needs their own"
                    );
                    return Err(Error::Conflict(Conflict::InUse, detail));
                }
            }
            None if !catalog.accounts.contains_key(&user) => {
                return Err(Error::not_found("account for", &user));
            }
            None => {}
        }
        let mut turn = Turn::at(self.term.now());
        turn.record(&caller.user, Event::Account(user, account));
        self.term.commit_locked(turn, lock).await
    }
}
