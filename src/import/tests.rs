use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    model::{Groups, Principal, QueuePath, UserName},
    wire,
};

/// From lines of `NAME=VALUE`. The first is on line 2.
fn capacity(properties: &str) -> String {
    let properties = properties.lines().map(|line| {
        let (name, value) = line.trim_start().split_once('=').unwrap();
        format!("<property><name>yarn.scheduler.capacity.{name}</name><value>{value}</value></property>\n")
    });
    format!("<configuration>\n{}</configuration>", properties.collect::<String>())
}

fn fair(elements: &str) -> String {
    format!("<allocations>\n{elements}</allocations>")
}

/// The printed file, which must read back as the configuration, and the notes.
fn imported(file: &str) -> (Value, String) {
    let Import { configuration, notes } = yarn(file.as_bytes()).unwrap();
    let configuration = wire::Configuration::from(configuration);
    let printed = as_toml(&configuration);
    assert_eq!(
        toml::from_str::<wire::Configuration>(&printed).unwrap(),
        configuration,
        "{printed}"
    );
    (toml::from_str(&printed).unwrap(), notes.iter().map(|note| format!("{note}\n")).collect())
}

#[test]
fn percentages_weights_and_amounts_become_shares() {
    let (file, notes) = imported(&capacity(
        "root.queues=a, b,c
        root.a.capacity=${yarn.scheduler.capacity.tenth}
        root.a.queues=x,y
        root.a.x.capacity=80
        root.a.x.maximum-capacity=50
        root.a.x.user-limit-factor=2.5
        root.a.y.capacity=20
        root.a.disable_preemption=true
        root.a.y.disable_preemption=false
        root.b.capacity=2w
        root.b.state=STOPPED
        root.c.capacity=1w
        root.c.queues=z
        root.c.z.capacity=[memory=10240,vcores=12,yarn.io/gpu=2]
        root.c.z.maximum-capacity=[memory=20Gi]
        root.c.z.ordering-policy=fair
        maximum-am-resource-percent=0.2
        tenth=10",
    ));
    let queues = json!({
        "root": {"driver_share": "20%"},
        "root.a": {"guarantee": "10%", "weight": 10, "preemptible": false},
        "root.a.x": {"guarantee": "80%", "maximum": "50%", "user_limit": "40%", "weight": 80, "preemptible": false},
        "root.a.y": {"guarantee": "20%", "weight": 20},
        "root.b": {"guarantee": "60%", "weight": 60, "state": "stopped"},
        "root.c": {"guarantee": "30%", "weight": 30},
        "root.c.z": {
            "guarantee": {"cpu": 12, "gpu": 2, "memory": "10240Mi"}, "maximum": {"memory": "20480Mi"},
            "weight": 100, "policy": "fair",
        },
    });
    assert_eq!(file, json!({"queues": queues}));
    assert_eq!(notes, "line 19: yarn.scheduler.capacity.tenth = \"10\": not carried over\n");
}

#[test]
fn amounts_that_yarn_passes_over_are_noted() {
    for amounts in ["40960 mb,10 vcores,0 disks", "40960mb 0 disks 10vcores"] {
        let (file, notes) = imported(&fair(&format!(
            "<queue name='a'><minResources>{amounts}</minResources></queue>"
        )));
        assert_eq!(file["queues"]["root.a"]["guarantee"], json!({"cpu": 10, "memory": "40960Mi"}));
        assert!(format!("{notes:?}").contains("0 disks is not carried over"), "{notes:?}");
    }
}

#[test]
fn fair_shares_of_the_cluster_become_shares_of_the_parent() {
    let (file, notes) = imported(&fair(
        "<queue name='a'><maxResources>50%</maxResources><weight>0.25</weight>
            <pool name='x'><maxResources>40% memory, 25% cpu</maxResources><maxAMShare>-1.0</maxAMShare></pool>
        </queue>
        <queue name='b'><minResources>4096mb 8\u{a0}VCORES</minResources><schedulingMode>fifo</schedulingMode>
            <maxResources>vcores=2, memory-mb=8192</maxResources><maxRunningApps>3</maxRunningApps></queue>
        <user name='ada'><maxRunningApps>1</maxRunningApps></user>
        <userMaxAppsDefault>5</userMaxAppsDefault><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>",
    ));
    let queues = json!({
        "root": {"max_running_per_user": 5, "policy": "drf"},
        "root.a": {"maximum": "50%", "weight": 25, "policy": "drf"},
        "root.a.x": {"maximum": "50%", "driver_share": "100%", "policy": "drf"},
        "root.b": {
            "guarantee": {"cpu": 2, "memory": "4096Mi"}, "maximum": {"cpu": 2, "memory": "8192Mi"},
            "weight": 100, "max_running": 3,
        },
    });
    assert_eq!(file, json!({"queues": queues}));
    let lines: Vec<_> = notes.lines().collect();
    assert!(
        lines.len() == 3 && lines[0].ends_with("the least of these is taken for every resource"),
        "{notes}"
    );
    assert_eq!(lines[1], "line 5: root.b: its guarantee is lowered to its maximum");
    assert_eq!(lines[2], "line 7: user ada/maxRunningApps = \"1\": not carried over");
}

