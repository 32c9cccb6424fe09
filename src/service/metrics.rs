//! What Prometheus is told. The counts are this process's, since it started.

use std::sync::{LazyLock, atomic::AtomicU64};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use crate::model::Resources;

type Label<T> = [(&'static str, T); 1];

pub struct Metrics {
    pub admissions: Counter,
    pub refusals: Family<Label<&'static str>, Counter>,
    pub commit_time: Histogram,
    pub follower_lag: Histogram,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let seconds = || Histogram::new(exponential_buckets(0.00025, 2.0, 16));
    Metrics {
        admissions: Counter::default(),
        refusals: Family::default(),
        commit_time: seconds(),
        follower_lag: seconds(),
    }
});

/// In the OpenMetrics text format.
pub fn text(undelivered: &Resources, plans_not_serving: usize) -> String {
    let by_resource = Family::<Label<String>, Gauge<f64, AtomicU64>>::default();
    for (resource, amount) in undelivered.iter() {
        let amount = resource.number(amount).as_f64().unwrap_or_default();
        by_resource.get_or_create(&[("resource", resource.to_string())]).set(amount);
    }
    let mut registry = Registry::with_prefix("earmark");
    registry.register("admissions", "Reservations booked", METRICS.admissions.clone());
    registry.register("refusals", "Bookings and updates refused", METRICS.refusals.clone());
    registry.register_with_unit(
        "commit",
        "How long a batch takes to commit",
        Unit::Seconds,
        METRICS.commit_time.clone(),
    );
    registry.register_with_unit(
        "follower_lag",
        "How long after a change point the scheduler acts on it",
        Unit::Seconds,
        METRICS.follower_lag.clone(),
    );
    registry.register(
        "undelivered_entitlement",
        "What reservations are owed and want, but do not hold",
        by_resource,
    );
    registry.register(
        "plans_not_serving",
        "Plans that are being loaded, or cannot be",
        ConstGauge::new(plans_not_serving as i64),
    );
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .expect("writing to memory works");
    text
}
