//! The calls about what runs, and those that nodes and drivers make.

use reqwest::Method;

use super::{Client, Result, fetch, fetch_items, send};
use crate::{
    model::{
        AccountName, NodeName, UserName,
        cluster::{ApplicationId, ApplicationRequest, Chunk, NodeSpec, Orders, Report},
    },
    wire::{
        self, AccountRequest, Allocate, Allocated, Application, ApplicationPatch, ApplicationQuery,
        Container, Convert, Device, Follow, Items, Logs, Mapping, Node, Page, Paging,
    },
};

impl Client {
    pub async fn submit(&self, request: &ApplicationRequest) -> Result<Application> {
        fetch(self.call(Method::POST, &[&"applications"]).once().value(request)).await
    }

    pub async fn application(&self, id: ApplicationId) -> Result<Application> {
        fetch(self.call(Method::GET, &[&"applications", &id])).await
    }

    pub async fn applications(&self, query: &ApplicationQuery) -> Result<Page<Application>> {
        fetch(self.call(Method::GET, &[&"applications"]).query(query)).await
    }

    pub async fn amend(&self, id: ApplicationId, patch: &ApplicationPatch) -> Result<Application> {
        fetch(self.call(Method::PATCH, &[&"applications", &id]).repeatable().json(patch)).await
    }

    pub async fn kill(&self, id: ApplicationId) -> Result<Application> {
        fetch(self.call(Method::DELETE, &[&"applications", &id]).repeatable()).await
    }

    pub async fn containers(&self, id: ApplicationId, paging: &Paging) -> Result<Page<Container>> {
        fetch(self.call(Method::GET, &[&"applications", &id, &"containers"]).query(paging)).await
    }

    pub async fn logs(&self, id: ApplicationId, follow: &Follow) -> Result<Logs> {
        fetch(self.call(Method::GET, &[&"applications", &id, &"logs"]).query(follow)).await
    }

    /// For a client that was made with an attempt's token.
    pub async fn allocate(&self, id: ApplicationId, call: &Allocate) -> Result<Allocated> {
        fetch(self.call(Method::POST, &[&"applications", &id, &"allocate"]).repeatable().json(call))
            .await
    }

    pub async fn nodes(&self) -> Result<Vec<Node>> {
        fetch_items(self.call(Method::GET, &[&"nodes"])).await
    }

    pub async fn register(&self, name: &NodeName, spec: &NodeSpec) -> Result<Node> {
        fetch(self.call(Method::PUT, &[&"nodes", name]).value(spec)).await
    }

    pub async fn heartbeat(&self, name: &NodeName, report: &Report) -> Result<Orders> {
        let call = self.call(Method::POST, &[&"nodes", name, &"heartbeat"]).value(report);
        Ok(fetch::<wire::Orders>(call).await?.into())
    }

    pub async fn send_output(&self, name: &NodeName, chunks: &[Chunk]) -> Result<()> {
        let output = Items { items: chunks.to_vec().convert() };
        send(self.call(Method::POST, &[&"nodes", name, &"output"]).json(&output)).await.map(drop)
    }

    /// Takes a node or one of its GPUs out of service, or puts it back.
    pub async fn drain(&self, name: &NodeName, device: Option<u16>, is_out: bool) -> Result<Node> {
        let method = if is_out { Method::PUT } else { Method::DELETE };
        let call = self.call(method, &[&"nodes", name, &"drain"]);
        fetch(call.repeatable().query(&Device { device })).await
    }

    pub async fn remove_node(&self, name: &NodeName) -> Result<()> {
        send(self.call(Method::DELETE, &[&"nodes", name])).await.map(drop)
    }

    pub async fn accounts(&self) -> Result<Vec<Mapping>> {
        fetch_items(self.call(Method::GET, &[&"accounts"])).await
    }

    pub async fn set_account(&self, user: &UserName, account: AccountName) -> Result<Mapping> {
        fetch(self.call(Method::PUT, &[&"accounts", user]).json(&AccountRequest { account })).await
    }

    pub async fn remove_account(&self, user: &UserName) -> Result<()> {
        send(self.call(Method::DELETE, &[&"accounts", user])).await.map(drop)
    }
}