#[test]
fn a_reservable_queue_becomes_a_plan_for_those_who_may_both_book_and_submit() {
    let (file, notes) = imported(&capacity(
        "root.queues=a,p
        root.acl_submit_applications=ada,bob lab
        root.a.queues=p
        root.p.capacity=100
        root.p.reservable=true
        root.p.instantaneous-max-capacity=50
        root.p.average-capacity=1
        root.p.reservation-window=3600000
        root.p.reservation-move-on-expiry=false
        root.p.acl_submit_reservations=ada,eve
        root.p.acl_administer_reservations= lab
        root.a.p.reservable=true
        root.a.p.reservation-policy=org.example.NoOverCommitPolicy
        root.a.p.average-capacity=10",
    ));
    let plans = json!({
        "p": {
            "follow": {"pool": "p"}, "target": {"kind": "builtin", "queue": "root.p"}, "at_end": "stop",
            "quota": {"peak": "50%", "average": "1%", "window": "1h"},
            "access": {"see": ["*"], "book": ["ada", "group:lab"], "administer": []},
        },
        "p-2": {
            "follow": {"pool": "p-2"}, "target": {"kind": "builtin", "queue": "root.a.p"},
            "access": {"see": ["*"], "book": ["ada", "bob", "group:lab"], "administer": []},
        },
    });
    assert_eq!((&file["plans"], &file["groups"]), (&plans, &json!({"lab": []})));
    for said in [
        "root.p: becomes the plan p, which follows the nodes labelled pool=p",
        "\"10\": not carried",
    ] {
        assert!(notes.contains(said), "{notes}");
    }
}

#[test]
fn the_default_plan_makes_way_for_queues_below_it() {
    let (file, _) = imported(&fair("<queue name='default'><queue name='a'/></queue>"));
    assert_eq!(file["plans"]["default"]["target"]["queue"], "root.default.default");
}

#[test]
fn a_final_value_stands() {
    let text = capacity("root.queues=a\nroot.a.capacity=100\nroot.a.capacity=10");
    let guarantee = |text: &str| imported(text).0["queues"]["root.a"]["guarantee"].clone();
    assert_eq!(guarantee(&text), "10%");
    assert_eq!(guarantee(&text.replace("100</value>", "100</value><final>true</final>")), "100%");
}

#[test]
fn what_has_no_plain_meaning_is_refused_with_its_line() {
    let of_a = |setting| fair(&format!("<queue name='a'>\n{setting}</queue>"));
    for (file, line, cause) in [
        (capacity("root.queues=a,b\nroot.a.capacity=60\nroot.b.capacity=60"), 2, "add up to 120"),
        (capacity("root.queues=a\nroot.a.capacity=33,3"), 3, "is not a percentage"),
        (capacity("root.queues=a\nroot.a.capacity=-1"), 3, "is negative"),
        (capacity("root.queues=a\nroot.a.capacity=[memory=5%,vcores=2]"), 3, "mixes"),
        (capacity("root.queues=a b"), 2, "cannot name a queue"),
        (capacity("other=1"), 1, "there are no queues"),
        (of_a("<minResources>10,000 mb, 1 vcores</minResources>"), 3, "is not an amount"),
        (of_a("<minResources>10 gb, 1 vcores</minResources>"), 3, "is not an amount"),
        (capacity("root.queues=a\nroot.a.capacity=[memory=4000m,vcores=2]"), 3, "thousandths"),
        (of_a("<weight>NaN</weight>"), 3, "is not a number"),
        (of_a("<reservation/><queue name='b'/>"), 3, "no children"),
        (of_a("<xi:include href='acls.xml'/>"), 3, "other files are not read"),
        ("<html/>".into(), 1, "is neither"),
    ] {
        let error = yarn(file.as_bytes()).unwrap_err();
        assert!(error.line == line && error.text.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    /// YARN lets a user submit if any list from the root down has them. Where the root has its own
    /// lists, and neither names all as administrators, the two must agree.
    #[test]
    fn nobody_gains_the_right_to_submit(
        lists in prop::array::uniform6(prop::option::of(prop::sample::select(
            vec!["*", " ", "ada", "bob ", " lab", "ada, lab", "bob,*"]
        ))),
    ) {
        let paths = ["root", "root.a", "root.a.b"];
        let keys = paths.map(|path| ["acl_submit_applications", "acl_administer_queue"].map(|acl| format!("{path}.{acl}")));
        let set = keys.as_flattened().iter().zip(lists).filter_map(|(key, list)| Some(format!("\n{key}={}", list?)));
        let file = capacity(&format!("root.queues=a\nroot.a.queues=b{}", set.collect::<String>()));
        let queues = yarn(file.as_bytes()).unwrap().configuration.queues;
        let groups = Groups::from([("lab".parse().unwrap(), ["cy".parse().unwrap()].into())]);
        let is_exact = lists[0].is_some() && lists[1].is_some() && !lists.iter().skip(1).step_by(2).any(|list| *list == Some("*"));
        for (user, word) in [("ada", "ada"), ("bob", "bob"), ("cy", "lab"), ("eve", "eve")] {
            let in_yarn = lists.iter().enumerate().any(|(index, list)| {
                list.map_or(index < 2, |list| list == "*" || list.contains(word))
            });
            let user: UserName = user.parse().unwrap();
            let has = |list: &[Principal]| list.iter().any(|one| one.includes(&user, &groups));
            let lineage: Vec<_> = paths[2].parse::<QueuePath>().unwrap().ancestry().map(|path| &queues[&path]).collect();
            let here = lineage.iter().any(|queue| has(&queue.administer))
                || lineage.iter().find_map(|queue| queue.submit.as_deref()).is_none_or(has);
            prop_assert!(here == in_yarn || (in_yarn && !is_exact), "{user} in {file}");
        }
    }
}
