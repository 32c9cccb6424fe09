use proptest::prelude::*;

use super::*;

/// In Berlin, where the clocks go forward on 28 March and back on 31 October.
fn clock_at(now: &str) -> Clock {
    Clock { now: now.parse().unwrap(), zone: Some("Europe/Berlin".parse().unwrap()) }
}

fn saturday_noon() -> Clock {
    clock_at("2027-01-02T12:02:00+01:00")
}

/// Each line of the table is what is typed, and what the flag makes of it.
#[track_caller]
fn check(clock: &Clock, table: &str, flag: impl Fn(&When) -> Result<Timestamp>) {
    for line in table.lines() {
        let (typed, expected) = line.split_once(" = ").unwrap();
        let when = typed.parse().unwrap_or_else(|error| panic!("{typed}: {error}"));
        let shown = show_in(&clock.zone().unwrap(), flag(&when).unwrap());
        assert_eq!(shown, expected, "{typed}");
    }
}

#[test]
fn a_start_is_the_next_such_time() {
    let clock = saturday_noon();
    let table = "now = Sat 2027-01-02 12:02
        today = Sat 2027-01-02 12:02
        18:00 = Sat 2027-01-02 18:00
        18:00:00 = Sat 2027-01-02 18:00
        6:30 P.M. = Sat 2027-01-02 18:30
        8am = Sun 2027-01-03 08:00
        12am = Sun 2027-01-03 00:00
        noon = Sun 2027-01-03 12:00
        tonight = Sat 2027-01-02 18:00
        11pm tonight = Sat 2027-01-02 23:00
        tonight at 2am = Sun 2027-01-03 02:00
        midnight = Sun 2027-01-03 00:00
        midnight tonight = Sun 2027-01-03 00:00
        friday midnight = Sat 2027-01-09 00:00
        Tomorrow = Sun 2027-01-03 00:00
        9am tomorrow = Sun 2027-01-03 09:00
        saturday = Sat 2027-01-09 00:00
        saturday 9:30 = Sat 2027-01-09 09:30
        sat 6pm = Sat 2027-01-02 18:00
        next saturday 6pm = Sat 2027-01-09 18:00
        next monday = Mon 2027-01-04 00:00
        next week = Mon 2027-01-04 00:00
        3 Feb = Wed 2027-02-03 00:00
        2 Jan = Sat 2027-01-02 12:02
        2 Jan 09:00 = Sat 2027-01-02 09:00
        Feb 3 = Wed 2027-02-03 00:00
        Wednesday, February 3rd, 2027 at 9 am = Wed 2027-02-03 09:00
        1 september = Wed 2027-09-01 00:00
        Sept 1 = Wed 2027-09-01 00:00
        1 jan = Fri 2027-01-01 00:00
        20 dec = Mon 2027-12-20 00:00
        29 feb = Tue 2028-02-29 00:00
        2027-04-01 = Thu 2027-04-01 00:00
        2027-04-01T18:00 = Thu 2027-04-01 18:00
        1 April 2027 18:00 = Thu 2027-04-01 18:00
        friday 17:00 UTC = Fri 2027-01-08 18:00
        friday 17:00 utc+5:30 = Fri 2027-01-08 12:30
        tomorrow 9am America/New_York = Sun 2027-01-03 15:00
        2027-04-01T18:00Z = Thu 2027-04-01 20:00
        2027-04-01 18:00 +05:00 = Thu 2027-04-01 15:00
        2027-04-01 18:00:00.25-0500 = Fri 2027-04-02 01:00:00.250
        2027-10-31 02:30 +01:00 = Sun 2027-10-31 02:30 +01:00
        in 1h30m = Sat 2027-01-02 13:32
        2H = Sat 2027-01-02 14:02
        +2d = Mon 2027-01-04 12:02
        in 0.5d = Sun 2027-01-03 00:02
        now+1hour = Sat 2027-01-02 13:02
        now + 90 minutes = Sat 2027-01-02 13:32
        2 weeks from now = Sat 2027-01-16 12:02
        in 6 months = Fri 2027-07-02 12:02";
    check(&clock, table, |when| clock.exact_start(when, clock.now));
}

#[test]
fn an_end_takes_in_its_day_and_follows_its_start() {
    let clock = saturday_noon();
    let table = "today = Sun 2027-01-03 00:00
        tonight = Sun 2027-01-03 00:00
        saturday = Sun 2027-01-03 00:00
        friday = Sat 2027-01-09 00:00
        2027-04-20 = Wed 2027-04-21 00:00
        2027-04-20 00:00 = Tue 2027-04-20 00:00
        february = Mon 2027-03-01 00:00";
    check(&clock, table, |when| clock.end(when, clock.now));
    let start = "2027-01-08T20:00:00+01:00".parse().unwrap();
    let table = "08:00 = Sat 2027-01-09 08:00
        20:00 = Sat 2027-01-09 20:00
        friday = Sat 2027-01-09 00:00
        monday 9am = Mon 2027-01-11 09:00";
    check(&clock, table, |when| clock.end(when, start));
    check(&clock, "2027-04-20 = Tue 2027-04-20 23:59:59.999", |when| clock.last(when, start));
}

