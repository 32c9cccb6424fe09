//! Links and sessions, which stand in for a token in a browser.
//!
//! Each is a random secret with which its token is stored encrypted. So any server on the database
//! honours it, the database alone reveals no token, and it is good only while the token is.

use std::sync::Arc;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use super::{Tokens, new_secret};
use crate::{
    model::{Duration, Interval, Role, Timestamp, TokenHash, sha256},
    service::{
        Error, Result,
        state::{SIGN_INS_AT_ONCE, SIGN_INS_EACH_MINUTE, Term},
    },
};

const LINK_LIFE: Duration = Duration::MINUTE.times(5);
const SESSION_LIFE: Duration = Duration::DAY.times(14);

pub struct SignIns {
    pub(in crate::service) term: Arc<Term>,
}

pub struct SignIn {
    pub secret: String,
    pub expires_at: Timestamp,
}

impl SignIn {
    /// The address that uses up a link. A fragment is not sent, so no log on the way sees it.
    pub fn path(&self) -> String {
        format!("/#/sign-in?link={}", self.secret)
    }
}

impl SignIns {
    pub async fn create_link(&self, token: &str) -> Result<SignIn> {
        self.stand_in_for(token, true, LINK_LIFE).await
    }

    pub async fn start_session(&self, token: &str) -> Result<SignIn> {
        self.stand_in_for(token, false, SESSION_LIFE).await
    }

    pub async fn follow_link(&self, secret: &str) -> Result<SignIn> {
        let sealed = self.term.fenced.take_link(TokenHash::of(secret), self.term.now()).await?;
        let token = sealed
            .and_then(|sealed| unseal(secret, sealed))
            .ok_or(Error::Unauthenticated("this link has expired, or was used before"))?;
        self.start_session(&token).await
    }

    /// The token that the first of these sessions stands for, which may since have been revoked.
    pub async fn session_token(&self, secrets: &[String]) -> Result<Option<String>> {
        let found = self.term.store.first_session(&hashes(secrets), self.term.now()).await?;
        Ok(found.and_then(|(index, sealed)| unseal(&secrets[index], sealed)))
    }

    pub async fn end_sessions(&self, secrets: &[String]) -> Result<()> {
        Ok(self.term.fenced.end_sessions(&hashes(secrets)).await?)
    }

    async fn stand_in_for(&self, token: &str, is_link: bool, life: Duration) -> Result<SignIn> {
        let caller = Tokens { term: self.term.clone() }.authenticate(token)?;
        Error::unless(caller.role != Role::Node, || "a node's token cannot sign in".into())?;
        if !self.term.sign_ins.take(caller.user) {
            let limit = format!(
                "a user may sign in {SIGN_INS_AT_ONCE} times at once, and then \
                 {SIGN_INS_EACH_MINUTE} times a minute"
            );
            return Err(Error::TooMany(limit));
        }
        let life = Interval::starting(self.term.now(), life)
            .until(caller.expires_at.unwrap_or(Timestamp::MAX));
        let secret = new_secret().replace("em_", "es_");
        let (key, nonce) = cipher(&secret);
        let mut sealed = Vec::from(token);
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut sealed).expect("a token is short");
        self.term.fenced.add_sign_in(TokenHash::of(&secret), is_link, &sealed, life).await?;
        Ok(SignIn { secret, expires_at: life.end })
    }
}

fn hashes(secrets: &[String]) -> Vec<Vec<u8>> {
    secrets.iter().map(|secret| TokenHash::of(secret).0.into()).collect()
}

/// A secret seals one message only, so its nonce can be fixed.
fn cipher(secret: &str) -> (LessSafeKey, Nonce) {
    let key = UnboundKey::new(&CHACHA20_POLY1305, &sha256(format!("seal {secret}")));
    let key = LessSafeKey::new(key.expect("the digest is as long as a key"));
    (key, Nonce::assume_unique_for_key([0; NONCE_LEN]))
}

fn unseal(secret: &str, mut sealed: Vec<u8>) -> Option<String> {
    let (key, nonce) = cipher(secret);
    String::from_utf8(key.open_in_place(nonce, Aad::empty(), &mut sealed).ok()?.into()).ok()
}
