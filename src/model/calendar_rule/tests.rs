use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDateTime, TimeDelta};
use proptest::{collection::vec, option, prelude::*, sample::select};

use super::CalendarRule;

fn at(text: &str) -> NaiveDateTime {
    NaiveDateTime::parse_from_str(text, "%F %R").unwrap()
}

fn times(rule: &str, start: NaiveDateTime) -> impl Iterator<Item = NaiveDateTime> + use<> {
    CalendarRule::parse(rule).unwrap().times(start).unwrap()
}

#[track_caller]
fn assert_begins(rule: &str, start: &str, format: &str, expected: &str) {
    let first = times(rule, at(start)).take(expected.split(' ').count());
    let shown: Vec<_> = first.map(|time| time.format(format).to_string()).collect();
    assert_eq!(shown.join(" "), expected, "{rule}");
}

#[test]
fn the_examples_of_the_rfc_give_its_days() {
    for (rule, start, days) in [
        ("FREQ=DAILY;INTERVAL=10", "1997-09-02", "970902 970912 970922 971002"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU", "1997-08-05", "970805 970810 970819 970824"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU", "1997-08-05", "970805 970817 970819 970831"),
        ("FREQ=MONTHLY;INTERVAL=2;BYDAY=1SU,-1SU", "1997-09-07", "970907 970928 971102 971130"),
        ("FREQ=MONTHLY;BYMONTHDAY=-3", "1997-09-28", "970928 971029 971128 971229 980129 980226"),
        ("FREQ=MONTHLY;BYMONTHDAY=15,30", "2007-01-15", "070115 070130 070215 070315 070330"),
        ("FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", "1997-09-02", "980213 980313 981113 990813"),
        ("FREQ=MONTHLY;BYDAY=TU,WE,TH;BYSETPOS=3", "1997-09-04", "970904 971007 971106"),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2", "1997-09-29", "970929 971030 971127"),
        ("FREQ=YEARLY;BYMONTH=6,7", "1997-06-10", "970610 970710 980610"),
        ("FREQ=YEARLY;INTERVAL=3;BYYEARDAY=1,100", "1997-01-01", "970101 970410 000101 000409"),
        ("FREQ=YEARLY;BYDAY=20MO", "1997-05-19", "970519 980518 990517"),
        ("FREQ=YEARLY;BYWEEKNO=20;BYDAY=MO", "1997-05-12", "970512 980511 990517"),
    ] {
        assert_begins(rule, &format!("{start} 09:00"), "%y%m%d", days);
    }
}

#[test]
fn what_libraries_often_misread_is_as_the_rfc_says() {
    for (rule, days) in [
        ("FREQ=MONTHLY;BYDAY=MO,1FR", "270308 270315 270322 270329 270402 270405"),
        ("FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA;BYSETPOS=1", "270308 270315"),
        ("FREQ=MONTHLY;BYDAY=-5MO", "270503 270802"),
        ("FREQ=YEARLY;INTERVAL=12;BYWEEKNO=52;BYDAY=SA", "390101 391231"),
        ("FREQ=YEARLY;BYWEEKNO=-53;BYDAY=MO", "311229 361229"),
    ] {
        assert_begins(rule, "2027-03-06 09:00", "%y%m%d", days);
    }
}

#[test]
fn a_marked_rule_has_the_days_that_the_first_release_booked() {
    for (rule, days) in [
        ("FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA;BYSETPOS=1", "270306 270308 270315"),
        ("FREQ=YEARLY;BYWEEKNO=53;BYMONTH=1;BYDAY=SA", "330101 380102 390101"),
        ("FREQ=YEARLY;BYWEEKNO=-53;BYDAY=TH", "320101 370101"),
    ] {
        assert_begins(&format!("{rule};X-EARMARK=0.1"), "2027-03-06 09:00", "%y%m%d", days);
    }
    assert_eq!(
        times("FREQ=YEARLY;BYWEEKNO=-53;BYDAY=MO;X-EARMARK=0.1", at("2027-03-06 09:00")).next(),
        None
    );
}

