//! Settings, people and tokens, as they are committed. Everyone reads them as a snapshot, so
//! checking a caller or reading a setting never waits.

use std::{collections::BTreeMap, sync::Arc};

use imbl::{HashMap, OrdMap, OrdSet};
use tokio::sync::watch;

use crate::{
    model::{
        AccountName, Caller, Change, Event, Groups, PlanName, PlanVersion, Queues, Rights,
        Timestamp, Token, TokenHash, TokenId, UserName, WebhookId,
    },
    runtime::{Lock, Locks},
    service::{Error, Result},
    store::Loaded,
};

/// A copy shares all that it has not changed.
#[derive(Clone)]
pub struct Catalog {
    pub plans: Arc<BTreeMap<PlanName, PlanVersion>>,
    /// The last version of each removed plan, from which a new one of that name counts on.
    pub removed_plans: OrdMap<PlanName, u32>,
    pub groups: Arc<Groups>,
    pub queues: Arc<Queues>,
    pub accounts: OrdMap<UserName, AccountName>,
    pub tokens: KnownTokens,
    pub webhooks: OrdSet<WebhookId>,
    pub last_webhook: WebhookId,
}

/// At least those that [matter](Token::matters).
#[derive(Clone)]
pub struct KnownTokens {
    by_hash: HashMap<TokenHash, Arc<Token>>,
    hashes: HashMap<TokenId, TokenHash>,
    pub last: TokenId,
    sweep_at: usize,
}

/// Changes of one part take turns. A change of settings may take seconds, and a token must not
/// wait for that.
#[derive(PartialEq, Eq, Hash)]
pub enum Part {
    /// Plans, queues and groups.
    Settings,
    /// Tokens, accounts and webhooks.
    Access,
}

pub struct SharedCatalog {
    current: watch::Sender<Arc<Catalog>>,
    locks: Locks<Part>,
}

impl SharedCatalog {
    pub(super) fn new(catalog: Catalog) -> Self {
        Self { current: watch::Sender::new(catalog.into()), locks: Locks::default() }
    }

    pub fn now(&self) -> Arc<Catalog> {
        self.current.borrow().clone()
    }

    pub fn watch(&self) -> watch::Receiver<Arc<Catalog>> {
        self.current.subscribe()
    }

    /// While the lock is held, that part stays as the snapshot has it.
    pub async fn lock(&self, part: Part) -> (Lock, Arc<Catalog>) {
        let lock = self.locks.lock(part).await;
        (lock, self.now())
    }

    pub(super) fn learn(&self, committed: &[Change]) {
        let mut own = committed.iter().filter(|change| change.event.is_setting()).peekable();
        if own.peek().is_some() {
            let mut catalog = Catalog::clone(&self.now());
            own.for_each(|change| catalog.learn(change));
            self.current.send_replace(catalog.into());
        }
    }
}

impl Catalog {
    pub(super) fn of(loaded: &Loaded) -> Self {
        let mut tokens = KnownTokens {
            by_hash: HashMap::new(),
            hashes: HashMap::new(),
            last: loaded.last_token,
            sweep_at: 2 * loaded.tokens.len() + FEW_TOKENS,
        };
        for (hash, token) in &loaded.tokens {
            tokens.insert(*hash, token.clone());
        }
        let plans = loaded.plans.iter().map(|plan| (plan.name.clone(), plan.clone()));
        Self {
            plans: Arc::new(plans.collect()),
            removed_plans: loaded.removed_plans.clone().into_iter().collect(),
            groups: loaded.groups.clone().into(),
            queues: loaded.queues.clone().into(),
            accounts: loaded.accounts.clone().into_iter().collect(),
            tokens,
            webhooks: loaded.webhooks.iter().map(|(webhook, _)| webhook.id).collect(),
            last_webhook: loaded.last_webhook,
        }
    }

    fn learn(&mut self, change: &Change) {
        match change.event.clone() {
            Event::Plan(plan) => {
                Arc::make_mut(&mut self.plans).insert(plan.name.clone(), plan);
            }
            Event::PlanRemoved(name) => {
                if let Some(last) = Arc::make_mut(&mut self.plans).remove(&name) {
                    self.removed_plans.insert(name, last.version);
                }
            }
            Event::Queue(path, Some(settings)) => {
                Arc::make_mut(&mut self.queues).insert(path, *settings);
            }
            Event::Queue(path, None) => {
                Arc::make_mut(&mut self.queues).remove(&path);
            }
            Event::Group(name, Some(members)) => {
                Arc::make_mut(&mut self.groups).insert(name, members);
            }
            Event::Group(name, None) => {
                Arc::make_mut(&mut self.groups).remove(&name);
            }
            Event::Account(user, Some(account)) => {
                self.accounts.insert(user, account);
            }
            Event::Account(user, None) => {
                self.accounts.remove(&user);
            }
            Event::Token(token, hash) => {
                self.tokens.sweep(change.at);
                self.tokens.insert(hash, token);
            }
            Event::WebhookAdded(webhook, _) => {
                self.webhooks.insert(webhook.id);
                self.last_webhook = webhook.id;
            }
            Event::WebhookRemoved(id) => {
                self.webhooks.remove(&id);
            }
            _ => {}
        }
    }

    /// The plan may have been removed.
    pub fn rights(&self, caller: &Caller, plan: &PlanName) -> Rights {
        match self.plans.get(plan) {
            Some(plan) => plan.settings.access.rights(caller, &self.groups),
            None => {
                let all = caller.is_admin();
                Rights { see: all, book: all, administer: all }
            }
        }
    }

    /// The plans in which the caller may see everyone's reservations.
    pub fn shown_plans(&self, caller: &Caller) -> Vec<PlanName> {
        self.plans.keys().filter(|plan| self.rights(caller, plan).see).cloned().collect()
    }

    /// A plan that the caller may know of.
    pub fn plan_for(&self, caller: &Caller, name: &PlanName) -> Result<&PlanVersion> {
        let plan = self.plans.get(name).ok_or_else(|| Error::not_found("plan", name))?;
        Error::unless(self.rights(caller, name).any(), || {
            format!("plan {name} is not open to {}", caller.user)
        })?;
        Ok(plan)
    }
}

/// So many are not worth a sweep.
const FEW_TOKENS: usize = 100;

impl KnownTokens {
    pub fn with_hash(&self, hash: &TokenHash) -> Option<&Token> {
        self.by_hash.get(hash).map(Arc::as_ref)
    }

    pub fn get(&self, id: TokenId) -> Option<&Token> {
        self.with_hash(self.hashes.get(&id)?)
    }

    /// In no particular order.
    pub fn of<'a>(&'a self, user: &UserName) -> impl Iterator<Item = (TokenHash, &'a Token)> {
        let all = self.by_hash.iter().map(|(hash, token)| (*hash, token.as_ref()));
        all.filter(move |(_, token)| token.user == *user)
    }

    fn insert(&mut self, hash: TokenHash, token: Token) {
        self.last = self.last.max(token.id);
        self.hashes.insert(token.id, hash);
        self.by_hash.insert(hash, token.into());
    }

    fn sweep(&mut self, now: Timestamp) {
        if self.by_hash.len() >= self.sweep_at {
            self.by_hash.retain(|_, token| token.matters(now));
            self.hashes.retain(|_, hash| self.by_hash.contains_key(hash));
            self.sweep_at = 2 * self.by_hash.len() + FEW_TOKENS;
        }
    }
}
