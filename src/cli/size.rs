//! The flags that name resources.

use crate::model::{Amount, ResourceName, Resources};

/// The size of one container.
#[derive(Debug, clap::Args)]
pub struct Size {
    /// Cores, such as 4 or 0.5
    #[arg(long, value_name = "N", value_parser = |text: &str| ResourceName::CPU.parse_amount(text))]
    cpu: Option<Amount>,
    /// Memory, such as 64Gi
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| ResourceName::MEMORY.parse_typed_amount(text))]
    memory: Option<Amount>,
    /// GPUs
    #[arg(long, value_name = "N", value_parser = |text: &str| ResourceName::GPU.parse_amount(text))]
    gpu: Option<Amount>,
    /// Any other resource, such as gpu.a100=2; may be repeated
    #[arg(long, value_name = "NAME=N")]
    resource: Vec<Resources>,
}

impl Size {
    /// Sets the resources that were given, and leaves the others.
    pub fn apply(&self, resources: &mut Resources) {
        let named = [
            (&ResourceName::CPU, self.cpu),
            (&ResourceName::MEMORY, self.memory),
            (&ResourceName::GPU, self.gpu),
        ];
        let named = named.into_iter().filter_map(|(resource, amount)| Some((resource, amount?)));
        for (resource, amount) in named.chain(self.resource.iter().flat_map(Resources::iter)) {
            resources.add(resource, amount - resources.get(resource));
        }
    }

    pub fn resources(&self) -> Resources {
        let mut resources = Resources::default();
        self.apply(&mut resources);
        resources
    }
}