#[test]
fn times_of_day_are_the_rules_or_else_the_starts() {
    for (rule, expected) in [
        ("rrule:freq=daily;byhour=17,9;", "01T17:30:00 02T09:30:00 02T17:30:00"),
        ("FREQ=HOURLY;INTERVAL=7;BYMINUTE=0;BYSECOND=5", "01T17:00:05 02T00:00:05 02T07:00:05"),
        ("FREQ=HOURLY;INTERVAL=5;BYHOUR=9,10;BYSETPOS=-1", "01T10:30:00 05T09:30:00 06T10:30:00"),
        ("FREQ=DAILY;BYHOUR=8,12,20;BYSETPOS=2", "01T12:30:00 02T12:30:00"),
    ] {
        assert_begins(rule, "2027-03-01 10:30", "%dT%T", expected);
    }
}

#[test]
fn a_rare_rule_is_followed_for_a_century_and_an_impossible_one_ends() {
    for frequency in ["YEARLY", "MONTHLY", "DAILY", "HOURLY"] {
        let rule = |days| format!("FREQ={frequency};BYMONTH=2;BYHOUR=9;BYMONTHDAY={days}");
        assert_begins(&rule("29;BYDAY=MO"), "2027-03-01 09:00", "%Y", "2044 2072 2112");
        assert_eq!(times(&rule("30"), at("2027-03-01 09:00")).next(), None);
    }
    assert_eq!(times("FREQ=HOURLY;INTERVAL=24;BYHOUR=8", at("2027-03-01 09:00")).next(), None);
    for frequency in ["YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY"] {
        let once = format!("FREQ={frequency};INTERVAL={}", u32::MAX);
        assert_eq!(times(&once, at("9999-12-31 09:00")).count(), 1);
    }
}

#[test]
fn a_bad_rule_is_refused_with_the_part_that_is_wrong() {
    for (rule, complaint) in [
        ("", "needs FREQ"),
        ("daily", "\"DAILY\" is not a part"),
        ("EXRULE:FREQ=DAILY", "needs FREQ"),
        ("FREQ=FORTNIGHTLY", "FREQ: "),
        ("FREQ=MINUTELY", "use `every`"),
        ("FREQ=DAILY;BYMINUTE=0,30", "BYMINUTE: "),
        ("FREQ=DAILY;FREQ=DAILY", "FREQ is given twice"),
        ("FREQ=DAILY;DTSTART=20270301", "\"DTSTART\" is not a part"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL: \"0\""),
        ("FREQ=DAILY;COUNT=-1", "COUNT: \"-1\""),
        ("FREQ=DAILY;UNTIL=2027-03-01", "UNTIL: "),
        ("FREQ=DAILY;COUNT=2;UNTIL=20270301", "COUNT or UNTIL"),
        ("FREQ=DAILY;BYHOUR=9-17", "BYHOUR: \"9-17\""),
        ("FREQ=DAILY;BYHOUR=24", "BYHOUR: \"24\""),
        ("FREQ=DAILY;BYMONTH=", "BYMONTH: \"\""),
        ("FREQ=DAILY;BYYEARDAY=1", "BYYEARDAY needs"),
        ("FREQ=DAILY;BYSETPOS=1", "BYSETPOS needs"),
        ("FREQ=WEEKLY;BYDAY=MO-FR", "BYDAY: \"MO-FR\""),
        ("FREQ=WEEKLY;BYDAY=MO TU", "BYDAY: \"MO TU\""),
        ("FREQ=WEEKLY;BYDAY=MO,", "BYDAY: \"\""),
        ("FREQ=WEEKLY;BYDAY=月", "BYDAY: \"月\""),
        ("FREQ=WEEKLY;BYDAY=2MO", "a number in BYDAY needs"),
        ("FREQ=WEEKLY;BYMONTHDAY=1", "BYMONTHDAY does not go"),
        ("FREQ=WEEKLY;WKST=1MO", "WKST: "),
        ("FREQ=MONTHLY;BYDAY=0MO", "BYDAY: \"0MO\""),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "BYMONTHDAY: \"0\""),
        ("FREQ=MONTHLY;BYWEEKNO=1", "BYWEEKNO needs"),
        ("FREQ=YEARLY;BYWEEKNO=2;BYDAY=2MO", "does not go with BYWEEKNO"),
    ] {
        let refusal = CalendarRule::parse(rule).unwrap_err();
        assert!(refusal.contains(complaint), "{rule}: {refusal}");
    }
}

