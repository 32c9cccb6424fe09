//! Compares all that is owed with all that runs, and says what has to change.
//!
//! Each container of an allocation is a seat on a node. A tenant waits until it is given a seat,
//! and is then tied to that node, so no tenant's work can land on another's room.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{
    Occupant, Owed, Place, Standing,
    clearing::Need,
    kept_until,
    room::{LINGER, Room, Seats},
};
use crate::model::{
    Duration, Interval, NamespaceName, NodeName, PlanName, Reservation, ReservationId, Resources,
    Timestamp, has_labels,
};

/// How long after its time is up the target gets to remove an occupant by itself.
const SLACK: Duration = Duration::SECOND;
/// How long beyond the grace period a tenant waits for its node to be clear. It is then admitted
/// all the same, and the target's own preemption takes over.
const PATIENCE: Duration = Duration::SECOND.times(10);

#[derive(Debug)]
pub struct Comparison<'a> {
    /// What each namespace may have, which is nothing outside its slots.
    pub allowances: BTreeMap<&'a NamespaceName, Allowance>,
    /// When each namespace next gets seats, if that is within the grace period.
    pub openings: BTreeMap<&'a str, Timestamp>,
    /// The room on each node that borrowers must be kept from taking.
    pub holds: BTreeMap<&'a NodeName, Resources>,
    pub evictions: Vec<Eviction<'a>>,
    pub admissions: Vec<(&'a Occupant, ReservationId, &'a NodeName)>,
    /// Of each reservation that is near.
    pub uses: BTreeMap<ReservationId, Use<'a>>,
    /// Who is bound to the plans' nodes, and on which reservation, if any.
    pub present: Vec<(&'a Occupant, &'a PlanName, Option<ReservationId>)>,
    /// When passing time alone next changes the answer.
    pub due: Timestamp,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    pub occupants: usize,
    pub resources: Resources,
}

#[derive(Debug)]
pub struct Eviction<'a> {
    pub occupant: &'a Occupant,
    /// When it must be gone. It may have been told so already.
    pub by: Timestamp,
}

#[derive(Debug)]
pub struct Use<'a> {
    pub plan: &'a Owed,
    pub reservation: &'a Reservation,
    pub is_open: bool,
    pub asked: Resources,
    pub delivered: Resources,
    /// Why it has less than it asks for.
    pub shortfall: Option<String>,
}

pub fn compare<'a>(
    plans: &[&'a Owed],
    occupants: &[&'a Occupant],
    now: Timestamp,
) -> Comparison<'a> {
    let namespaces = plans.iter().flat_map(|plan| plan.settings.target.namespaces().keys());
    let mut comparison = Comparison {
        allowances: namespaces.map(|name| (name, Allowance::default())).collect(),
        openings: BTreeMap::new(),
        holds: BTreeMap::new(),
        evictions: Vec::new(),
        admissions: Vec::new(),
        uses: BTreeMap::new(),
        present: Vec::new(),
        due: Timestamp::MAX,
    };
    let mut rooms: Vec<_> = plans
        .iter()
        .flat_map(|plan| plan.settings.nodes.iter().map(|node| Room::new(plan, node)))
        .collect();
    let positions: HashMap<_, _> = rooms.iter().map(|room| &room.node.name).zip(0..).collect();
    for plan in plans {
        for reservation in &plan.near {
            comparison.set_aside(plan, reservation, &mut rooms, &positions, now);
        }
    }
    rooms.iter_mut().for_each(|room| room.seats.sort_by_key(Seats::bulk));

    let (mut tenants, others): (Vec<&Occupant>, Vec<&Occupant>) =
        occupants.iter().partition(|one| one.standing == Standing::Tenant);
    // Of too many, those who are leaving anyway and then the youngest go without a seat.
    tenants.sort_by_key(|one| (one.leaves_at.is_some(), one.age()));
    let borrowers = others.into_iter().filter(|one| one.standing == Standing::Borrower);
    for one in borrowers.chain(tenants.iter().copied()) {
        let Some(node) = one.node() else { continue };
        match positions.get(node).map(|position| &mut rooms[*position]) {
            Some(room) => {
                room.free.add_times(&one.size, -1);
                if one.standing == Standing::Borrower || !room.seat(one, now) {
                    room.others.push(one);
                    comparison.allow_for(one);
                }
            }
            None if one.is_bound() => comparison.allow_for(one),
            // It is tied to a node that has left the plans, and runs nowhere.
            None => comparison.evictions.push(Eviction { occupant: one, by: now }),
        }
    }
    tenants.retain(|one| one.place == Place::Waiting && one.leaves_at.is_none());
    comparison.seat_waiting(&tenants, &mut rooms, now);
    rooms.iter().for_each(|room| comparison.settle(room, now));
    comparison
}

