//! The writes that the follower makes.

use kube::{
    Client, Error, Resource,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
    core::Request,
};
use serde_json::{Value, json};

use super::kind::Key;

pub enum Call {
    Create(Value),
    Replace(Value),
    Patch(Value),
    /// Makes a hold, if it is `new`, and sets its status.
    Nominate {
        new: Option<Value>,
        status: Value,
    },
    /// With the `uid`, it cannot hit a later pod of the same name.
    Evict {
        uid: String,
        seconds: i64,
    },
    Delete {
        uid: String,
        seconds: i64,
    },
}

impl Call {
    /// An object that has changed or gone in the meantime is no failure: its watch will tell.
    pub async fn make(&self, client: &Client, key: &Key) -> Result<(), Error> {
        let is_new = matches!(self, Self::Create(_) | Self::Nominate { new: Some(_), .. });
        match self.send(client, key).await {
            Err(Error::Api(status)) if status.code == 409 || (status.code == 404 && !is_new) => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn send(
        &self,
        client: &Client,
        Key { kind, namespace, name }: &Key,
    ) -> Result<(), Error> {
        let api = Request::new(DynamicObject::url_path(&kind.resource(), Some(namespace)));
        let send = |request: Result<_, _>| async move {
            client.request_text(request.map_err(Error::BuildRequest)?).await.map(drop)
        };
        let post = PostParams::default();
        let patch = PatchParams::default();
        let bytes = |object: &Value| object.to_string().into_bytes();
        let deletion = |uid: &str, seconds: i64| DeleteParams {
            grace_period_seconds: Some(seconds.try_into().unwrap_or(u32::MAX)),
            preconditions: Some(Preconditions { uid: Some(uid.into()), resource_version: None }),
            ..DeleteParams::default()
        };
        match self {
            Self::Create(object) => send(api.create(&post, bytes(object))).await,
            Self::Replace(object) => send(api.replace(name, &post, bytes(object))).await,
            Self::Patch(change) => send(api.patch(name, &patch, &Patch::Merge(change))).await,
            Self::Nominate { new, status } => {
                if let Some(pod) = new {
                    send(api.create(&post, bytes(pod))).await?;
                }
                send(api.patch_subresource("status", name, &patch, &Patch::Merge(status))).await
            }
            Self::Delete { uid, seconds } => send(api.delete(name, &deletion(uid, *seconds))).await,
            Self::Evict { uid, seconds } => {
                let deletion = deletion(uid, *seconds);
                let eviction = json!({
                    "apiVersion": "policy/v1", "kind": "Eviction",
                    "metadata": {"name": name}, "deleteOptions": deletion,
                });
                match send(api.create_subresource("eviction", name, &post, bytes(&eviction))).await
                {
                    // A disruption budget forbids it, or the pod has several.
                    Err(Error::Api(status)) if [429, 500].contains(&status.code) => {
                        send(api.delete(name, &deletion)).await
                    }
                    outcome => outcome,
                }
            }
        }
    }
}
