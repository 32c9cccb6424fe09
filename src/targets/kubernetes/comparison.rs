//! Compares all that is owed with all pods, and says what has to change.
//!
//! A tenant's pod waits until it is given one of a booking's containers, and is then tied to that
//! node, so no tenant's work can land on another's room.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{
    matching::{Containers, Matching},
    pod::{Place, Pod, Role},
};
use crate::{
    delivery::{Amounts, Balance, Choice, Departure, Owed, Reading, Sighting, Slot, Standing},
    model::{
        Duration, NamespaceName, NodeName, Reservation, ReservationId, Resources, Timestamp,
        has_labels,
    },
};

/// How long empty containers are kept free after their start. Controllers need a while.
const LINGER: Duration = Duration::SECOND.times(10);
const CHOICE: Choice = Choice::LeastImportant;
/// How long after its time is up the kubelet gets to remove a pod by itself.
const SLACK: Duration = Duration::SECOND;
/// How long beyond the grace period a pod waits for its node to be clear. It is then admitted all
/// the same, and Kubernetes' own preemption takes over.
const PATIENCE: Duration = Duration::SECOND.times(10);

#[derive(Debug)]
pub struct Comparison<'a> {
    now: Timestamp,
    /// What each namespace may have, which is nothing outside its slots.
    pub ceilings: BTreeMap<&'a NamespaceName, Ceiling>,
    /// When each namespace next gets containers, if that is within the grace period.
    pub openings: BTreeMap<&'a str, Timestamp>,
    /// The room on each node that borrowers must be kept from taking.
    pub kept_free: BTreeMap<&'a NodeName, Resources>,
    pub evictions: Vec<Eviction<'a>>,
    pub admissions: Vec<(&'a Pod, ReservationId, &'a NodeName)>,
    pub near: BTreeMap<ReservationId, Near<'a>>,
    /// Who is bound to the plans' nodes.
    pub sightings: Vec<Sighting<'a>>,
    /// When passing time alone next changes the answer.
    pub due: Timestamp,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Ceiling {
    pub pods: usize,
    pub resources: Resources,
}

#[derive(Debug)]
pub struct Eviction<'a> {
    pub pod: &'a Pod,
    /// When it must be gone. It may have been told so already.
    pub by: Timestamp,
}

/// How a reservation fares that is active, or starts within the grace period.
#[derive(Debug)]
pub struct Near<'a> {
    pub plan: &'a Owed,
    pub reservation: &'a Reservation,
    pub reading: Reading<Resources>,
    /// Why it has less than it asks for.
    pub shortfall: Option<String>,
}

/// All nodes of the plans.
struct Matchings<'a> {
    all: Vec<Matching<'a>>,
    positions: HashMap<&'a NodeName, usize>,
}

impl<'a> Matchings<'a> {
    fn new(plans: &[&'a Owed]) -> Self {
        let of_plan = |plan: &&'a Owed| {
            let plan = *plan;
            plan.settings.nodes.iter().map(move |node| Matching::new(plan, node))
        };
        let all: Vec<_> = plans.iter().flat_map(of_plan).collect();
        let positions = all.iter().map(|matching| &matching.node.name).zip(0..).collect();
        Self { all, positions }
    }

    fn of(&mut self, node: Option<&NodeName>) -> Option<&mut Matching<'a>> {
        Some(&mut self.all[*self.positions.get(node?)?])
    }
}

impl<'a> Comparison<'a> {
    pub fn of(plans: &[&'a Owed], pods: &[&'a Pod], now: Timestamp) -> Self {
        let namespaces = plans.iter().flat_map(|plan| plan.settings.target.namespaces().keys());
        let mut this = Self {
            now,
            ceilings: namespaces.map(|name| (name, Ceiling::default())).collect(),
            openings: BTreeMap::new(),
            kept_free: BTreeMap::new(),
            evictions: Vec::new(),
            admissions: Vec::new(),
            near: BTreeMap::new(),
            sightings: Vec::new(),
            due: Timestamp::MAX,
        };
        let mut nodes = Matchings::new(plans);
        for plan in plans {
            for reservation in &plan.near {
                this.add_reservation(plan, reservation, &mut nodes);
            }
        }
        for matching in &mut nodes.all {
            matching.containers.sort_by_key(Containers::bulk);
        }
        let with_role = |role| pods.iter().copied().filter(move |pod| pod.role == role);
        let mut tenants: Vec<_> = with_role(Role::Tenant).collect();
        // Of too many, those who are leaving anyway and then the youngest go without a container.
        tenants.sort_by_key(|pod| (pod.leaves_at.is_some(), pod.created_at, &pod.name));
        for pod in with_role(Role::Borrower).chain(tenants.iter().copied()) {
            this.add_pod(pod, &mut nodes);
        }
        tenants.retain(|pod| pod.place == Place::Waiting && pod.leaves_at.is_none());
        this.match_waiting(&tenants, &mut nodes.all);
        for matching in &nodes.all {
            this.review(matching);
        }
        this
    }

