//! Making, checking and revoking tokens.

use super::{Engine, Error, Planning, Result, Turn};
use crate::allowance::make_room;
use crate::model::{
    Caller, Event, Invalid, Role, Timestamp, Token, TokenHash, TokenId, TokenRequest, UserName,
    cluster::ApplicationId,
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

impl Engine {
    pub fn authenticate(&self, secret: &str) -> Result<Caller> {
        let term = self.term()?;
        let directory = term.directory();
        let token = directory.tokens.get(&TokenHash::of(secret));
        token.and_then(|token| token.caller(self.now())).ok_or(NOT_GOOD)
    }

    /// Returns the application's owner.
    pub fn authenticate_driver(&self, id: ApplicationId, secret: &str) -> Result<UserName> {
        match self.term()?.directory().drivers.get(&id) {
            Some((hash, owner)) if *hash == TokenHash::of(secret) => Ok(owner.clone()),
            _ => Err(Error::NOT_THE_DRIVER),
        }
    }

    /// Returns the token and its secret, which is never seen again.
    pub async fn create_token(
        &self,
        caller: Caller,
        request: TokenRequest,
    ) -> Result<(Token, String)> {
        let secret = new_secret();
        let hash = TokenHash::of(&secret);
        let token = self.plan_for(caller.user.clone(), move |planning, turn| {
            planning.create_token(&caller, request, hash, turn)
        });
        Ok((token.await?, secret))
    }

    /// Everyone's for an administrator, and for others their own.
    pub async fn tokens(&self, caller: &Caller) -> Result<Vec<Token>> {
        let user = (!caller.is_admin()).then_some(&caller.user);
        Ok(self.store().tokens(user, self.now()).await?)
    }

    /// Returns the token, and the others that have ended with it.
    pub async fn revoke_token(&self, caller: Caller, id: TokenId) -> Result<(Token, Vec<TokenId>)> {
        let stored = self.store().token(id).await?.ok_or_else(|| Error::not_found("token", id))?;
        Error::unless(controls(&caller, &stored), || format!("token {id} is not yours to revoke"))?;
        self.plan_for(caller.user.clone(), move |planning, turn| {
            let offspring = planning.revoke_with_offspring(id, &caller.user, turn);
            Ok((planning.tokens.get(&id).map_or(stored, |(_, token)| token.clone()), offspring))
        })
        .await
    }
}

/// A lesser token must not reach the administrator's token of the same user.
fn controls(caller: &Caller, token: &Token) -> bool {
    caller.is_admin() || (token.user == caller.user && token.role == Role::User)
}

impl Planning {
    pub(super) fn create_token(
        &mut self,
        caller: &Caller,
        request: TokenRequest,
        hash: TokenHash,
        turn: &mut Turn,
    ) -> Result<Token> {
        let (field, asked) = match (request.expires_at, request.expires_in) {
            (Some(_), Some(_)) => {
                return Err(
                    Invalid::new("expires_in", "give this or `expires_at`, not both").into()
                );
            }
            (None, Some(lifetime)) => ("expires_in", Some(turn.now + lifetime)),
            (instant, None) => ("expires_at", instant),
        };
        // It may have been revoked while this call waited.
        let is_good = |id| self.tokens.get(&id).is_some_and(|(_, token)| token.is_good(turn.now));
        if !caller.token.is_none_or(is_good) {
            return Err(NOT_GOOD);
        }
        let user = request.user.unwrap_or_else(|| caller.user.clone());
        let is_own = user == caller.user && request.role != Role::Node;
        let token = Token {
            id: TokenId(self.last_token.0 + 1),
            user,
            role: request.role,
            name: request.name,
            created_at: turn.now,
            expires_at: asked.or(caller.expires_at),
            revoked_at: None,
            made_by: if is_own { caller.token } else { None },
            is_maker_unknown: false,
        };
        Error::unless(controls(caller, &token), || {
            "only an administrator may make tokens for others, or with another role".into()
        })?;
        if asked.is_some_and(|end| end <= turn.now) {
            return Err(Invalid::new(field, "must lie in the future").into());
        }
        if let Some(own) = caller.expires_at.filter(|own| asked > Some(*own)) {
            return Err(Invalid::new(
                field,
                format!("must not outlast your own token, which expires at {own}"),
            )
            .into());
        }
        if !caller.is_admin() {
            self.check_token_limits(&caller.user, turn.now)?;
        }
        make_room(&mut self.tokens, |(_, token)| token.matters(turn.now));
        self.tokens.insert(token.id, (hash, token.clone()));
        self.last_token = token.id;
        turn.record(&caller.user, Event::Token(token.clone(), hash));
        Ok(token)
    }

    fn check_token_limits(&self, user: &UserName, now: Timestamp) -> Result<()> {
        let own =
            || self.tokens.values().map(|(_, token)| token).filter(|token| token.user == *user);
        Error::unless(own().filter(|token| token.is_new(now)).count() < MOST_TOKENS_A_DAY, || {
            format!("a user may make at most {MOST_TOKENS_A_DAY} tokens a day")
        })?;
        Error::unless(own().filter(|token| token.is_good(now)).count() < MOST_GOOD_TOKENS, || {
            format!("a user may have at most {MOST_GOOD_TOKENS} tokens; revoke some")
        })
    }

    /// Whoever stole a token must not keep access through those that they made with it.
    fn revoke_with_offspring(
        &mut self,
        id: TokenId,
        by: &UserName,
        turn: &mut Turn,
    ) -> Vec<TokenId> {
        let Some((_, first)) = self.tokens.get(&id) else { return Vec::new() };
        let user = first.user.clone();
        let good = self.tokens.values_mut().filter(|(_, token)| token.is_good(turn.now));
        let mut own: Vec<_> = good.filter(|(_, token)| token.user == user).collect();
        // A maker comes before what it made.
        own.sort_by_key(|(_, token)| token.id);
        let mut revoked: Vec<&Token> = Vec::new();
        for (hash, token) in own {
            if token.id == id || revoked.iter().any(|maker| maker.may_have_made(token)) {
                token.revoked_at = Some(turn.now);
                turn.record(by, Event::Token(token.clone(), *hash));
                revoked.push(token);
            }
        }
        revoked.iter().map(|token| token.id).filter(|other| *other != id).collect()
    }
}
