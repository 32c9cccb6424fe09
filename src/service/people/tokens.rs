//! Making, checking and revoking tokens.

use std::sync::Arc;

use crate::{
    model::{
        Caller, Event, Invalid, Role, Timestamp, Token, TokenHash, TokenId, UserName,
        cluster::ApplicationId,
    },
    runtime::Turn,
    service::{
        Error, Result,
        state::{Catalog, Part, Term},
    },
    wire::TokenRequest,
};

/// A script that makes them in a loop must fill neither the disk nor the memory.
const MOST_TOKENS_A_DAY: usize = 1000;
const MOST_GOOD_TOKENS: usize = 10_000;
const NOT_GOOD: Error =
    Error::Unauthenticated("this token is not known here, has expired or was revoked");

/// The prefix lets secret scanners and people know it for what it is.
pub fn new_secret() -> String {
    format!("em_{}", hex::encode(crate::random_bytes()))
}

pub struct Tokens {
    pub(in crate::service) term: Arc<Term>,
}

impl Tokens {
    pub fn authenticate(&self, secret: &str) -> Result<Caller> {
        let catalog = self.term.catalog.now();
        let token = catalog.tokens.with_hash(&TokenHash::of(secret));
        token.and_then(|token| token.caller(self.term.now())).ok_or(NOT_GOOD)
    }

    /// Returns the application's owner.
    pub fn authenticate_driver(&self, id: ApplicationId, secret: &str) -> Result<UserName> {
        self.term.index.driver(id, TokenHash::of(secret)).ok_or(Error::NOT_THE_DRIVER)
    }

    /// Everyone's for an administrator, and for others their own.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Token>> {
        let user = (!caller.is_admin()).then_some(&caller.user);
        Ok(self.term.store.tokens(user, self.term.now()).await?)
    }

    /// Returns the token and its secret, which is never seen again.
    pub async fn create(&self, caller: Caller, request: TokenRequest) -> Result<(Token, String)> {
        let secret = new_secret();
        let token = self.add(&caller, request, TokenHash::of(&secret)).await?;
        Ok((token, secret))
    }

    pub(in crate::service) async fn add(
        &self,
        caller: &Caller,
        request: TokenRequest,
        hash: TokenHash,
    ) -> Result<Token> {
        let (lock, catalog) = self.term.catalog.lock(Part::Access).await;
        let mut turn = Turn::at(self.term.now());
        let token = new_token(&catalog, caller, request, turn.now)?;
        turn.record(&caller.user, Event::Token(token.clone(), hash));
        self.term.commit_locked(turn, lock).await?;
        Ok(token)
    }

    /// Returns the token, and the others that have ended with it.
    pub async fn revoke(&self, caller: Caller, id: TokenId) -> Result<(Token, Vec<TokenId>)> {
        let stored = self.term.store.token(id).await?;
        let stored = stored.ok_or_else(|| Error::not_found("token", id))?;
        Error::unless(controls(&caller, &stored), || format!("token {id} is not yours to revoke"))?;
        let (lock, catalog) = self.term.catalog.lock(Part::Access).await;
        let mut named = catalog.tokens.get(id).cloned().unwrap_or(stored);
        let mut turn = Turn::at(self.term.now());
        let mut offspring = Vec::new();
        for (hash, token) in with_offspring(&catalog, &named, turn.now) {
            let revoked = Token { revoked_at: Some(turn.now), ..token.clone() };
            if revoked.id == id {
                named = revoked.clone();
            } else {
                offspring.push(revoked.id);
            }
            turn.record(&caller.user, Event::Token(revoked, hash));
        }
        self.term.commit_locked(turn, lock).await?;
        Ok((named, offspring))
    }
}

/// A lesser token must not reach the administrator's token of the same user.
fn controls(caller: &Caller, token: &Token) -> bool {
    caller.is_admin() || (token.user == caller.user && token.role == Role::User)
}

fn new_token(
    catalog: &Catalog,
    caller: &Caller,
    request: TokenRequest,
    now: Timestamp,
) -> Result<Token> {
    let (field, asked) = match (request.expires_at, request.expires_in) {
        (Some(_), Some(_)) => {
            return Err(Invalid::new("expires_in", "give this or `expires_at`, not both").into());
        }
        (None, Some(lifetime)) => ("expires_in", Some(now + lifetime)),
        (instant, None) => ("expires_at", instant),
    };
    // It may have been revoked while this call waited.
    let is_good = |id| catalog.tokens.get(id).is_some_and(|token| token.is_good(now));
    if !caller.token.is_none_or(is_good) {
        return Err(NOT_GOOD);
    }
    let user = request.user.unwrap_or_else(|| caller.user.clone());
    let is_own = user == caller.user && request.role != Role::Node;
    let token = Token {
        id: TokenId(catalog.tokens.last.0 + 1),
        user,
        role: request.role,
        name: request.name,
        created_at: now,
        expires_at: asked.or(caller.expires_at),
        revoked_at: None,
        made_by: if is_own { caller.token } else { None },
        is_maker_unknown: false,
    };
    Error::unless(controls(caller, &token), || {
        "only an administrator may make tokens for others, or with another role".into()
    })?;
    if asked.is_some_and(|end| end <= now) {
        return Err(Invalid::new(field, "must lie in the future").into());
    }
    if let Some(own) = caller.expires_at.filter(|own| asked > Some(*own)) {
        let detail = format!("must not outlast your own token, which expires at {own}");
        return Err(Invalid::new(field, detail).into());
    }
    if !caller.is_admin() {
        check_limits(catalog, &caller.user, now)?;
    }
    Ok(token)
}

fn check_limits(catalog: &Catalog, user: &UserName, now: Timestamp) -> Result<()> {
    let own: Vec<_> = catalog.tokens.of(user).map(|(_, token)| token).collect();
    let new = own.iter().filter(|token| token.is_new(now)).count();
    Error::unless(new < MOST_TOKENS_A_DAY, || {
        format!("a user may make at most {MOST_TOKENS_A_DAY} tokens a day")
    })?;
    let good = own.iter().filter(|token| token.is_good(now)).count();
    Error::unless(good < MOST_GOOD_TOKENS, || {
        format!("a user may have at most {MOST_GOOD_TOKENS} tokens; revoke some")
    })
}

/// Those that are still good. Whoever stole a token must not keep access through those that they
/// made with it.
fn with_offspring<'a>(
    catalog: &'a Catalog,
    first: &Token,
    now: Timestamp,
) -> Vec<(TokenHash, &'a Token)> {
    let mut good: Vec<_> = catalog.tokens.of(&first.user).collect();
    good.retain(|(_, token)| token.is_good(now));
    // A maker comes before what it made.
    good.sort_by_key(|(_, token)| token.id);
    let mut family: Vec<(TokenHash, &Token)> = Vec::new();
    for (hash, token) in good {
        if token.id == first.id || family.iter().any(|(_, maker)| maker.may_have_made(token)) {
            family.push((hash, token));
        }
    }
    family
}