    fn wake_at(&mut self, instant: Timestamp) {
        if instant > self.now {
            self.due = self.due.min(instant);
        }
    }

    fn near_mut(&mut self, id: ReservationId) -> &mut Near<'a> {
        self.near.get_mut(&id).expect("only a near reservation has containers")
    }

    fn add_reservation(
        &mut self,
        plan: &'a Owed,
        reservation: &'a Reservation,
        nodes: &mut Matchings<'a>,
    ) {
        let slot = Slot::of(reservation, plan.settings.grace, LINGER, self.now);
        self.wake_at(slot.next_change);
        let namespaces = plan.settings.target.namespaces();
        let namespace = reservation.terms.namespace.as_ref();
        let namespace = namespace.filter(|name| namespaces.contains_key(name));
        let mut reading =
            Reading::<Resources> { idle_limit: plan.settings.idle, ..Reading::default() };
        let mut shortfall = reservation.risk(self.now);
        for berth in slot.berths {
            let Some(namespace) = namespace else {
                shortfall = Some("it names none of the plan's namespaces".into());
                break;
            };
            let Some(matching) = nodes.of(berth.node.as_ref()) else {
                shortfall = Some("it is booked on capacity that no node has".into());
                continue;
            };
            if berth.interval.contains(self.now) {
                let ceiling = self.ceilings.entry(namespace).or_default();
                ceiling.pods += berth.containers as usize;
                ceiling.resources.add_times(&berth.size, berth.containers.into());
                reading.owed.add_times(&berth.size, berth.containers.into());
            } else {
                let opening = self.openings.entry(namespace.as_str()).or_insert(Timestamp::MAX);
                *opening = berth.interval.start.min(*opening);
            }
            let reservation = reservation.id;
            matching.containers.push(Containers {
                reservation,
                namespace,
                berth,
                pods: Vec::new(),
            });
        }
        self.near.insert(reservation.id, Near { plan, reservation, reading, shortfall });
    }

    fn add_pod(&mut self, pod: &'a Pod, nodes: &mut Matchings<'a>) {
        match nodes.of(pod.node()) {
            Some(matching) => {
                if !matching.add(pod, self.now) {
                    self.raise_ceiling_for(pod);
                }
            }
            None if pod.place == Place::Waiting => {}
            None if pod.is_bound() => self.raise_ceiling_for(pod),
            // It is tied to a node that has left the plans, and runs nowhere.
            None => self.evictions.push(Eviction { pod, by: self.now }),
        }
    }

    /// A tenant's pod that has lost its container still counts against its namespace until it is
    /// gone. That must not keep the namespace from the containers that it does have.
    fn raise_ceiling_for(&mut self, unmatched: &Pod) {
        if unmatched.role == Role::Tenant
            && let Ok(namespace) = unmatched.namespace.parse::<NamespaceName>()
            && let Some(ceiling) = self.ceilings.get_mut(&namespace)
            && ceiling.pods > 0
        {
            ceiling.pods += 1;
            ceiling.resources += &unmatched.size;
        }
    }

    /// Gives each the smallest empty container that suits it, on a node with free room if it can.
    fn match_waiting(&mut self, waiting: &[&'a Pod], nodes: &mut [Matching<'a>]) {
        let mut by_namespace = HashMap::<_, Vec<_>>::default();
        for (position, matching) in nodes.iter().enumerate() {
            for (index, containers) in matching.containers.iter().enumerate() {
                by_namespace
                    .entry(containers.namespace.as_str())
                    .or_default()
                    .push((position, index));
            }
        }
        let now = self.now;
        for pod in waiting {
            let at = |&(position, index): &(usize, usize)| &nodes[position].containers[index];
            let own = by_namespace.get(&*pod.namespace).into_iter().flatten().copied();
            let vacant =
                own.filter(|place| at(place).empty() > 0 && at(place).are_open_to(pod, now));
            let suitable = vacant.clone().filter(|place| {
                at(place).berth.size.covers(&pod.size)
                    && has_labels(&nodes[place.0].node.labels, &pod.labels)
            });
            let best = suitable
                .min_by_key(|place| (at(place).bulk(), !nodes[place.0].free.covers(&pod.size)));
            if let Some((position, index)) = best {
                nodes[position].free -= &pod.size;
                nodes[position].containers[index].pods.push(pod);
            } else if let Some(largest) = vacant.max_by_key(|place| at(place).bulk()) {
                self.note_misfit(pod, at(&largest), &nodes[largest.0].node.name);
            }
        }
    }

    fn note_misfit(&mut self, pod: &Pod, largest: &Containers, node: &NodeName) {
        let size = &largest.berth.size;
        let near = self.near_mut(largest.reservation);
        near.reading.has_misfits = true;
        near.shortfall = Some(if size.covers(&pod.size) {
            format!("{pod} selects labels that node {node} does not have")
        } else {
            format!("{pod} asks for {}, but a container has {size}", pod.size)
        });
    }

    fn review(&mut self, matching: &Matching<'a>) {
        let mut balance = matching.balance();
        let wanted = balance.wanted(self.now).positive();
        if wanted.has_any() {
            self.kept_free.insert(&matching.node.name, wanted);
        }
        let departures = balance.departures(matching.occupants(), CHOICE, self.now);
        for (pod, standing) in matching.present() {
            let departure = departures.iter().find(|one| one.occupant.1 == pod.uid);
            let deadline = match departure {
                Some(departure) => Some(self.enforce(departure, pod)),
                None if standing == Standing::Outstaying && !self.is_spared(pod) => {
                    Some(self.now + matching.plan.settings.grace)
                }
                None => None,
            };
            if let Some(by) = deadline {
                self.evictions.push(Eviction { pod, by });
            }
            if pod.is_bound() {
                let is_preempted = deadline.is_some() && pod.leaves_at.is_none();
                self.sightings.push(sighting(pod, standing, matching, is_preempted));
            }
        }
        for (claim, containers) in matching.containers.iter().enumerate() {
            for pod in &containers.pods {
                self.serve(pod, claim, matching, &mut balance);
            }
        }
    }

    /// Returns when a pod is deleted, should it still be there.
    fn enforce<Id>(&mut self, departure: &Departure<Id>, pod: &Pod) -> Timestamp {
        let by = match pod.leaves_at {
            // Otherwise its grace would begin again with each pass.
            Some(told) if departure.is_for_call_back => departure.by.min(told + SLACK),
            _ => departure.by,
        };
        self.wake_at(by);
        by
    }

    /// A tenant's pod without a container leaves even if nobody needs its room, unless it lost
    /// that by no doing of its own: what is left of a reservation at risk runs on.
    fn is_spared(&self, pod: &Pod) -> bool {
        let own = pod.reservation.and_then(|id| self.near.get(&id));
        pod.is_bound() && own.is_some_and(|own| own.reservation.risk(self.now).is_some())
    }

    /// Counts a pod that has a container, and admits it once its room is clear.
    fn serve(
        &mut self,
        pod: &'a Pod,
        claim: usize,
        matching: &Matching<'a>,
        balance: &mut Balance<Resources>,
    ) {
        let Containers { reservation: id, berth, .. } = &matching.containers[claim];
        let node = &matching.node.name;
        self.near_mut(*id).reading.asked += &pod.size;
        match (&pod.place, &pod.obstacle) {
            (Place::Bound(_), _) => self.near_mut(*id).reading.delivered += &pod.size,
            (Place::Admitted(_), None) => {}
            (Place::Admitted(_), Some(obstacle)) => {
                let why = format!("{pod} is not bound to {node}: {obstacle}");
                self.near_mut(*id).shortfall = Some(why);
            }
            (Place::Waiting, _) => {
                let waits_since = pod.created_at.max(berth.interval.start);
                let patient_until = waits_since + matching.plan.settings.grace + PATIENCE;
                let is_clear = balance.free_for(&balance.claims[claim], self.now).covers(&pod.size);
                if is_clear || patient_until <= self.now {
                    balance.used += &pod.size;
                    balance.claims[claim].used += &pod.size;
                    self.admissions.push((pod, *id, node));
                } else {
                    let why = format!("{pod} waits for others to leave {node}");
                    self.near_mut(*id).shortfall = Some(why);
                    self.wake_at(patient_until);
                }
            }
        }
    }
}

fn sighting<'a>(
    pod: &'a Pod,
    standing: Standing,
    matching: &Matching<'a>,
    is_preempted: bool,
) -> Sighting<'a> {
    Sighting {
        id: &pod.uid,
        namespace: &pod.namespace,
        name: &pod.name,
        plan: &matching.plan.name,
        node: &matching.node.name,
        reservation: match standing {
            Standing::Booked(claim) => Some(matching.containers[claim].reservation),
            Standing::Outstaying | Standing::Borrower => None,
        },
        size: &pod.size,
        is_preempted,
    }
}
