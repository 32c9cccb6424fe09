//! Which Unix account each user's commands run under.

use super::{Conflict, Engine, Error, Result};
use crate::model::{AccountName, Caller, Event, Invalid, UserName, cluster::Account};

impl Engine {
    pub async fn accounts(&self, caller: Caller) -> Result<Vec<(UserName, AccountName)>> {
        self.schedule(move |scheduling, _| {
            let shown = scheduling
                .accounts
                .iter()
                .filter(|(user, _)| caller.is_admin() || **user == caller.user);
            Ok(shown.map(|(user, account)| (user.clone(), account.clone())).collect())
        })
        .await
    }

    /// Applications keep the account that they were submitted with.
    pub async fn set_account(
        &self,
        caller: Caller,
        user: UserName,
        account: Option<AccountName>,
    ) -> Result<()> {
        Error::unless(caller.is_admin(), || "only an administrator may set accounts".into())?;
        if let Some(reserved) =
            account.as_ref().filter(|account| Account::RESERVED.contains(&account.as_str()))
        {
            return Err(Invalid::new(
                "account",
                format!("no user's commands may run as {reserved}"),
            )
            .into());
        }
        self.schedule(move |scheduling, turn| {
            if let Some((other, taken)) = scheduling
                .accounts
                .iter()
                .find(|(other, taken)| **other != user && Some(*taken) == account.as_ref())
            {
                return Err(Error::Conflict(
                    Conflict::InUse,
                    format!("{taken} is the account of {other}, and each user needs their own"),
                ));
            }
            match &account {
                Some(account) => drop(scheduling.accounts.insert(user.clone(), account.clone())),
                None => drop(
                    scheduling
                        .accounts
                        .remove(&user)
                        .ok_or_else(|| Error::not_found("account for", &user))?,
                ),
            }
            turn.record(&caller.user, Event::Account(user, account));
            Ok(())
        })
        .await
    }
}
