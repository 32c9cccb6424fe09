//! Small random worlds, in whole hours.

use proptest::{option, prelude::*, sample::select};

use super::*;
use crate::model::Window;

pub fn settings() -> impl Strategy<Value = Value> {
    let pool = prop::collection::vec(2..7_u32, 1..4).prop_map(|sizes| match sizes[..] {
        [gpu] => json!({"capacity": {"gpu": 2 * gpu}}),
        _ => {
            let node = |(name, gpu)| {
                let rack = format!("r{}", name / 2);
                let labels = json!({"size": format!("{}", gpu / 4)});
                json!({"name": format!("n{name}"), "capacity": {"gpu": gpu}, "rack": rack, "labels": labels})
            };
            json!({"nodes": sizes.iter().enumerate().map(node).collect::<Vec<_>>()})
        }
    });
    let outage = (0..30_u8, 1..4_u8).prop_map(|(start, length)| {
        json!({"start": hour(start.into()), "end": hour((start + length).into())})
    });
    let rule = select(vec![
        json!({"peak": "50%"}),
        json!({"average": {"gpu": 2}, "window": "6h"}),
        json!({"group": "lab", "average": "40%", "window": "3h"}),
        json!({"user": "ada", "peak": {"gpu": 3}, "beyond": "5h"}),
    ]);
    (pool, prop::collection::vec(outage, 0..2), prop::collection::vec(rule, 0..3)).prop_map(
        |(pool, outages, rules)| {
            with(pool, json!({"capacity_changes": outages, "rules": rules, "granularity": "1h", "horizon": "60h"}))
        },
    )
}

pub fn request(most_stages: usize, most_gangs: u32) -> impl Strategy<Value = Value> {
    let stage =
        (1..4_u32, 1..4_u32, 1..=most_gangs, 1..5_u8).prop_map(|(gpu, gang, gangs, hours)| {
            with(stage(gpu, gang * gangs, hours.into()), json!({"gang": gang}))
        });
    let words = (
        select(vec!["all", "any", "order", "order_no_gap"]),
        select(vec!["earliest", "latest", "spread"]),
        select(vec!["ada", "bob", "eve"]),
    );
    (prop::collection::vec(stage, 1..=most_stages), 0..20_u8, 4..20_u8, words, any::<bool>()).prop_map(
        |(stages, start, length, (combine, prefer, owner), movable)| {
            json!({
                "earliest_start": hour(start.into()), "deadline": hour((start + length).into()),
                "stages": stages, "combine": combine, "prefer": prefer, "owner": owner, "movable": movable,
            })
        },
    )
}

/// What else a request may ask for.
pub fn extras() -> impl Strategy<Value = Value> {
    let recurrence = select(vec![
        json!({"every": "12h"}),
        json!({"every": "17h", "count": 3}),
        json!({"rule": "FREQ=DAILY", "time_zone": "Asia/Tokyo"}),
    ]);
    let if_full = select(vec!["refuse", "refuse", "wait"]);
    (option::weighted(0.25, recurrence), if_full, 0..2).prop_map(|(recurrence, if_full, priority)| {
        json!({"recurrence": recurrence, "if_full": if_full, "priority": priority})
    })
}

