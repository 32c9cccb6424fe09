//! An independent check of a plan. It recounts everything from the reservations, plainly, and
//! shares no arithmetic with the planner.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::Serialize;

use crate::model::{
    Combine, Duration, Groups, Interval, NodeName, Occurrence, Placement, PlanName, PlanSettings,
    PlanVersion, Reservation, ReservationId, ResourceName, Rule, Share, Stage, Timestamp, UserName,
};

/// Something that must never be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub plan: PlanName,
    pub reservation: Option<ReservationId>,
    pub detail: String,
}

/// Rises and falls of one resource, by instant.
type Edges = BTreeMap<Timestamp, i128>;

/// Checks a plan's reservations against their own terms, its capacity and its policy.
///
/// A tighter policy evicts nothing, so only what was accepted from `policy_since` on is held to
/// it. Likewise, today's capacity says nothing of the time before the plan last changed.
pub fn audit(
    plan: &PlanVersion,
    groups: &Groups,
    reservations: &[Arc<Reservation>],
    policy_since: Timestamp,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut note = |reservation, detail| {
        findings.push(Finding { plan: plan.name.clone(), reservation, detail });
    };
    // Each change has counted the series as far as the horizon of its time.
    let changed = reservations.iter().map(|r| r.updated_at).fold(plan.updated_at, Timestamp::max);
    let horizon = plan.settings.horizon;
    let mut all = Vec::new();
    let mut bound = Vec::new();
    for reservation in reservations {
        let mut fault = None;
        for (key, one) in one_offs(reservation, changed + horizon) {
            // What began before a series last changed followed its earlier terms.
            let is_history = key.is_some() && one.version > 1 && one.span.start < one.updated_at;
            if fault.is_none() && !is_history {
                let which = key.map(|key| format!("occurrence {key} ")).unwrap_or_default();
                fault = keeps_its_terms(&one, plan).err().map(|detail| which + &detail);
            }
            // A series keeps its room without asking the policy again.
            if one.accepted_at >= policy_since && key < Some(one.accepted_at + horizon) {
                bound.push(one.clone());
            }
            all.push(one);
        }
        if let Some(detail) = fault {
            note(Some(reservation.id), detail);
        }
    }
    overbookings(plan, &all).for_each(|detail| note(None, detail));
    for rule in plan.settings.all_rules() {
        over_quota(rule, &plan.settings, groups, &bound).for_each(|detail| note(None, detail));
    }
    findings
}

/// The reservation itself, or each occurrence with a key before `until`.
fn one_offs(
    reservation: &Arc<Reservation>,
    until: Timestamp,
) -> Vec<(Option<Timestamp>, Arc<Reservation>)> {
    if reservation.series.is_none() {
        return vec![(None, reservation.clone())];
    }
    let occurrences =
        reservation.occurrences_among(Interval::ALWAYS.until(until), Interval::ALWAYS);
    let alone = |one: Occurrence| {
        let key = one.key;
        let mut alone = reservation.alone(one);
        // Format 1 gave each window the same length, and what it promised stays.
        if reservation.terms.is_regular(key) && reservation.apart_at(key).is_some() {
            let exact = key + reservation.terms.window().length();
            alone.terms.deadline = alone.terms.deadline.max(exact);
        }
        (Some(key), alone.into())
    };
    occurrences.map(alone).collect()
}

/// What is wrong, if anything.
type Verdict = Result<(), String>;

fn ensure(is_so: bool, fault: &str) -> Verdict {
    if is_so { Ok(()) } else { Err(fault.to_owned()) }
}

fn keeps_its_terms(reservation: &Reservation, plan: &PlanVersion) -> Verdict {
    let Reservation { terms, allocation, .. } = reservation;
    ensure(
        allocation.iter().all(|p| usize::from(p.stage) < terms.stages.len()),
        "has an unknown stage",
    )?;
    ensure(
        allocation.iter().all(|p| p.start >= reservation.accepted_at),
        "was placed in the past",
    )?;
    if !reservation.status.was_placed() {
        return ensure(allocation.is_empty(), "is waiting but holds room");
    }
    if reservation.status.is_cancelled() {
        let is_over = allocation.iter().all(|p| p.end <= reservation.updated_at);
        return ensure(is_over, "is cancelled but holds room");
    }
    ensure(Placement::span(allocation) == Some(reservation.span), "has the wrong start or end")?;
    let mut spans = Vec::new();
    for (index, stage) in terms.stages.iter().enumerate() {
        let placements: Vec<_> =
            allocation.iter().filter(|p| usize::from(p.stage) == index).collect();
        let Some(span) = placements.iter().map(|p| p.interval()).reduce(Interval::hull) else {
            continue;
        };
        spans.push(span);
        has_whole_gangs(stage, &placements)?;
        is_on_its_sites(reservation, stage, &placements, plan)?;
        placements
            .iter()
            .try_for_each(|placement| is_on_time(reservation, stage, placement, plan))?;
    }
    let stages = if terms.combine == Combine::Any { 1 } else { terms.stages.len() };
    ensure(spans.len() == stages, "has the wrong number of stages")?;
    let in_order = spans.windows(2).all(|pair| pair[0].end <= pair[1].start);
    ensure(in_order || !terms.combine.is_ordered(), "has its stages out of order")?;
    ensure(terms.combine != Combine::OrderNoGap || !has_gap(reservation), "has a gap")
}

