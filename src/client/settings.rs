//! The calls for plans, queues, groups and tokens.

use reqwest::Method;

use super::{Client, Result, fetch, fetch_items, if_match, send};
use crate::{
    model::{
        Configuration, GroupName, Members, PlanName, PlanSettings, QueuePath, QueueSettings,
        TokenId,
    },
    wire::{
        Applied, ApplyOptions, Availability, Caller, Force, Group, GroupRequest, NewToken, Plan,
        Queue, RevokedToken, TargetHealth, TimeRange, Token, TokenRequest,
    },
};

impl Client {
    pub async fn plans(&self) -> Result<Vec<Plan>> {
        fetch_items(self.call(Method::GET, &[&"plans"])).await
    }

    pub async fn plan(&self, name: &PlanName) -> Result<Plan> {
        fetch(self.call(Method::GET, &[&"plans", name])).await
    }

    /// With a `version`, it fails if the plan has changed since. Version 0 only adds.
    pub async fn set_plan(
        &self,
        name: &PlanName,
        settings: &PlanSettings,
        version: Option<u32>,
        force: bool,
    ) -> Result<Plan> {
        fetch(
            if_match(self.call(Method::PUT, &[&"plans", name]), version)
                .query(&Force { force })
                .value(settings),
        )
        .await
    }

    pub async fn remove_plan(&self, name: &PlanName, force: bool) -> Result<Plan> {
        fetch(self.call(Method::DELETE, &[&"plans", name]).query(&Force { force })).await
    }

    pub async fn availability(
        &self,
        plan: &PlanName,
        range: &TimeRange,
    ) -> Result<Vec<Availability>> {
        fetch_items(self.call(Method::GET, &[&"plans", plan, &"availability"]).query(range)).await
    }

    pub async fn target(&self, plan: &PlanName) -> Result<TargetHealth> {
        fetch(self.call(Method::GET, &[&"plans", plan, &"target"])).await
    }

    pub async fn apply(
        &self,
        configuration: &Configuration,
        options: ApplyOptions,
    ) -> Result<Applied> {
        fetch(self.call(Method::POST, &[&"apply"]).query(&options).value(configuration)).await
    }

    pub async fn queues(&self) -> Result<Vec<Queue>> {
        fetch_items(self.call(Method::GET, &[&"queues"])).await
    }

    pub async fn set_queue(&self, path: &QueuePath, settings: &QueueSettings) -> Result<Queue> {
        fetch(self.call(Method::PUT, &[&"queues", path]).value(settings)).await
    }

    pub async fn remove_queue(&self, path: &QueuePath) -> Result<()> {
        send(self.call(Method::DELETE, &[&"queues", path])).await.map(drop)
    }

    pub async fn groups(&self) -> Result<Vec<Group>> {
        fetch_items(self.call(Method::GET, &[&"groups"])).await
    }

    pub async fn set_group(&self, name: &GroupName, members: Members) -> Result<Group> {
        fetch(self.call(Method::PUT, &[&"groups", name]).json(&GroupRequest { members })).await
    }

    pub async fn remove_group(&self, name: &GroupName) -> Result<()> {
        send(self.call(Method::DELETE, &[&"groups", name])).await.map(drop)
    }

    pub async fn whoami(&self) -> Result<Caller> {
        fetch(self.call(Method::GET, &[&"whoami"])).await
    }

    pub async fn create_token(&self, request: &TokenRequest) -> Result<NewToken> {
        fetch(self.call(Method::POST, &[&"tokens"]).json(request)).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        fetch_items(self.call(Method::GET, &[&"tokens"])).await
    }

    pub async fn revoke_token(&self, id: TokenId) -> Result<RevokedToken> {
        fetch(self.call(Method::DELETE, &[&"tokens", &id])).await
    }
}