/// Whether one gang fits at `start`, by handing the audit each way to seat its containers.
fn fits_at(world: &World, terms: &Terms, start: Timestamp) -> bool {
    let stage = &terms.stages[0];
    let nodes: Vec<_> = match &world.plan.settings().nodes[..] {
        [] => vec![None],
        nodes => nodes.iter().map(|node| Some(node.name.clone())).collect(),
    };
    let span = Interval::starting(start, stage.duration);
    (0..nodes.len().pow(stage.gang)).any(|choice| {
        let allocation = (0..stage.gang).map(|container| Placement {
            stage: 0,
            start,
            end: span.end,
            containers: 1,
            node: nodes[choice / nodes.len().pow(container) % nodes.len()].clone(),
            resources: None,
        });
        let asked = Reservation::asked(ReservationId(0), terms.clone(), world.now);
        let candidate =
            Reservation { status: Status::Granted, ..asked.with_allocation(allocation.collect()) };
        let all: Vec<_> = world.stored.values().cloned().chain([Arc::new(candidate)]).collect();
        audit(world.plan.version(), &world.groups, &all, world.policy_since).is_empty()
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded(100))]

    #[test]
    fn one_gang_gets_the_slot_that_trying_everything_finds(
        settings in settings(),
        requests in prop::collection::vec(request(1, 1), 1..14),
    ) {
        let mut world = World::new(with(settings, json!({"freeze": "99h"})));
        for request in requests {
            let terms = world.terms(request.clone());
            let starts = (0..40).map(|start| hour(start.into()));
            let fits: Vec<_> = starts
                .filter(|start| (terms.earliest_start..terms.deadline).contains(start))
                .filter(|start| fits_at(&world, &terms, *start))
                .collect();
            let start = world.try_book(request).ok().map(|booked| booked.span.start);
            match terms.prefer.as_str() {
                "earliest" => prop_assert_eq!(start.as_ref(), fits.first()),
                "latest" => prop_assert_eq!(start.as_ref(), fits.last()),
                _ => prop_assert_eq!(start.is_some(), !fits.is_empty()),
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(80))]

    #[test]
    fn whatever_happens_the_audit_finds_nothing_and_offers_book(
        first in settings(),
        steps in prop::collection::vec(
            (request(3, 3), extras(), 0..20_u8, any::<prop::sample::Index>(), option::weighted(0.2, settings())),
            1..30,
        ),
    ) {
        let mut world = World::new(first);
        for (index, (request, extras, action, pick, settings)) in steps.into_iter().enumerate() {
            world.at(index as f64 / 2.0);
            let mut request = with(request, extras);
            match action {
                18 => request["stages"][0]["same_rack"] = json!(true),
                19 => request["stages"][0]["labels"] = json!({"size": "1"}),
                _ => {}
            }
            let live: Vec<_> = world.stored.values().filter(|r| r.is_live(world.now)).cloned().collect();
            match (action, (!live.is_empty()).then(|| pick.get(&live))) {
                (0, Some(old)) => world.cancel(old.id.0),
                (1, Some(old)) => drop(world.update(old.id.0, request)),
                (2..=5, Some(old)) => {
                    let mut changed = json!(Request::from(old.terms.clone()));
                    let fields = [&["duration"][..], &["resources"], &["containers", "gang"], &["duration", "resources"]];
                    for field in fields[usize::from(action) - 2] {
                        changed["stages"][0][field] = request["stages"][0][field].clone();
                    }
                    drop(world.update(old.id.0, changed));
                    prop_assert_eq!(delivered(&world.get(old.id.0), world.now), delivered(old, world.now));
                }
                (6, _) => {
                    let offers = world.offers(request);
                    if !offers.is_empty() {
                        let offer = pick.get(&offers);
                        let first = |booked: Arc<Reservation>| booked.occurrences_in_order(Interval::ALWAYS).next().unwrap().allocation;
                        prop_assert_eq!(world.take(offer).map(first), Ok(offer.allocation.clone()));
                    }
                }
                (7, Some(old)) => drop(world.release(old.id.0)),
                (8 | 12..=14, Some(old)) => {
                    let last = &old.terms.stages[old.terms.stages.len() - 1];
                    let resize = match action {
                        8 => json!({"extend_by": "1h"}),
                        12 => json!({"shorten_by": "1h"}),
                        13 => json!({"containers": last.gang}),
                        _ => json!({"containers": last.containers + last.gang}),
                    };
                    let outcome = world.resize(old.id.0, resize);
                    let new = world.get(old.id.0);
                    let is_refused = matches!(outcome, Err(Rejection::Refused(_)));
                    prop_assert!(old.status == Status::Waiting || action != 12 || !is_refused);
                    prop_assert_eq!(delivered(&new, world.now), delivered(old, world.now));
                    let is_repaired = world.events.iter().any(|(id, _)| *id == old.id.0);
                    if old.status.was_placed() && !is_repaired {
                        prop_assert_eq!(starts(&new), starts(old));
                    }
                }
                (9..=11, Some(old)) if old.series.is_some() => {
                    let mut terms = old.terms.clone();
                    let key = terms.schedule().unwrap().unwrap().keys(Interval::ALWAYS).nth(index % 3).unwrap();
                    let asked = world.terms(request);
                    let window = Window { earliest_start: asked.earliest_start, deadline: asked.deadline };
                    match terms.recurrence.as_mut().unwrap() {
                        recurrence if action == 9 => recurrence.reinstate(key),
                        recurrence => recurrence.except(key, (action == 10).then_some(window)),
                    }
                    drop(world.change(Petition::Update { id: old.id, terms, within: Interval::ALWAYS }));
                }
                _ => {
                    drop(world.try_book(request));
                    for (id, _) in &world.events {
                        let was = live.iter().find(|old| old.id.0 == *id).unwrap();
                        let is = world.get(*id);
                        let may_move = was.terms.movable && was.span.start > world.now;
                        prop_assert!(may_move || was.span == is.span && was.status == is.status);
                    }
                }
            }
            if let Some(mut settings) = settings {
                if index % 3 != 0 {
                    settings["rules"] = json!(world.plan.settings().rules);
                }
                world.reshape(settings);
            }
        }
        for hours in [30.0, 55.0, 100.0] {
            world.at(hours);
        }
    }
}

/// Of each occurrence in the first days.
fn starts(reservation: &Reservation) -> Vec<Timestamp> {
    let all = reservation.occurrences_in_order(Interval::ALWAYS.until(hour(50.0)));
    all.map(|one| one.span().start).collect()
}

/// GPU-milliseconds up to `now`.
pub fn delivered(reservation: &Reservation, now: Timestamp) -> i64 {
    let begun = reservation.occurrences(Interval::ALWAYS.until(now));
    let each = begun.flat_map(|one| one.allocation).map(|placement| {
        let gpus = placement.size(&reservation.terms).get(&crate::model::ResourceName::GPU);
        placement.interval().until(now).length().millis().max(0)
            * i64::from(placement.containers)
            * gpus
    });
    each.sum()
}