fn has_whole_gangs(stage: &Stage, placements: &[&Placement]) -> Verdict {
    let mut together: BTreeMap<Interval, u32> = BTreeMap::new();
    for placement in placements.iter().filter(|p| p.resources.is_none()) {
        *together.entry(placement.interval()).or_default() += placement.containers;
    }
    let containers: u32 = together.values().sum();
    ensure(containers == stage.containers, "has the wrong number of containers")?;
    ensure(together.values().all(|count| count % stage.gang == 0), "has a broken gang")
}

fn is_on_its_sites(
    reservation: &Reservation,
    stage: &Stage,
    placements: &[&Placement],
    plan: &PlanVersion,
) -> Verdict {
    if reservation.status.is_at_risk() || (stage.labels.is_empty() && !stage.same_rack) {
        return Ok(());
    }
    let since = plan.updated_at.max(reservation.updated_at);
    let mut in_racks = BTreeMap::<_, u32>::new();
    for placement in placements.iter().filter(|p| p.start >= since) {
        let node =
            plan.settings.nodes.iter().find(|node| Some(&node.name) == placement.node.as_ref());
        let has = |(name, value)| node.is_some_and(|node| node.labels.get(name) == Some(value));
        ensure(stage.labels.iter().all(has), "is on a node that lacks its labels")?;
        let rack = node.map(|node| node.rack.as_ref().ok_or(&node.name));
        if stage.same_rack && placement.resources.is_none() {
            *in_racks.entry((placement.interval(), rack)).or_default() += placement.containers;
        }
    }
    ensure(in_racks.values().all(|count| count % stage.gang == 0), "has a gang in several racks")
}

fn is_on_time(
    reservation: &Reservation,
    stage: &Stage,
    placement: &Placement,
    plan: &PlanVersion,
) -> Verdict {
    // What ran before an update followed earlier terms.
    if reservation.version > 1 && placement.start <= reservation.updated_at {
        return Ok(());
    }
    let asked = stage.duration.millis();
    let length = placement.interval().length().millis();
    ensure(length >= asked, "is shorter than asked")?;
    // Older bookings followed an earlier grid.
    let is_planned = reservation.span.end <= reservation.accepted_at + plan.settings.horizon;
    if reservation.version == 1 && reservation.accepted_at > plan.updated_at && is_planned {
        let step = match reservation.terms.application {
            Some(_) => 1,
            None => plan.settings.granularity.map_or(1, Duration::millis),
        };
        let shown = |at: Timestamp| (at + plan.settings.time_zone.offset(at)).millis();
        let steps = |at: Timestamp| shown(at).div_euclid(step);
        let is_start = shown(placement.start) % step == 0
            || steps(placement.start) > steps(placement.start - Duration::TICK);
        let is_on_grid = is_start && length % step == 0 && length - asked < step;
        ensure(is_on_grid, "is off the plan's grid, or longer than asked")?;
    }
    let terms = &reservation.terms;
    let is_inside = terms.earliest_start <= placement.start && placement.end <= terms.deadline;
    ensure(is_inside, "lies outside its window")
}

fn has_gap(reservation: &Reservation) -> bool {
    // Its owner may have released gangs, or shortened those of the last stage.
    let may_leave_gap = |p: &Placement| {
        let is_last = usize::from(p.stage) + 1 == reservation.terms.stages.len();
        reservation.version > 1 && (p.end <= reservation.updated_at || is_last)
    };
    let mut by_start: Vec<_> = reservation.allocation.iter().collect();
    by_start.sort_by_key(|p| p.start);
    let mut furthest = by_start[0];
    for next in by_start {
        if next.start > furthest.end && !may_leave_gap(furthest) {
            return true;
        }
        if next.end > furthest.end {
            furthest = next;
        }
    }
    false
}

/// Each resource of each placement, from `since` on.
fn uses(
    reservation: &Reservation,
    since: Timestamp,
) -> impl Iterator<Item = (&Placement, &ResourceName, Interval, i128)> {
    let known = reservation
        .allocation
        .iter()
        .filter(|p| p.resources.is_some() || usize::from(p.stage) < reservation.terms.stages.len());
    known.filter(move |placement| since < placement.end).flat_map(move |placement| {
        placement.size(&reservation.terms).iter().map(move |(resource, each)| {
            let interval = Interval::new(placement.start.max(since), placement.end);
            (placement, resource, interval, i128::from(each) * i128::from(placement.containers))
        })
    })
}

fn add(edges: &mut Edges, interval: Interval, amount: i128) {
    *edges.entry(interval.start).or_default() += amount;
    *edges.entry(interval.end).or_default() -= amount;
}

/// The amount from each edge on.
fn levels(edges: &Edges) -> impl Iterator<Item = (Timestamp, i128)> {
    edges.iter().scan(0, |level, (at, change)| {
        *level += change;
        Some((*at, *level))
    })
}

