"""Draws valid iCalendar rules, and prints each with the times that python-dateutil gives it.

Usage: draw.py SEED COUNT. Where dateutil departs from RFC 5545, it is asked in other words.
"""

import datetime
import json
import random
import sys
from itertools import islice

from dateutil.rrule import rrulestr

DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
LAST_YEAR = 2045
MOST_TIMES = 60


def some(values):
    return ",".join(str(random.choice(values)) for _ in range(random.choice([1, 1, 2, 3, 6])))


def from_either_end(most):
    return [*range(1, most + 1), *range(-most, 0), *[1, 2, -1] * (most // 4)]


def most_weeks(rule):
    return 53 if rule["FREQ"] == "YEARLY" and "BYMONTH" not in rule else 5


def draw(start):
    frequency = random.choice(["HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"])
    rule = {"FREQ": frequency}

    def maybe(chance, name, value):
        if random.random() < chance:
            rule[name] = value

    maybe(0.5, "INTERVAL", random.choice([1, 2, 3, 5, 7, 13, 25]))
    maybe(0.4, "WKST", random.choice(DAYS))
    maybe(0.3, "BYMONTH", some(range(1, 13)))
    maybe(0.3, "BYHOUR", some(range(24)))
    maybe(0.2, "BYMINUTE", random.randrange(60))
    maybe(0.1, "BYSECOND", random.randrange(60))
    if frequency != "WEEKLY":
        maybe(0.3, "BYMONTHDAY", some(from_either_end(31)))
    if frequency in ("HOURLY", "YEARLY"):
        maybe(0.2, "BYYEARDAY", some(from_either_end(366)))
    if frequency == "YEARLY":
        # dateutil miscounts the weeks of the year before and the year after.
        maybe(0.3, "BYWEEKNO", some(from_either_end(51)))
    days = DAYS
    if frequency in ("MONTHLY", "YEARLY") and "BYWEEKNO" not in rule and random.random() < 0.6:
        days = DAYS + [f"{nth}{random.choice(DAYS)}" for nth in from_either_end(most_weeks(rule))]
    maybe(0.6, "BYDAY", some(days))
    if any(name.startswith("BY") for name in rule):
        maybe(0.3, "BYSETPOS", some(from_either_end(random.choice([2, 5, 40]))))
    maybe(0.2, "COUNT", random.randrange(1, 40))
    if "COUNT" not in rule:
        until = start + datetime.timedelta(hours=random.randrange(20_000))
        maybe(0.2, "UNTIL", f"{until:%Y%m%dT%H%M%S}")
    return rule


def text(rule):
    return ";".join(f"{name}={value}" for name, value in rule.items())


def times(rule, start):
    asked = dict(rule)
    count = asked.pop("COUNT", MOST_TIMES)
    begin = start
    days = asked.get("BYDAY", "").split(",")
    if any(day not in DAYS for day in days if day):
        # It wants a day to be among both those with a number and those without.
        weeks = range(1, most_weeks(rule) + 1)
        numbered = ([f"{n}{day}" for n in weeks] if day in DAYS else [day] for day in days)
        asked["BYDAY"] = ",".join(day for group in numbered for day in group)
    if rule["FREQ"] == "WEEKLY":
        # It counts positions in the first week from the start, and not from the week's first day.
        asked.setdefault("BYDAY", DAYS[start.weekday()])
        begin -= datetime.timedelta(days=(start.weekday() - DAYS.index(rule.get("WKST", "MO"))) % 7)
    try:
        every_time = rrulestr(text(asked), dtstart=begin)
    except ValueError as error:
        assert "empty set" in str(error), error
        return []
    wanted = (time for time in every_time if start <= time and time.year < LAST_YEAR)
    return list(islice(wanted, count))


def main(seed, count):
    random.seed(seed)
    # Only this stops dateutil's search for the next time.
    datetime.MAXYEAR = LAST_YEAR
    for _ in range(int(count)):
        seconds = random.randrange(15 * 365 * 86400)
        start = datetime.datetime.fromisoformat("2027-01-01") + datetime.timedelta(seconds=seconds)
        rule = draw(start)
        case = {
            "rule": text(dict(random.sample(list(rule.items()), len(rule)))),
            "start": start.isoformat() + "Z",
            "until": f"{LAST_YEAR}-01-01T00:00:00Z",
            "most": MOST_TIMES,
            "times": [time.isoformat() + "Z" for time in times(rule, start)],
        }
        print(json.dumps(case))


if __name__ == "__main__":
    main(*sys.argv[1:])
