//! The search against one that tries every hour and every node for every container.

use std::collections::HashSet;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use super::*;
use crate::model::{Combine, ResourceName, Stage};

const HOURS: usize = 12;
const RESOURCES: [ResourceName; 2] = [ResourceName::GPU, ResourceName::MEMORY];

/// By node, then hour, then resource.
type Free = Vec<[[i64; 2]; HOURS]>;

struct Oracle<'a> {
    terms: &'a Terms,
    /// The stage of each gang.
    gangs: Vec<usize>,
    dead_ends: HashSet<(usize, Free, usize, usize)>,
}

impl Oracle<'_> {
    fn fits(terms: &Terms, free: &Free) -> bool {
        // What the nodes cannot hold as one, they cannot hold apart, and that is far quicker to see.
        let sum = |hour: usize| [0, 1].map(|r| free.iter().map(|node| node[hour][r]).sum());
        if free.len() > 1 && !Self::fits(terms, &vec![std::array::from_fn(sum)]) {
            return false;
        }
        let of_stage = |index: usize| {
            vec![index; (terms.stages[index].containers / terms.stages[index].gang) as usize]
        };
        let mut stages: Vec<_> = (0..terms.stages.len()).collect();
        if !terms.combine.is_ordered() {
            let bulk = |s: &Stage| {
                s.resources.get(&RESOURCES[0]) * s.duration.millis() * i64::from(s.gang)
            };
            stages.sort_by_key(|index| -bulk(&terms.stages[*index]));
        }
        let stages = stages.into_iter().map(of_stage);
        let choices: Vec<_> = if terms.combine == Combine::Any {
            stages.collect()
        } else {
            vec![stages.flatten().collect()]
        };
        choices.into_iter().any(|gangs| {
            Oracle { terms, gangs, dead_ends: HashSet::new() }.place(0, free.clone(), 0, 0)
        })
    }

    /// `busy` has a bit for each hour in which something of the request runs.
    fn place(&mut self, next: usize, free: Free, last_start: usize, busy: usize) -> bool {
        let Some(&stage) = self.gangs.get(next) else {
            let is_gapless = ((busy >> busy.trailing_zeros()) + 1).is_power_of_two();
            return is_gapless || self.terms.combine != Combine::OrderNoGap;
        };
        let first = match next.checked_sub(1).map(|before| self.gangs[before]) {
            Some(before) if before == stage => last_start,
            Some(_) if self.terms.combine.is_ordered() => busy.ilog2() as usize + 1,
            _ => 0,
        };
        if !self.dead_ends.insert((next, free.clone(), first, busy)) {
            return false;
        }
        let asked = &self.terms.stages[stage];
        let length = (asked.duration.millis() / Duration::HOUR.millis()) as usize;
        let mut choices = (first..=HOURS - length)
            .flat_map(|start| (0..free.len().pow(asked.gang)).map(move |nodes| (start, nodes)));
        choices.any(|(start, nodes)| {
            let mut left = free.clone();
            for container in 0..asked.gang {
                for room in
                    &mut left[nodes / free.len().pow(container) % free.len()][start..][..length]
                {
                    (0..2).for_each(|r| room[r] -= asked.resources.get(&RESOURCES[r]));
                    if room.iter().any(|amount| *amount < 0) {
                        return false;
                    }
                }
            }
            self.place(next + 1, left, start, busy | ((1 << length) - 1) << start)
        })
    }
}

/// A plan whose room differs from hour to hour, and the settings that say so.
fn plan(has_nodes: bool) -> impl Strategy<Value = (Free, Value)> {
    let (nodes, most) = if has_nodes { (2..4_usize, 4_i64) } else { (1..2, 9) };
    let dent = (0..HOURS, 1..5_usize, 0..=most / 2, 0..=most / 2);
    let node = (most / 2 + 1..=most, prop::collection::vec(dent, 1..7));
    prop::collection::vec(node, nodes).prop_map(move |nodes| {
        let mut free = Free::new();
        let mut listed = Vec::new();
        let mut changes = Vec::new();
        for (index, (size, dents)) in nodes.into_iter().enumerate() {
            let name = format!("n{index}");
            let mut room = [[size; 2]; HOURS];
            for (start, length, gpu, memory) in dents.into_iter().filter(|dent| dent.2 + dent.3 > 0)
            {
                for room in room.iter_mut().skip(start).take(length) {
                    *room = [(room[0] - gpu).max(0), (room[1] - memory).max(0)];
                }
                changes.push(json!({
                    "start": hour(start as f64), "end": hour((start + length) as f64),
                    "node": has_nodes.then_some(&name), "remove": {"gpu": gpu, "memory": memory},
                }));
            }
            listed.push(json!({"name": name, "capacity": {"gpu": size, "memory": size}}));
            free.push(room);
        }
        let pool = if has_nodes {
            json!({"nodes": listed})
        } else {
            json!({"capacity": listed[0]["capacity"]})
        };
        (free, with(pool, json!({"capacity_changes": changes})))
    })
}

fn stages(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Value>> {
    let most_gangs = if count.end == 2 { 6 } else { 2_u32 };
    let stage = (1..4_u32, 0..3_u32, 1..3_u32, 1..=most_gangs, 1..5_u8);
    let stage = stage.prop_map(|(gpu, memory, gang, gangs, hours)| {
        let resources = json!({"gpu": gpu, "memory": memory});
        json!({"resources": resources, "containers": gang * gangs, "gang": gang, "duration": format!("{hours}h")})
    });
    prop::collection::vec(stage, count)
}

/// `PROPTEST_CASES` sets the number of plans in each row, and `--nocapture` shows the table.
#[test]
fn what_fits_is_accepted_and_what_is_proved_impossible_is() {
    let cases = std::env::var("PROPTEST_CASES").map_or(120, |cases| cases.parse().unwrap());
    let mut runner = TestRunner::new(crate::testing::seeded(cases));
    let rows = [(1..2, "all"), (1..2, "order_no_gap")].into_iter();
    let rows = rows.chain(["all", "any", "order", "order_no_gap"].map(|combine| (2..5, combine)));
    println!("nodes stages combine       fit  missed  do not fit  unproved");
    for ((count, combine), has_nodes) in rows.flat_map(|row| [(row.clone(), false), (row, true)]) {
        let prefer = prop::sample::select(vec!["earliest", "latest", "spread"]);
        let strategy = (plan(has_nodes), stages(count.clone()), prefer);
        let mut fit = 0;
        let mut missed = 0;
        let mut unproved = 0;
        for _ in 0..cases {
            let ((free, settings), stages, prefer) =
                strategy.new_tree(&mut runner).unwrap().current();
            let mut world = World::new(settings.clone());
            let request = json!({"deadline": hour(HOURS as f64), "stages": stages, "combine": combine, "prefer": prefer});
            let fits = Oracle::fits(&world.terms(request.clone()), &free);
            fit += u32::from(fits);
            match world.try_book(request.clone()) {
                Ok(_) => assert!(fits, "{settings} {request}"),
                Err(Rejection::Refused(refusal)) if !refusal.is_proved => {
                    missed += u32::from(fits);
                    unproved += u32::from(!fits);
                }
                Err(_) => assert!(!fits, "{settings} {request}"),
            }
        }
        let stages = if count.end == 2 { "1" } else { "2-4" };
        let rest = cases - fit;
        println!("{has_nodes:5} {stages:6} {combine:12} {fit:5} {missed:6} {rest:11} {unproved:9}");
        assert!(fit > cases / 10 && rest > 0, "the cases must go both ways");
        assert!(missed <= if has_nodes || stages != "1" { fit / 1000 } else { 0 });
    }
}