fn any_start() -> impl Strategy<Value = NaiveDateTime> {
    (0..3_000_000_000_i64).prop_map(|seconds| at("2000-01-01 00:00") + TimeDelta::seconds(seconds))
}

fn any_weekday() -> impl Strategy<Value = &'static str> {
    select(&["MO", "TU", "WE", "TH", "FR", "SA", "SU"][..])
}

fn any_nth_weekday() -> impl Strategy<Value = String> {
    (select(&["", "1", "3", "5", "-1", "-5"][..]), any_weekday())
        .prop_map(|(nth, weekday)| format!("{nth}{weekday}"))
}

/// A valid one with neither `BYDAY` nor `BYSETPOS`.
fn any_rule(frequencies: &'static [&'static str]) -> impl Strategy<Value = String> {
    let more = option::of("BYMONTH=[1-9],1[0-2]|BYHOUR=[0-9],1[0-9]|BYMINUTE=[0-5][0-9]");
    (select(frequencies), 1..6, any_weekday(), more).prop_map(|(frequency, interval, day, more)| {
        format!("FREQ={frequency};INTERVAL={interval};WKST={day};{}", more.unwrap_or_default())
    })
}

fn within_three_years(rule: &str, start: NaiveDateTime) -> BTreeSet<NaiveDateTime> {
    times(rule, start).take_while(|time| *time < start + TimeDelta::days(1100)).collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded(200))]

    #[test]
    fn a_rule_rises_and_goes_on_alike_from_any_of_its_times(
        rule in any_rule(&["HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"]),
        days in vec(any_weekday(), 1..5),
        positions in select(&["", ";BYSETPOS=1", ";BYSETPOS=-1,2"][..]),
        start in any_start(),
    ) {
        let rule = format!("{rule};BYDAY={}{positions}", days.join(","));
        let first: Vec<_> = times(&rule, start).take(20).collect();
        prop_assert!(first.is_sorted_by(|a, b| a < b) && first.iter().all(|time| *time >= start));
        for (index, time) in first.iter().enumerate() {
            let again: Vec<_> = times(&rule, *time).take(first.len() - index).collect();
            prop_assert_eq!(again, &first[index..]);
        }
    }

    #[test]
    fn a_list_of_days_is_all_that_each_of_them_is(
        rule in any_rule(&["MONTHLY", "YEARLY"]),
        days in vec(any_nth_weekday(), 2..5),
        start in any_start(),
    ) {
        let with = |days: &str| within_three_years(&format!("{rule};BYDAY={days}"), start);
        prop_assert_eq!(with(&days.join(",")), days.iter().flat_map(|day| with(day)).collect());
    }

    #[test]
    fn weeks_are_numbered_as_iso_8601_has_it(
        week in select(&[1, 2, 52, 53][..]),
        start in any_start(),
    ) {
        let mut days = within_three_years("FREQ=DAILY", start);
        days.retain(|day| day.iso_week().week() == week);
        prop_assert_eq!(within_three_years(&format!("FREQ=YEARLY;BYWEEKNO={week}"), start), days);
    }

    #[test]
    fn no_text_is_a_panic(
        rule in any_rule(&["HOURLY", "WEEKLY", "YEARLY"]),
        part in "(BYDAY|BYSETPOS|BYWEEKNO|BYYEARDAY|UNTIL|COUNT)=([-+,0-9]{1,12}|MO|T|Z|\\PC){0,4}",
        start in any_start(),
    ) {
        match CalendarRule::parse(&format!("{rule};{part}")) {
            Ok(rule) => prop_assert!(rule.times(start).unwrap().take(3).all(|time| time >= start)),
            Err(complaint) => prop_assert!(!complaint.is_empty()),
        }
    }
}
