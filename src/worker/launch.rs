//! Starting one container, and seeing it to its end.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, PermissionsExt, chown},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    io::AsyncWriteExt,
    process::Command,
    sync::{mpsc, watch},
    time::timeout,
};

use super::{
    account::Identity,
    cgroup::{Cgroups, Pool},
    keeper::{Instruction, Job},
    output::Log,
    processes::{self, MARK, PATH},
    scratch::{self, Scratch},
};
use crate::{
    client::Client,
    model::{
        NodeName, ResourceName, Timestamp,
        cluster::{Ask, ContainerId, NodeSpec, Order, Phase, Signal},
    },
};

/// As a shell has it for a command that is found but cannot be run.
const CANNOT_START: i32 = 126;
/// How long an exit waits for the container's output. Its room may be owed to another.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

/// What has become of a container.
pub enum News {
    /// Its processes are gone, but not all of its output need be with the server.
    Exited {
        id: ContainerId,
        exit_code: i32,
        is_sending: bool,
    },
    Sent(ContainerId),
}

pub struct Launcher {
    pub client: watch::Sender<Client>,
    pub url: String,
    pub name: NodeName,
    pub spec: NodeSpec,
    pub cgroups: Option<Cgroups>,
    pub scratch: Scratch,
    pub news: mpsc::UnboundedSender<News>,
}

pub struct Launched {
    pub devices: Vec<u16>,
    phase: Phase,
    notice_signal: Option<Signal>,
    ends_at: Option<Timestamp>,
    end_file: PathBuf,
    /// Dropping it kills the container.
    keeper: Option<mpsc::UnboundedSender<Instruction>>,
}

impl Launched {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// With no order, it must go.
    pub fn follow(&mut self, order: Option<&Order>) {
        if let Some(end) = order.and_then(|order| order.ends_at)
            && self.ends_at != Some(end)
        {
            self.ends_at = Some(end);
            let draft = self.end_file.with_extension("new");
            let written = fs::write(&draft, format!("{end}\n"));
            let _ = written
                .and_then(|()| fs::set_permissions(&draft, fs::Permissions::from_mode(0o644)))
                .and_then(|()| fs::rename(draft, &self.end_file));
        }
        self.enter(order.map_or(Phase::Kill, |order| order.phase));
    }

    pub fn enter(&mut self, phase: Phase) {
        // A notice is taken back when a reservation is extended, but a stop never is.
        let is_going_back = self.phase >= Phase::Stop && phase < self.phase;
        if phase == self.phase || is_going_back {
            return;
        }
        self.phase = phase;
        match phase {
            Phase::Run => {}
            Phase::Notice => {
                if let Some(signal) = self.notice_signal {
                    self.tell(Instruction::Notice(signal));
                }
            }
            Phase::Stop => self.tell(Instruction::Stop),
            Phase::Kill => self.keeper = None,
        }
    }

    fn tell(&self, instruction: Instruction) {
        if let Some(keeper) = &self.keeper {
            let _ = keeper.send(instruction);
        }
    }
}

impl Launcher {
    pub fn free_devices(&self, ask: &Ask, taken: &[u16]) -> Option<Vec<u16>> {
        let mut devices = Vec::new();
        for (resource, count) in ask.resources.iter() {
            let of_kind = self.spec.devices.iter().filter(|(_, kind)| *kind == resource);
            let mut indices: Vec<_> = of_kind.map(|(index, _)| *index).collect();
            if !indices.is_empty() {
                indices.retain(|index| !taken.contains(index));
                devices.extend(indices.get(..count as usize)?);
            }
        }
        Some(devices)
    }

    pub fn launch(&mut self, order: &Order, ask: &Ask, devices: Vec<u16>) -> Launched {
        let id = order.id;
        let folder = self.scratch.path().join(order.id.to_string());
        let (keeper, mut instructions) = mpsc::unbounded_channel();
        let end_file = folder.with_extension("end");
        let mut launched = Launched {
            devices,
            // A notice sent now would come before the program can have set up its handler.
            phase: order.phase,
            notice_signal: ask.notice_signal,
            ends_at: None,
            end_file: end_file.clone(),
            keeper: Some(keeper),
        };
        launched.follow(Some(order));
        let prepared =
            (!ask.command.is_empty()).then(|| self.prepare(order, ask, &launched, &folder));
        let log = Log::start(self.client.subscribe(), self.name.clone(), id);
        let news = self.news.clone();
        let limit = if shares_memory(ask) {
            "this node has to share; name the memory that it needs"
        } else {
            "the container has"
        };
        tokio::spawn(async move {
            let outcome = match &prepared {
                Some(Ok((job, _))) => {
                    supervise(job, instructions, &log).await.map_err(|error| format!("{error:#}"))
                }
                Some(Err(error)) => Err(format!("{error:#}")),
                None => {
                    while let Some(Instruction::Notice(_)) = instructions.recv().await {}
                    Ok(0)
                }
            };
            let exit_code = outcome.inspect_err(|why| log.note(why)).unwrap_or(CANNOT_START);
            if matches!(&prepared, Some(Ok((_, Some(cgroups)))) if cgroups.has_run_out_of_memory())
            {
                log.note(&format!("a process was killed for using more memory than {limit}"));
            }
            // A large folder must not hold up the next owner.
            tokio::task::spawn_blocking(move || {
                drop(prepared);
                let _ = fs::remove_file(end_file);
                scratch::remove(&folder);
            });
            let mut sending = std::pin::pin!(log.finish());
            let is_sending = timeout(LAST_OUTPUT, &mut sending).await.is_err();
            let _ = news.send(News::Exited { id, exit_code, is_sending });
            if is_sending {
                sending.await;
                let _ = news.send(News::Sent(id));
            }
        });
        launched
    }

