//! Making, checking and revoking tokens.

use super::{Engine, Error, Planning, Result, Turn};
use crate::model::{
    Caller, Duration, Invalid, Role, Subject, Token, TokenHash, TokenId, TokenRequest, UserName,
    cluster::ApplicationId,
};

/// Every token stays in memory, so a script that makes them in a loop must be stopped.
const MOST_TOKENS_A_DAY: usize = 1000;

/// The prefix lets secret scanners and people know it for what it is.
pub fn new_secret() -> String {
    format!("em_{}", hex::encode(crate::random_bytes()))
}

impl Engine {
    pub fn authenticate(&self, secret: &str) -> Result<Caller> {
        let term = self.term()?;
        let directory = term.directory();
        let token = directory.tokens.get(&TokenHash::of(secret));
        let token = token.ok_or(Error::Unauthenticated("this token is not known here"))?;
        token
            .caller(self.now())
            .ok_or(Error::Unauthenticated("this token has expired or was revoked"))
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
        let token =
            self.plan(move |planning, turn| planning.create_token(&caller, request, hash, turn));
        Ok((token.await?, secret))
    }

    /// Everyone's for an administrator, and for others their own.
    pub fn tokens(&self, caller: &Caller) -> Result<Vec<Token>> {
        let term = self.term()?;
        let mut tokens: Vec<_> = term
            .directory()
            .tokens
            .values()
            .filter(|token| controls(caller, token))
            .cloned()
            .collect();
        tokens.sort_by_key(|token| token.id);
        Ok(tokens)
    }

    pub async fn revoke_token(&self, caller: Caller, id: TokenId) -> Result<Token> {
        self.plan(move |planning, turn| {
            let (hash, token) =
                planning.tokens.get_mut(&id).ok_or_else(|| Error::not_found("token", id))?;
            Error::unless(controls(&caller, token), || {
                format!("token {id} is not yours to revoke")
            })?;
            if token.revoked_at.is_none() {
                token.revoked_at = Some(turn.now);
                turn.record(&caller.user, Subject::Token(token.clone(), *hash));
            }
            Ok(token.clone())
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
        let token = Token {
            id: TokenId(self.tokens.last_key_value().map_or(1, |(id, _)| id.0 + 1)),
            user: request.user.unwrap_or_else(|| caller.user.clone()),
            role: request.role,
            name: request.name,
            created_at: turn.now,
            expires_at: asked.or(caller.expires_at),
            revoked_at: None,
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
        let newest_first = self.tokens.values().rev().map(|(_, token)| token);
        let today = newest_first.take_while(|made| turn.now < made.created_at + Duration::DAY);
        let own = today.filter(|made| made.user == caller.user);
        Error::unless(caller.is_admin() || own.count() < MOST_TOKENS_A_DAY, || {
            format!("a user may make at most {MOST_TOKENS_A_DAY} tokens a day")
        })?;
        self.tokens.insert(token.id, (hash, token.clone()));
        turn.record(&caller.user, Subject::Token(token.clone(), hash));
        Ok(token)
    }
}
