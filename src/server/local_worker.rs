//! The worker for the server's own machine. It is a process of its own, so that its containers
//! outlive a crash of the server.

use std::{process::Stdio, time::Duration};

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    time::sleep,
};

use super::DataDir;
use crate::{
    model::{Caller, NodeName, Role, cluster::NodeSpec},
    service::{Error, Service},
    wire::TokenRequest,
    worker::Machine,
};

const RESTART_PAUSE: Duration = Duration::from_secs(1);

pub struct LocalWorker {
    name: NodeName,
    spec: NodeSpec,
    work_dir: std::path::PathBuf,
    data_dir: DataDir,
}

impl LocalWorker {
    pub fn new(machine: &Machine, data_dir: &DataDir) -> Result<Self> {
        Ok(Self {
            name: machine.name()?,
            spec: machine.spec()?,
            work_dir: machine.work_dir.clone(),
            data_dir: data_dir.clone(),
        })
    }

    /// Makes the node known, so that its room can be booked at once, and returns its token.
    pub async fn enrol(&self, service: &Service) -> Result<String> {
        if let Err(Error::NotFound(_)) = service.nodes()?.get(self.name.clone()).await {
            service.nodes()?.register(self.name.clone(), self.spec.clone()).await?;
        }
        let is_good = |token: &String| {
            service
                .authenticate(token)
                .is_ok_and(|caller| caller.user.as_str() == self.name.as_str())
        };
        if let Some(token) = self.data_dir.read("worker-token").filter(is_good) {
            return Ok(token);
        }
        let user = Some(self.name.as_str().parse()?);
        let name = "the server's own worker".parse().ok();
        let (_, token) = service
            .tokens()?
            .create(
                Caller::SERVER,
                TokenRequest { user, role: Role::Node, name, ..TokenRequest::default() },
            )
            .await?;
        self.data_dir.write("worker-token", &token)?;
        Ok(token)
    }

    /// Starts it once this server leads, and again whenever it ends, until `stop`.
    pub async fn keep_running(
        &self,
        service: &Service,
        url: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        tokio::pin!(stop);
        loop {
            if let Ok(token) = self.enrol(service).await {
                let mut worker = self.start(url, &token)?;
                tokio::select! {
                    _ = worker.wait() => tracing::warn!("this machine's worker stopped, and is started again"),
                    () = &mut stop => {
                        if let Some(pid) = worker.id().and_then(|id| Pid::from_raw(id as i32)) {
                            let _ = kill_process(pid, Signal::TERM);
                        }
                        return Ok(worker.wait().await.map(drop)?);
                    }
                }
            }
            tokio::select! { () = sleep(RESTART_PAUSE) => {}, () = &mut stop => return Ok(()) }
        }
    }

    fn start(&self, url: &str, token: &str) -> Result<Child> {
        let passed_on = |name| Some((name, std::env::var_os(name)?));
        let worker = Command::new(crate::worker::this_program()?)
            .arg0("earmark")
            .args(["worker", "--name", self.name.as_str(), "--work-dir"])
            .arg(&self.work_dir)
            .env_clear()
            .envs(["EARMARK_LOG", "SSL_CERT_FILE"].into_iter().filter_map(passed_on))
            .env("EARMARK_URL", url)
            .env("EARMARK_TOKEN", token)
            .env("EARMARK_DATA_DIR", self.data_dir.path())
            .env("EARMARK_WORKER_SPEC", serde_json::to_string(&self.spec)?)
            .env("EARMARK_WORKER_PARENT", std::process::id().to_string())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(worker)
    }
}