    fn prepare(
        &mut self,
        order: &Order,
        ask: &Ask,
        launched: &Launched,
        folder: &Path,
    ) -> Result<(Job, Option<Cgroups>)> {
        let identity = Identity::of(&order.account)?;
        self.scratch.mend()?;
        DirBuilder::new()
            .mode(0o700)
            .create(folder)
            .context("cannot make the container's folder")?;
        if let Some(identity) = &identity {
            chown(folder, Some(identity.uid), Some(identity.gid))?;
        }
        let pool = if order.reservation.is_some() { Pool::Booked } else { Pool::Borrowed };
        let cgroups = self
            .cgroups
            .as_ref()
            .map(|all| all.child(&order.id.to_string(), &ask.resources, pool))
            .transpose()?;
        let job = Job {
            command: ask.command.clone(),
            env: self.environment(order, ask, launched, folder, identity.as_ref()),
            directory: ask.directory.clone(),
            folder: folder.into(),
            identity,
            doors: cgroups.as_ref().map(Cgroups::doors).unwrap_or_default(),
            goes_first: order.reservation.is_none(),
        };
        Ok((job, cgroups))
    }

    /// The ask's own variables replace the defaults, but not those that are fixed.
    fn environment(
        &self,
        order: &Order,
        ask: &Ask,
        launched: &Launched,
        folder: &Path,
        identity: Option<&Identity>,
    ) -> BTreeMap<String, String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let home = identity.map_or_else(std::env::home_dir, |identity| Some(identity.home.clone()));
        let user = identity
            .map_or_else(|| std::env::var("USER").ok(), |identity| Some(identity.name.clone()));
        let defaults = [
            ("PATH", Some(PATH.into())),
            ("LANG", Some("C.UTF-8".into())),
            ("HOME", Some(text(home.as_deref().filter(|home| home.is_dir()).unwrap_or(folder)))),
            ("TMPDIR", Some(text(folder))),
            ("USER", user),
            ("MASTER_ADDR", Some(order.master.clone())),
            // Below the range from which Linux picks ports, and the same for the whole gang.
            (
                "MASTER_PORT",
                Some((20_000 + (order.id.0 - i64::from(order.rank)) % 10_000).to_string()),
            ),
        ];
        let fixed = [
            (
                "CUDA_VISIBLE_DEVICES",
                Some(launched.devices.iter().map(u16::to_string).collect::<Vec<_>>().join(",")),
            ),
            ("CUDA_DEVICE_ORDER", Some("PCI_BUS_ID".into())),
            ("RANK", Some(order.rank.to_string())),
            ("WORLD_SIZE", Some(ask.gang.unwrap_or(1).to_string())),
            // Scripts pick their GPU by this, and each container sees only its own, from 0.
            ("LOCAL_RANK", Some("0".into())),
            (MARK, Some(text(folder))),
            ("EARMARK_APPLICATION", Some(order.application.to_string())),
            ("EARMARK_ATTEMPT", Some(order.attempt.to_string())),
            ("EARMARK_CONTAINER", Some(order.id.to_string())),
            ("EARMARK_INDEX", Some(order.index.to_string())),
            ("EARMARK_NODE", Some(self.name.to_string())),
            ("EARMARK_RESERVATION", order.reservation.map(|id| id.to_string())),
            ("EARMARK_END", order.ends_at.map(|end| end.to_string())),
            ("EARMARK_END_FILE", order.ends_at.map(|_| text(&launched.end_file))),
            ("EARMARK_URL", order.token.as_ref().map(|_| self.url.clone())),
            ("EARMARK_TOKEN", order.token.clone()),
        ];
        let set = |(name, value): (&str, Option<String>)| Some((name.to_owned(), value?));
        let mut env: BTreeMap<_, _> = defaults.into_iter().filter_map(set).collect();
        env.extend(ask.env.clone());
        env.extend(fixed.into_iter().filter_map(set));
        env
    }
}

pub fn shares_memory(ask: &Ask) -> bool {
    ask.resources.get(&ResourceName::MEMORY) == 0
}

/// On Linux the path still leads to this program after an upgrade has replaced its file.
pub fn this_program() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

async fn supervise(
    job: &Job,
    mut instructions: mpsc::UnboundedReceiver<Instruction>,
    log: &Log,
) -> Result<i32> {
    let mut command = Command::new(this_program()?);
    command.arg0("earmark").arg("keep").env_clear().current_dir("/").process_group(0);
    let mut keeper =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut stdin = keeper.stdin.take().expect("it is a pipe");
    let stdout = keeper.stdout.take().expect("it is a pipe");
    let stderr = keeper.stderr.take().expect("it is a pipe");
    let mut line = serde_json::to_string(job)?;
    tokio::spawn(async move {
        while stdin.write_all(format!("{line}\n").as_bytes()).await.is_ok()
            && let Some(instruction) = instructions.recv().await
        {
            line = serde_json::json!(instruction).to_string();
        }
    });
    let ending = async {
        let status = keeper.wait().await?;
        if status.code().is_none() {
            let folder = job.folder.clone();
            tokio::task::spawn_blocking(move || processes::kill_marked(&folder)).await?;
        }
        anyhow::Ok(status.code().unwrap_or(128 + 9))
    };
    log.copy_until(stdout, stderr, ending).await
}