impl<'a> Comparison<'a> {
    fn wake_at(&mut self, instant: Timestamp, now: Timestamp) {
        if instant > now {
            self.due = self.due.min(instant);
        }
    }

    fn use_of(&mut self, id: ReservationId) -> &mut Use<'a> {
        self.uses.get_mut(&id).expect("only a near reservation has seats")
    }

    fn set_aside(
        &mut self,
        plan: &'a Owed,
        reservation: &'a Reservation,
        rooms: &mut [Room<'a>],
        positions: &HashMap<&NodeName, usize>,
        now: Timestamp,
    ) {
        let Reservation { id, terms, .. } = reservation;
        let namespaces = plan.settings.target.namespaces();
        let namespace = terms.namespace.as_ref().filter(|name| namespaces.contains_key(name));
        let (mut is_open, mut shortfall) = (false, reservation.risk(now));
        let ahead = Interval::starting(now, plan.settings.grace + Duration::TICK);
        for placement in reservation.owed_during(ahead) {
            let Some(namespace) = namespace else {
                shortfall = Some("it names none of the plan's namespaces".into());
                break;
            };
            let Some(position) = placement.node.as_ref().and_then(|node| positions.get(node))
            else {
                shortfall = Some("it is booked on capacity that no node has".into());
                continue;
            };
            let (interval, size) = (placement.interval(), placement.size(terms).clone());
            let count = placement.containers as usize;
            let kept_until = kept_until(reservation, &placement, LINGER);
            for edge in [interval.start, kept_until, interval.end] {
                self.wake_at(edge, now);
            }
            if interval.contains(now) {
                is_open = true;
                let allowance = self.allowances.entry(namespace).or_default();
                allowance.occupants += count;
                allowance.resources.add_times(&size, count as i64);
            } else {
                let opening = self.openings.entry(namespace.as_str()).or_insert(interval.start);
                *opening = interval.start.min(*opening);
            }
            let seats = Seats {
                reservation: *id,
                namespace,
                interval,
                kept_until,
                size,
                count,
                taken: Vec::new(),
            };
            rooms[*position].seats.push(seats);
        }
        let (asked, delivered) = Default::default();
        self.uses.insert(*id, Use { plan, reservation, is_open, asked, delivered, shortfall });
    }

    /// A tenant that has lost its seat still counts against its namespace until it is gone. That
    /// must not keep the namespace from the seats that it does have.
    fn allow_for(&mut self, unseated: &Occupant) {
        if unseated.standing == Standing::Tenant
            && let Ok(namespace) = unseated.namespace.parse::<NamespaceName>()
            && let Some(allowance) =
                self.allowances.get_mut(&namespace).filter(|one| one.occupants > 0)
        {
            allowance.occupants += 1;
            allowance.resources.add_times(&unseated.size, 1);
        }
    }

    fn seat_waiting(&mut self, waiting: &[&'a Occupant], rooms: &mut [Room<'a>], now: Timestamp) {
        let mut by_namespace = HashMap::<_, Vec<_>>::default();
        for (position, room) in rooms.iter().enumerate() {
            for (index, seats) in room.seats.iter().enumerate() {
                by_namespace.entry(seats.namespace.as_str()).or_default().push((position, index));
            }
        }
        for tenant in waiting {
            let own = by_namespace.get(&*tenant.namespace).into_iter().flatten();
            let vacant = own
                .map(|&(position, index)| {
                    (position, index, &rooms[position], &rooms[position].seats[index])
                })
                .filter(|(.., seats)| seats.empty() > 0 && seats.is_open_to(tenant, now));
            let suitable = vacant.clone().filter(|(.., room, seats)| {
                seats.size.covers(&tenant.size) && has_labels(&room.node.labels, &tenant.labels)
            });
            let best = suitable
                .min_by_key(|(.., room, seats)| (seats.bulk(), !room.free.covers(&tenant.size)));
            if let Some((position, index, ..)) = best {
                rooms[position].free.add_times(&tenant.size, -1);
                rooms[position].seats[index].taken.push(tenant);
            } else if let Some((.., room, seats)) = vacant.max_by_key(|(.., seats)| seats.bulk()) {
                self.use_of(seats.reservation).shortfall =
                    Some(if seats.size.covers(&tenant.size) {
                        format!(
                            "{tenant} selects labels that node {} does not have",
                            room.node.name
                        )
                    } else {
                        format!(
                            "{tenant} asks for {}, but a container has {}",
                            tenant.size, seats.size
                        )
                    });
            }
        }
    }

    fn settle(&mut self, room: &Room<'a>, now: Timestamp) {
        let (node, plan, wanted) = (&room.node.name, room.plan, room.wanted(now));
        let in_the_way = if wanted.is_empty() { Vec::new() } else { room.in_the_way(&wanted, now) };
        self.evict(room, &in_the_way, now);
        self.holds.extend((!wanted.is_empty()).then_some((node, wanted)));
        let unseated = room.others.iter().filter(|one| one.is_bound());
        self.present.extend(unseated.map(|one| (*one, &plan.name, None)));
        for (seats, tenant) in
            room.seats.iter().flat_map(|seats| seats.taken.iter().map(move |one| (seats, *one)))
        {
            let id = seats.reservation;
            self.use_of(id).asked.add_times(&tenant.size, 1);
            let blocker = in_the_way.iter().find(|(_, need)| {
                *need == Need::From(now) || (*need == Need::Reclaimed && !seats.are_kept(now))
            });
            let patient_until =
                tenant.created_at.max(seats.interval.start) + plan.settings.grace + PATIENCE;
            match (&tenant.place, blocker, &tenant.obstacle) {
                (Place::Bound(_), ..) => {
                    self.use_of(id).delivered.add_times(&tenant.size, 1);
                    self.present.push((tenant, &plan.name, Some(id)));
                }
                (Place::Admitted(_), _, Some(obstacle)) => {
                    self.use_of(id).shortfall =
                        Some(format!("{tenant} is not bound to {node}: {obstacle}"));
                }
                (Place::Admitted(_), ..) => {}
                (Place::Waiting, Some(_), _) if now < patient_until => {
                    self.use_of(id).shortfall =
                        Some(format!("{tenant} waits for others to leave {node}"));
                    self.wake_at(patient_until, now);
                }
                (Place::Waiting, ..) => self.admissions.push((tenant, id, node)),
            }
        }
    }

    /// Tenants without a seat leave even if nobody needs their room, unless they lost it by no
    /// doing of their own: what is left of a reservation at risk runs on, as a borrower.
    fn evict(&mut self, room: &Room<'a>, in_the_way: &[(&'a Occupant, Need)], now: Timestamp) {
        let with_grace = now + room.plan.settings.grace;
        for occupant in room.others.iter().copied() {
            let is_spared = || {
                let own = occupant.reservation.and_then(|id| self.uses.get(&id));
                occupant.is_bound() && own.is_some_and(|own| own.reservation.risk(now).is_some())
            };
            let need =
                in_the_way.iter().find(|(one, _)| one.id == occupant.id).map(|(_, need)| *need);
            let by = match need {
                Some(Need::From(instant)) => instant,
                Some(Need::Reclaimed) => {
                    occupant.leaves_at.map_or(with_grace, |at| with_grace.min(at + SLACK))
                }
                None if occupant.standing == Standing::Borrower || is_spared() => continue,
                None => with_grace,
            };
            if need.is_some() {
                self.wake_at(by, now);
            }
            self.evictions.push(Eviction { occupant, by });
        }
    }
}