fn overbookings(
    plan: &PlanVersion,
    reservations: &[Arc<Reservation>],
) -> impl Iterator<Item = String> {
    let settings = &plan.settings;
    let mut booked: BTreeMap<(Option<&NodeName>, &ResourceName), Edges> = BTreeMap::new();
    for reservation in reservations.iter().filter(|reservation| !reservation.status.is_at_risk()) {
        let since = plan.updated_at.max(reservation.updated_at);
        for (placement, resource, interval, amount) in uses(reservation, since) {
            add(booked.entry((placement.node.as_ref(), resource)).or_default(), interval, amount);
        }
    }
    let nodes: BTreeMap<_, _> =
        settings.nodes.iter().map(|node| (&node.name, &node.capacity)).collect();
    booked.into_iter().filter_map(move |((node, resource), mut edges)| {
        let given = node.map_or(settings.capacity.as_ref(), |node| nodes.get(node).copied());
        let changes = settings
            .capacity_changes
            .iter()
            .filter(|c| c.node.is_none() || c.node.as_ref() == node);
        let changes: Vec<_> = changes.collect();
        changes.iter().for_each(|change| add(&mut edges, change.interval(), 0));
        let capacity = |at| {
            let mut in_force = changes.iter().filter(|change| change.interval().contains(at));
            let sum = in_force.try_fold(i128::from(given?.get(resource)), |sum, change| {
                let by = change.add.get(resource) - change.remove.get(resource);
                (!change.is_outage()).then_some(sum + i128::from(by))
            });
            Some(sum?.max(0))
        };
        let (at, level) = levels(&edges).find(|(at, level)| *level > capacity(*at).unwrap_or(0))?;
        let place = node.map_or("the plan", NodeName::as_str);
        let has = capacity(at).unwrap_or(0);
        let show = |amount: i128| resource.describe(amount.try_into().unwrap_or(i64::MAX));
        Some(format!(
            "at {at} {place} has {} of {resource}, but {} is booked",
            show(has),
            show(level)
        ))
    })
}

fn over_quota(
    rule: &Rule,
    settings: &PlanSettings,
    groups: &Groups,
    reservations: &[Arc<Reservation>],
) -> impl Iterator<Item = String> {
    let members: Option<BTreeSet<UserName>> = match (&rule.user, &rule.group) {
        (Some(user), _) => Some([user.clone()].into()),
        (_, Some(group)) => Some(groups.get(group).cloned().unwrap_or_default()),
        _ => None,
    };
    let bound =
        reservations.iter().filter(|r| members.as_ref().is_none_or(|m| m.contains(&r.terms.owner)));
    // Time that was within the lead time of any of these bookings was not bound for that booking.
    let latest = bound.clone().map(|reservation| reservation.updated_at).max();
    let since = rule.beyond.zip(latest).map_or(Timestamp::MIN, |(lead, latest)| latest + lead);
    let mut booked: BTreeMap<(Option<&UserName>, &ResourceName), Edges> = BTreeMap::new();
    for reservation in bound {
        let holder = members.is_none().then_some(&reservation.terms.owner);
        for (_, resource, interval, amount) in uses(reservation, since) {
            add(booked.entry((holder, resource)).or_default(), interval, amount);
        }
    }
    let nominal = settings.nominal();
    booked.into_iter().filter_map(move |((holder, resource), edges)| {
        let exceeds = |share: &Option<Share>, used: i128, time: i128| match share {
            Some(Share::Percent(percent)) => {
                used > percent.of(i128::from(nominal.get(resource)) * time)
            }
            Some(Share::Amounts(most)) => {
                most.named(resource).is_some_and(|most| used > i128::from(most) * time)
            }
            None => false,
        };
        let window = rule.window();
        let above_peak = levels(&edges).find(|(_, level)| exceeds(&rule.peak, *level, 1));
        let above_average = || {
            sums(&edges, window)
                .find(|(_, sum)| exceeds(&rule.average, *sum, window.millis().into()))
        };
        let (at, _) = above_peak.or_else(above_average)?;
        let who = holder.map_or(String::new(), |user| format!(" by {user}"));
        Some(format!("at {at} too much {resource} is booked{who}: {rule}"))
    })
}

/// Amount times milliseconds in each stretch that starts or ends at an edge; the largest is one
/// of those.
fn sums(edges: &Edges, window: Duration) -> impl Iterator<Item = (Timestamp, i128)> {
    let mut totals: BTreeMap<Timestamp, (i128, i128)> = BTreeMap::new();
    let total_until = |totals: &BTreeMap<Timestamp, (i128, i128)>, until: Timestamp| {
        totals
            .range(..=until)
            .next_back()
            .map_or(0, |(at, (total, level))| total + level * i128::from((until - *at).millis()))
    };
    for (at, level) in levels(edges) {
        totals.insert(at, (total_until(&totals, at), level));
    }
    let starts = edges.keys().flat_map(move |at| [*at - window, *at]);
    starts.map(move |start| {
        (start, total_until(&totals, start + window) - total_until(&totals, start))
    })
}
