//! Finding out what this machine has.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result};
use nvml_wrapper::Nvml;

use crate::model::{
    Amount, Label, LabelName, NodeName, ParseError, RackName, ResourceName, Resources,
    cluster::NodeSpec,
};

/// A machine with at least this many cores keeps one for the system.
const CORES_FOR_A_SPARE: i64 = 16;
const LEAST_SPARE_MEMORY: Amount = 256 << 20;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Node")]
pub struct Machine {
    /// The node's name [default: the host's]
    #[arg(long, env = "EARMARK_NODE_NAME")]
    pub name: Option<NodeName>,
    /// Cores to offer [default: all, less one from 16 up]
    #[arg(long, value_name = "N", value_parser = |text: &str| ResourceName::CPU.parse_amount(text))]
    cpu: Option<Amount>,
    /// Memory to offer [default: 95% of it]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| ResourceName::MEMORY.parse_typed_amount(text))]
    memory: Option<Amount>,
    /// GPUs to offer, numbered from 0 [default: those that NVIDIA's library finds]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=256))]
    gpu: Option<u16>,
    /// Any other resource, such as licence=2; may be repeated
    #[arg(long, value_name = "NAME=N")]
    resource: Vec<Resources>,
    /// A label for plans and asks to select by; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(LabelName, Label)>,
    /// Its rack
    #[arg(long)]
    rack: Option<RackName>,
    /// Where other nodes reach it [default: the host's name]
    #[arg(long, value_name = "HOST")]
    address: Option<Label>,
    /// Where containers get their folders; every account must be able to enter it
    #[arg(long, env = "EARMARK_WORK_DIR", value_name = "DIR", default_value = "/var/tmp")]
    pub work_dir: PathBuf,
}

pub fn label(text: &str) -> Result<(LabelName, Label), ParseError> {
    let (name, value) =
        text.split_once('=').ok_or_else(|| ParseError("a label is NAME=VALUE".into()))?;
    Ok((name.parse()?, value.parse()?))
}

pub fn host_name() -> Result<String> {
    sysinfo::System::host_name().context("cannot read this machine's name")
}

impl Machine {
    pub fn name(&self) -> Result<NodeName> {
        self.name.clone().map_or_else(|| host_name()?.parse().context("give --name"), Ok)
    }

    pub fn spec(&self) -> Result<NodeSpec> {
        let memory = usable_memory()?;
        let memory = memory - (memory / 20).max(LEAST_SPARE_MEMORY).min(memory / 2);
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as i64;
        let cores = cores - i64::from(cores >= CORES_FOR_A_SPARE);
        let mut spec = NodeSpec {
            rack: self.rack.clone(),
            address: self.address.clone().or(host_name()?.parse().ok()),
            ..NodeSpec::default()
        };
        spec.capacity.add(&ResourceName::CPU, self.cpu.unwrap_or(cores * 1000));
        spec.capacity.add(&ResourceName::MEMORY, self.memory.unwrap_or(memory >> 20 << 20));
        match self.gpu {
            Some(count) => {
                spec.devices = (0..count).map(|index| (index, ResourceName::GPU)).collect()
            }
            None => count_by_model(&mut spec, &nvidia_gpus())?,
        }
        for resource in spec.devices.values() {
            spec.capacity.add(resource, 1);
        }
        for more in &self.resource {
            spec.capacity += more;
        }
        spec.labels.extend(self.label.iter().cloned());
        spec.check()?;
        Ok(spec)
    }
}

/// The machine's, or less where a cgroup above this process has a limit, as a unit's `MemoryMax`.
fn usable_memory() -> Result<Amount> {
    let mut system = sysinfo::System::new()?;
    let own = sysinfo::get_current_pid().map_err(anyhow::Error::msg)?;
    system.refresh_memory();
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[own]), false);
    let limits = system.process(own).and_then(sysinfo::Process::cgroup_limits);
    let limits = limits.or_else(|| system.cgroup_limits());
    Ok(limits.map_or(system.total_memory(), |limits| limits.total_memory) as Amount)
}

/// Each GPU's name, by its index in PCI order. It keeps to `CUDA_VISIBLE_DEVICES`, if that is set.
fn nvidia_gpus() -> BTreeMap<u16, String> {
    let Ok(nvml) = Nvml::init().inspect_err(|error| tracing::debug!("no NVIDIA GPUs: {error}"))
    else {
        return BTreeMap::new();
    };
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok();
    let describe = |index: u32| {
        let device = nvml
            .device_by_index(index)
            .inspect_err(|error| tracing::warn!("GPU {index} is left out: {error}"))
            .ok()?;
        let uuid = device.uuid().unwrap_or_default();
        let is_named = |entry: &str| {
            entry == index.to_string() || (entry.starts_with("GPU-") && uuid.starts_with(entry))
        };
        if visible.as_ref().is_some_and(|list| !list.split(',').map(str::trim).any(is_named)) {
            return None;
        }
        Some((index as u16, device.name().ok()?))
    };
    (0..nvml.device_count().unwrap_or(0)).filter_map(describe).collect()
}

/// GPUs of one model count as `gpu`. Mixed ones count as `gpu.MODEL`, so that no ask gets the
/// wrong one and none is counted twice.
fn count_by_model(spec: &mut NodeSpec, names: &BTreeMap<u16, String>) -> Result<()> {
    let model = |name: &String| {
        let lower = name.to_lowercase();
        let words = lower
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !["", "nvidia", "tesla", "geforce"].contains(word));
        words.collect::<Vec<_>>().join("-")
    };
    let first = names.values().next().map(model);
    let common = first.filter(|first| names.values().all(|name| model(name) == *first));
    for (index, name) in names {
        spec.devices.insert(
            *index,
            if common.is_some() {
                ResourceName::GPU
            } else {
                format!("gpu.{}", model(name)).parse()?
            },
        );
    }
    spec.labels.extend("gpu.model".parse().ok().zip(common.and_then(|model| model.parse().ok())));
    Ok(())
}

#[test]
fn gpus_are_counted_by_model_only_where_models_differ() {
    let counted = |names: &[&str]| {
        let mut spec = NodeSpec::default();
        count_by_model(&mut spec, &(0..).zip(names.iter().map(ToString::to_string)).collect())
            .unwrap();
        serde_json::json!([spec.devices, spec.labels]).to_string()
    };
    assert_eq!(
        counted(&["NVIDIA H100 80GB HBM3"; 2]),
        r#"[{"0":"gpu","1":"gpu"},{"gpu.model":"h100-80gb-hbm3"}]"#
    );
    assert_eq!(
        counted(&["Tesla T4", "NVIDIA A100-SXM4-40GB"]),
        r#"[{"0":"gpu.t4","1":"gpu.a100-sxm4-40gb"},{}]"#
    );
}
