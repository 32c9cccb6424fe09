//! Writes a configuration as a person would: a table for each thing, and no defaults.

use serde::Serialize;
use toml::{Table, Value};

use crate::wire::Configuration;

pub fn as_toml(Configuration { groups, queues, plans }: &Configuration) -> String {
    let groups = (!groups.is_empty()).then(|| section("groups", groups));
    let queues = queues.iter().map(|(path, queue)| section(&format!("queues.\"{path}\""), queue));
    let plans = plans.iter().map(|(name, plan)| section(&format!("plans.{name}"), plan));
    groups.into_iter().chain(queues).chain(plans).collect::<Vec<_>>().join("\n\n")
}

fn section<T: Serialize + Default>(header: &str, settings: &T) -> String {
    let table = |settings| Table::try_from(settings).expect("settings are a table");
    let defaults = T::default();
    let defaults = table(&defaults);
    let mut settings = table(settings);
    settings.retain(|key, value| defaults.get(key) != Some(value));
    let lines = settings.into_iter().map(|(key, mut value)| {
        if let Some(memory) = value.get_mut("memory")
            && let Some(bytes) = memory.as_integer().filter(|bytes| bytes % (1 << 20) == 0)
        {
            *memory = format!("{}Mi", bytes >> 20).into();
        }
        let is_bare = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        format!("\n{} = {value}", if is_bare { key } else { Value::from(key).to_string() })
    });
    format!("[{header}]{}", lines.collect::<String>())
}
