//! Delivery on a real control plane, with the server under the role that `deploy/kubernetes` gives it.
//!
//! A cluster has one follower, so the scenarios share the control plane in turn. Arguments choose
//! among them by a part of the name. `scale` runs only when it is named.

#[path = "../conformance/mod.rs"]
mod conformance;
mod control_plane;
mod delivery;
mod faults;
mod objects;
mod rules;
mod scale;
#[path = "../support/mod.rs"]
mod support;
mod target;

use std::time::Instant;

use serde_json::json;

use self::{conformance::scenarios::*, control_plane::ControlPlane, objects::TENANTS};

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = folder.path().join("earmark");
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("KUBECONFIG", &kubeconfig) };
    let chosen: Vec<_> = std::env::args().skip(1).filter(|one| !one.starts_with('-')).collect();
    let is_named = |name: &str| chosen.iter().any(|part| name.contains(part));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut cluster = ControlPlane::start(folder, &kubeconfig).await;
        cluster.add_namespace("batch", json!({})).await;
        for name in TENANTS {
            cluster.add_namespace(name, json!({"earmark/tenant": "true"})).await;
        }
        let mut passed = 0;
        macro_rules! scenarios {
            ($is_default:literal: $($scenario:path,)+) => {$(
                if is_named(stringify!($scenario)) || ($is_default && chosen.is_empty()) {
                    let began = Instant::now();
                    println!("{} ...", stringify!($scenario));
                    for name in TENANTS.into_iter().chain(["batch", "earmark", "kube-system"]) {
                        cluster.clear(name).await;
                    }
                    cluster.delete("/api/v1/nodes").await;
                    $scenario(&mut cluster).await;
                    println!("ok, in {:.0?}", began.elapsed());
                    passed += 1;
                }
            )+};
        }
        macro_rules! conforms {
            ($scenario:ident) => {
                scenarios! { true: $scenario, }
            };
        }
        conformance::for_each_scenario!(conforms);
        scenarios! { true:
            rules::a_dry_run_changes_nothing_and_no_plan_means_no_calls,
            rules::only_those_who_are_mapped_book_and_use_the_class,
            delivery::tenants_side_by_side_and_back_to_back_get_their_room_on_a_full_cluster,
            delivery::an_overstayer_leaves_despite_a_disruption_budget,
            delivery::a_weekday_window_follows_new_york_in_winter_and_in_summer,
            faults::changes_to_bookings_and_to_objects_converge,
            faults::taints_and_a_short_absence_of_a_node_are_heeded,
            faults::an_open_slot_moves_once_none_of_its_pods_is_on_its_node,
            faults::a_hold_outlasts_its_deletion_and_a_restart_of_the_scheduler,
            faults::an_outage_of_the_cluster_changes_no_plan_and_a_restart_writes_nothing,
        }
        scenarios! { false: scale::an_idle_follower_only_watches, }
        assert!(passed > 0, "no scenario has such a name");
    });
}