#[test]
fn a_report_looks_back() {
    let clock = saturday_noon();
    let table = "thursday = Thu 2026-12-31 00:00
        saturday = Sat 2027-01-02 00:00
        last saturday = Sat 2026-12-26 00:00
        18:00 = Fri 2027-01-01 18:00
        midnight = Sat 2027-01-02 00:00
        3 Feb = Tue 2026-02-03 00:00
        last month = Tue 2026-12-01 00:00
        last year = Thu 2026-01-01 00:00
        this week = Mon 2026-12-28 00:00
        2026-11 = Sun 2026-11-01 00:00
        7d = Sat 2026-12-26 12:02
        now-1hour = Sat 2027-01-02 11:02
        1 month ago = Wed 2026-12-02 12:02";
    check(&clock, table, |from| Ok(clock.look_back(Some(from), None)?.from.unwrap()));
    let table = "last month = Fri 2027-01-01 00:00
        wednesday = Thu 2026-12-31 00:00
        1d = Fri 2027-01-01 12:02";
    let from = "monday".parse().unwrap();
    check(&clock, table, |to| Ok(clock.look_back(Some(&from), Some(to))?.to.unwrap()));
    check(&clock, table, |to| Ok(clock.look_back(None, Some(to))?.to.unwrap()));
}

#[test]
fn a_day_is_as_long_as_the_calendar_makes_it() {
    for (zone, day, hours) in [
        ("Europe/Berlin", "2027-03-28", 23),
        ("Europe/Berlin", "2027-10-31", 25),
        // There the clocks skip midnight itself.
        ("America/Santiago", "2027-09-05", 23),
    ] {
        let clock = Clock { zone: zone.parse().ok(), ..saturday_noon() };
        let span = clock.span(&day.parse().unwrap(), clock.now).unwrap();
        assert_eq!(span.length(), Duration::HOUR.times(hours), "{day}");
    }
    let clock = clock_at("2027-03-27T09:00:00+01:00");
    let table = "in 1d = Sun 2027-03-28 09:00
        in 24h = Sun 2027-03-28 10:00";
    check(&clock, table, |when| clock.exact_start(when, clock.now));
}

#[test]
fn doubtful_times_are_refused_with_the_cause() {
    let clock = saturday_noon();
    for (spellings, cause) in [
        ("01/04/2027|1.4.2027|01-04-27|3-4|friday 9.30", "several ways"),
        ("2030|8|soon|friday 6|3 4 feb|9am 10am|next|monday tuesday", "is not understood"),
        ("", "empty"),
        ("25:00|13pm|9:75", "no day has the time"),
        ("2027-02-30|31 april|2027-13", "no such day"),
        ("tomorrow 08:00 PST|9am IST", "zones share names"),
        ("9am Europe/Atlantis", "is not a zone"),
        ("friday 09:00-12:00", "two times"),
        ("Fri 2027-04-01", "is a Thu"),
        ("tonight 9:00", "not at night"),
        ("next week 9am", "needs one day"),
        ("in 5|now+60", "needs a unit"),
        ("2027-03-28 02:30|2027-10-31 02:30", "the clocks change"),
        ("1969-12-31|60 years ago", "1970 to 9999"),
    ] {
        for text in spellings.split('|') {
            let read = text.parse().and_then(|when| {
                clock.exact_start(&when, clock.now).map_err(|usage| usage.to_string())
            });
            assert!(read.as_ref().is_err_and(|error| error.contains(cause)), "{text}: {read:?}");
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn what_is_shown_reads_back_as_the_same_instant(
        zone in prop::sample::select(&["Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe"]),
        change in prop::sample::select(&["2027-10-31T01:00:00Z", "2027-11-07T04:30:00Z", "2027-04-03T15:00:00Z"]),
        millis in prop_oneof![-7_200_000..7_200_000_i64, (-120..120_i64).prop_map(|minutes| minutes * 60_000)],
    ) {
        let clock = Clock { zone: zone.parse().ok(), ..saturday_noon() };
        let instant = change.parse::<Timestamp>().unwrap() + Duration::from_millis(millis);
        let when = show_in(&clock.zone().unwrap(), instant).parse().unwrap();
        prop_assert_eq!(clock.exact_start(&when, clock.now).unwrap(), instant);
        prop_assert_eq!(clock.end(&when, clock.now).unwrap(), instant);
        prop_assert_eq!(clock.past_span(&when).unwrap().start, instant);
    }
}
