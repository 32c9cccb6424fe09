//! The state of the plans' owner: plans, and the settings that bear on them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{
    Manner, Result,
    booking::{RefusalCap, pass_time},
    following::Following,
    keys::Keys,
    owner::{State, Turn},
    yarn_ids::YarnIds,
};
use crate::{
    model::{
        Caller, Configuration, Groups, PlanName, PlanSettings, Queues, ReservationId, Role,
        Timestamp, Token, TokenHash, TokenId, TokenRequest, UserName,
    },
    plan::Plan,
    store::Loaded,
};

/// What a server makes sure of whenever it takes the lead.
#[derive(Debug, Clone)]
pub struct Bootstrap {
    /// Becomes an administrator's token, unless it is known, be it as a revoked one.
    pub admin_token: TokenHash,
    /// Becomes the plan `default`, on a database that has never had a plan.
    pub default_plan: PlanSettings,
}

pub struct Planning {
    pub plans: BTreeMap<PlanName, Plan>,
    /// The last version of each removed plan, from which a new one of that name counts on.
    pub removed_plans: BTreeMap<PlanName, u32>,
    pub groups: Groups,
    pub queues: Queues,
    /// At least those that [matter](Token::matters).
    pub tokens: HashMap<TokenId, (TokenHash, Token)>,
    pub last_token: TokenId,
    pub keys: Keys,
    pub yarn_ids: YarnIds,
    pub refusals: RefusalCap,
    pub last_reservation: ReservationId,
    pub following: Following,
}

impl Planning {
    pub fn new(
        loaded: Loaded,
        reservations: Vec<Vec<std::sync::Arc<crate::model::Reservation>>>,
        repeatable: crate::store::Repeatable,
        following: Following,
        now: Timestamp,
    ) -> Self {
        let in_plans = reservations.iter().flatten();
        let yarn_ids = YarnIds::of(in_plans.chain(&repeatable.ended_with_yarn_ids), now);
        let plans = loaded.plans.into_iter().zip(reservations).map(|(version, reservations)| {
            let plan = Plan::loaded(version, &loaded.groups, reservations, now);
            (plan.version().name.clone(), plan)
        });
        Self {
            plans: plans.collect(),
            removed_plans: loaded.removed_plans,
            groups: loaded.groups,
            queues: loaded.queues,
            tokens: loaded
                .tokens
                .into_iter()
                .map(|(hash, token)| (token.id, (hash, token)))
                .collect(),
            last_token: loaded.last_token,
            keys: Keys::of(repeatable.keys),
            yarn_ids,
            refusals: RefusalCap::default(),
            last_reservation: loaded.last_reservation,
            following,
        }
    }

    pub fn bootstrap(&mut self, bootstrap: Bootstrap, turn: &mut Turn) -> Result<()> {
        if !self.tokens.values().any(|(hash, _)| *hash == bootstrap.admin_token) {
            let request = TokenRequest {
                user: Some(UserName::ADMIN),
                role: Role::Admin,
                name: "the admin-token file".parse().ok(),
                ..TokenRequest::default()
            };
            self.create_token(&Caller::SERVER, request, bootstrap.admin_token, turn)?;
        }
        if self.plans.is_empty() && self.removed_plans.is_empty() {
            let plans = [(PlanName::default(), bootstrap.default_plan)].into();
            let configuration = Configuration { plans, ..Configuration::default() };
            self.apply(&Caller::SERVER, configuration, Manner::default(), &[], turn)?;
        }
        Ok(())
    }
}

impl State for Planning {
    fn settle(&mut self, turn: &mut Turn) -> Timestamp {
        self.keys.expire(turn.now);
        self.plans.values_mut().for_each(|plan| pass_time(plan, turn));
        let due = self.follow(turn);
        self.yarn_ids.end_turn(turn);
        due
    }
}
