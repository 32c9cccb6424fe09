use super::*;
use crate::model::OfferKind;

fn of_kind(offers: Vec<Offer>, kind: OfferKind) -> Option<Offer> {
    offers.into_iter().find(|offer| offer.kind == kind)
}

#[test]
fn an_offer_books_what_it_shows_or_is_refused() {
    let mut world = World::new(json!({"capacity": {"gpu": 4}, "horizon": "10d"}));
    world.book(gpus(4, 48.0, (0.0, 48.0)));
    let later = world.offers(gpus(4, 4.0, (0.0, 48.0))).remove(0);
    let series = world.offers(every("1d", gpus(4, 1.0, (60.0, 70.0)))).remove(0);
    assert_eq!((later.span.start, series.span.start), (hour(48.0), hour(60.0)));
    world.book(gpus(1, 1.0, (48.0, 49.0)));
    world.book(gpus(1, 1.0, (84.0, 85.0)));
    for offer in [&later, &series] {
        assert!(matches!(world.take(offer), Err(Rejection::Refused(_))));
    }
    world.cancel(1);
    world.cancel(2);
    let booked = world.take(&later).unwrap();
    assert_eq!((booked.span, booked.terms.deadline), (later.span, hour(96.0)));
}

#[test]
fn an_offer_that_starts_at_once_stays_good_for_some_minutes() {
    let mut world = World::new(json!({"capacity": {"gpu": 4}}));
    world.book(gpus(2, 1.0, (3.0, 4.0)));
    let as_asked = world.offers(gpus(4, 1.0, (0.0, 9.0))).remove(0);
    let shorter = of_kind(world.offers(gpus(4, 4.0, (0.0, 4.0))), OfferKind::Shorter).unwrap();
    assert_eq!((as_asked.span.start, shorter.span.start), (hour(0.0), hour(0.0)));
    world.at(0.0625);
    for (id, offer) in [(2, &as_asked), (3, &shorter)] {
        assert_eq!(world.take(offer).unwrap().span, offer.span.shifted(world.now - hour(0.0)));
        world.cancel(id);
    }
    assert!(matches!(world.at(0.25).take(&as_asked), Err(Rejection::Invalid(_))));
}

#[test]
fn other_times_for_a_rule_stay_on_its_days() {
    // The fifth day of 1970 was a Monday.
    let monday = |hours: f64| 96.0 + hours;
    let rule = json!({"recurrence": {"rule": "FREQ=WEEKLY;BYDAY=MO,WE"}});
    let asked = with(gpus(4, 2.0, (9.0, 11.0)), rule);
    let mut world = World::new(json!({"capacity": {"gpu": 4}, "horizon": "20d"}));
    world.book(gpus(4, 6.0, (monday(8.0), monday(14.0))));
    let starts = |offers: Vec<Offer>| Vec::from_iter(offers.iter().map(|offer| offer.span.start));
    assert_eq!(starts(world.offers(asked.clone())), [hour(monday(14.0)), hour(monday(6.0))]);
    world.book(gpus(4, 10.0, (monday(14.0), monday(24.0))));
    world.book(gpus(4, 8.0, (monday(0.0), monday(8.0))));
    assert_eq!(starts(world.offers(asked)), []);
}

#[test]
fn of_any_stage_an_offer_names_the_one_that_it_shows() {
    let mut world = World::new(json!({"capacity": {"gpu": 4}}));
    world.book(gpus(2, 9.0, (1.0, 10.0)));
    let either = json!({"stages": [stage(4, 1, 1.0), stage(2, 1, 1.0)], "combine": "any"});
    let offer = world.offers(with(gpus(1, 1.0, (1.0, 5.0)), either)).remove(0);
    world.cancel(1);
    assert_eq!(world.take(&offer).unwrap().entitlement(hour(1.0)).to_string(), "gpu=2");
}

#[test]
fn a_container_that_no_node_holds_is_offered_in_equal_parts() {
    let world = World::new(nodes(&[8, 8]));
    for (gpu, parts, each) in [(10, 2, "gpu=5"), (9, 3, "gpu=3"), (11, 11, "gpu=1")] {
        let asked = with(gpus(1, 1.0, (1.0, 5.0)), json!({"stages": [stage(gpu, 1, 1.0)]}));
        let stage = of_kind(world.offers(asked), OfferKind::Split).unwrap().terms.stages.remove(0);
        assert_eq!(
            (stage.containers, stage.gang, stage.resources.to_string()),
            (parts, parts, each.into())
        );
    }
}
