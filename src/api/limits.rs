//! What one user, and all together, may have under way. It bounds the server's memory, and keeps
//! one user from crowding out the others.

use std::{
    num::NonZeroU32,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use axum::http::request::Parts;
use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Reply, proxy::Proxy};
use crate::{
    allowance::{Allowance, make_room},
    model::{Caller, NodeName, UserName},
    wire::{Code, Problem},
};

/// A body up to this size is not counted, so large ones never shut out ordinary calls.
const SMALL_BODY: usize = 16 << 10;
const BODIES: usize = 64 << 20;
const BODIES_PER_USER: usize = 16 << 20;
const CALLS_PER_USER: usize = 1000;
const STREAMS_PER_USER: usize = 100;
/// Of the database's connections for reading. Further reads wait.
const READS_PER_USER: usize = 3;
/// A user who has been idle may make this long's worth of calls at once.
const BURST: Duration = Duration::from_secs(2);

/// What all calls share.
pub struct Gate {
    proxy: Option<Proxy>,
    rate: NonZeroU32,
    bodies: Arc<Semaphore>,
    accounts: Mutex<HashMap<Holder, Arc<Account>>>,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Holder {
    User(UserName),
    Node(NodeName),
    /// Those of all of one user's applications.
    Drivers(UserName),
}

/// What is left to one holder.
struct Account {
    allowance: Mutex<Allowance>,
    calls: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    bodies: Arc<Semaphore>,
}

/// One call's share of the limits, which goes back when the call has its reply.
pub struct Visit {
    gate: Arc<Gate>,
    /// With whether the caller is an administrator.
    account: OnceLock<(Arc<Account>, bool)>,
    permits: Mutex<SmallVec<[OwnedSemaphorePermit; 2]>>,
    body_allowed: Mutex<usize>,
}

fn too_many(limit: String) -> Box<Problem> {
    Problem::new(Code::TooManyCalls, format!("{limit}; try again shortly"))
}

impl Gate {
    pub fn new(proxy: Option<Proxy>, rate: NonZeroU32) -> Self {
        Self { proxy, rate, bodies: Semaphore::new(BODIES).into(), accounts: Mutex::default() }
    }

    pub fn visit(self: &Arc<Self>) -> Arc<Visit> {
        Arc::new(Visit {
            gate: self.clone(),
            account: OnceLock::new(),
            permits: Mutex::default(),
            body_allowed: Mutex::new(SMALL_BODY),
        })
    }

    fn account(&self, holder: Holder) -> Arc<Account> {
        let new = || Account {
            allowance: Allowance::new(BURST, Instant::now()).into(),
            calls: Semaphore::new(CALLS_PER_USER).into(),
            streams: Semaphore::new(STREAMS_PER_USER).into(),
            reads: Semaphore::new(READS_PER_USER).into(),
            bodies: Semaphore::new(BODIES_PER_USER).into(),
        };
        let mut accounts = self.accounts.lock();
        make_room(&mut accounts, |account| {
            Arc::strong_count(account) > 1 || !account.allowance.lock().is_repaid(Instant::now())
        });
        accounts.entry(holder).or_insert_with(|| new().into()).clone()
    }
}

impl Visit {
    pub fn of(parts: &Parts) -> &Arc<Self> {
        parts.extensions.get().expect("every call is given one")
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.gate.proxy.as_ref()
    }

    pub fn admit(&self, caller: &Caller) -> Reply<()> {
        let holder = Holder::User(caller.user.clone());
        self.account.get_or_init(|| (self.gate.account(holder), caller.is_admin()));
        let Some(account) = self.rationed() else { return Ok(()) };
        let mut allowance = account.allowance.lock();
        let now = Instant::now();
        let rate = self.gate.rate;
        if !allowance.wait(now).is_zero() {
            return Err(too_many(format!("a user may make at most {rate} calls a second")));
        }
        allowance.spend(Duration::from_secs(1) / rate.get(), now);
        self.take(&account.calls, 1, || {
            format!("a user may have at most {CALLS_PER_USER} calls under way")
        })
    }

    /// Only its bodies are rationed, since work would stall if its calls were.
    pub fn admit_program(&self, holder: Holder) {
        self.account.get_or_init(|| (self.gate.account(holder), false));
    }

    pub fn open_stream(&self) -> Reply<()> {
        let Some((account, _)) = self.account.get() else { return Ok(()) };
        self.take(&account.streams, 1, || {
            format!("a user may have at most {STREAMS_PER_USER} streams open")
        })
    }

    pub async fn turn_to_read(&self) -> Option<OwnedSemaphorePermit> {
        self.rationed()?.reads.clone().acquire_owned().await.ok()
    }

    /// Lets the call's body grow to this length.
    pub fn allow_body(&self, length: usize) -> Reply<()> {
        let mut allowed = self.body_allowed.lock();
        if length <= *allowed {
            return Ok(());
        }
        // In steps, so that a body in tiny chunks takes few permits.
        let more = length.next_multiple_of(SMALL_BODY) - *allowed;
        if let Some(account) = self.rationed() {
            self.take(&account.bodies, more, || {
                format!(
                    "a caller may have at most {} MiB of bodies under way",
                    BODIES_PER_USER >> 20
                )
            })?;
        }
        self.take(&self.gate.bodies, more, || {
            format!("the server takes at most {} MiB of bodies at once", BODIES >> 20)
        })?;
        *allowed += more;
        Ok(())
    }

    pub fn hold(&self, permit: Option<OwnedSemaphorePermit>) {
        self.permits.lock().extend(permit);
    }

    fn rationed(&self) -> Option<&Account> {
        self.account.get().filter(|(_, is_admin)| !is_admin).map(|(account, _)| &**account)
    }

    fn take(&self, from: &Arc<Semaphore>, count: usize, limit: impl Fn() -> String) -> Reply<()> {
        let permit = from.clone().try_acquire_many_owned(count as u32);
        self.hold(Some(permit.map_err(|_| too_many(limit()))?));
        Ok(())
    }
}

#[test]
fn accounts_that_are_not_in_use_are_forgotten() {
    let gate = Gate::new(None, NonZeroU32::MIN);
    let user = |number: u32| Holder::User(format!("u{number}").parse().unwrap());
    let in_use = gate.account(user(0));
    for number in 1..10_000 {
        gate.account(user(number));
    }
    assert!(gate.accounts.lock().len() < 100);
    assert!(Arc::ptr_eq(&in_use, &gate.account(user(0))));
}
