//! The tree against an array with one entry for each millisecond.

use proptest::prelude::*;

use super::{builder::TreeBuilder, *};

/// So narrow that a few steps make it deep.
type Narrow = Tree<8>;

const END: i64 = 400;

fn interval(start: i64, end: i64) -> Interval {
    Interval::new(Timestamp::from_millis(start), Timestamp::from_millis(end))
}

#[derive(Debug, Clone)]
struct Round {
    added: (i64, i64, [Amount; 2]),
    undo: Option<prop::sample::Index>,
    window: (i64, i64),
    length: i64,
    need: [Amount; 2],
    since: i64,
    forget: bool,
}

fn round() -> impl Strategy<Value = Round> {
    let added = (0..END, prop_oneof![1..8_i64, 1..END], [-2..3_i64, -2..3_i64]);
    let undo = prop::option::weighted(0.4, any::<prop::sample::Index>());
    let query = ((0..END, 1..END), 1..30_i64, [-4..4_i64, -4..4_i64], -END..END);
    (added, undo, query, prop::bool::weighted(0.02)).prop_map(
        |(added, undo, (window, length, need, since), forget)| Round {
            added,
            undo,
            window,
            length,
            need,
            since,
            forget,
        },
    )
}

proptest! {
    #![proptest_config(crate::testing::seeded(60))]

    #[test]
    fn it_agrees_with_an_array(
        changes in prop::collection::vec((0..6_i64, [-2..3_i64, -2..3_i64]), 0..150),
        rounds in prop::collection::vec(round(), 1..300),
    ) {
        let mut builder = TreeBuilder::<8>::new(2);
        let mut array = vec![[0; 2]; 2 * END as usize];
        let mut instant = 0;
        for (later, amounts) in changes {
            instant += later;
            builder.add_from(Timestamp::from_millis(instant), &amounts, 1);
            for at in &mut array[instant as usize..] {
                *at = [at[0] + amounts[0], at[1] + amounts[1]];
            }
        }
        let mut timeline = builder.finish();
        let mut held = Vec::new();
        let mut now = 0;
        for round in rounds {
            let ((start, length, amounts), count) = match round.undo {
                Some(index) if !held.is_empty() => (held.swap_remove(index.index(held.len())), -1),
                _ => {
                    held.push(round.added);
                    (round.added, 1)
                }
            };
            let copy = timeline.clone();
            let before = copy.steps(Interval::ALWAYS, usize::MAX);
            timeline.add(interval(start, start + length), &amounts.into_iter().enumerate().collect(), count);
            prop_assert_eq!(copy.steps(Interval::ALWAYS, usize::MAX), before);
            for at in &mut array[start as usize..(start + length) as usize] {
                *at = [at[0] + amounts[0] * count, at[1] + amounts[1] * count];
            }
            if round.forget {
                now += 20;
                timeline.forget_before(Timestamp::from_millis(now));
            }

            let from = round.window.0.max(now);
            let to = from + round.window.1;
            let window = interval(from, to);
            let at = |t: i64| array[t as usize];
            let enough = |t| t < round.since || (0..2).all(|c| at(t)[c] >= round.need[c]);
            let fits: Vec<_> = (from..=to - round.length)
                .filter(|start| (*start..start + round.length).all(enough))
                .map(|start| interval(start, start + round.length))
                .collect();
            let need = round.need.into_iter().enumerate().collect();
            let since = Timestamp::from_millis(round.since);
            let length = Duration::from_millis(round.length);
            let fit = |direction| timeline.first_fit_since(since, &need, length, window, direction);
            prop_assert_eq!(fit(Direction::Forward), fits.first().copied());
            prop_assert_eq!(fit(Direction::Backward), fits.last().copied());
            prop_assert_eq!(Some(timeline.least(window, 1)), (from..to).map(|t| at(t)[1]).min());

            let steps = timeline.steps(window, usize::MAX);
            prop_assert!(steps.windows(2).all(|pair| pair[0].1 != pair[1].1));
            let spelt_out = steps.iter().flat_map(|(step, amounts)| {
                std::iter::repeat_n([amounts[0], amounts[1]], step.length().millis() as usize)
            });
            prop_assert!(spelt_out.eq((from..to).map(at)));

            let short = timeline.short_stretches((0, round.need[0]), window, usize::MAX);
            let instants = short.iter().flat_map(|short| short.start.millis()..short.end.millis());
            prop_assert!(instants.eq((from..to).filter(|t| at(*t)[0] < round.need[0])));
        }
    }
}

#[test]
fn what_is_taken_back_leaves_almost_no_steps() {
    let mut timeline = Narrow::new(1);
    for count in [1, -1] {
        for index in 0..2000 {
            let start = index * 7919 % 20_000;
            timeline.add(interval(start, start + 3), &smallvec![(0, 1)], count);
        }
    }
    assert!(timeline.root.count_steps() < 100, "{}", timeline.root.count_steps());
}
