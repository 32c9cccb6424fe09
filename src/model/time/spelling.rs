//! How a duration is read and written.

use std::{fmt, str::FromStr, sync::LazyLock};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use regex_lite::Regex;

use super::Duration;
use crate::model::{ParseError, text::serde_as_text};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is sound")
}

/// Slurm's `days-hours`, with minutes and seconds if they are wanted.
static SLURM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\d+)-(\d\d?)(?::([0-5]\d))?(?::([0-5]\d))?$"));
static PART_OF_DAYS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^p?(\d+[.,]\d+) ?(?:(d|days?)|w|wks?|weeks?)$"));

/// Spellings that people mean in more than one way.
static DOUBTFUL: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r"^[\d.]+$", "needs a unit, as in 90m, 2h or 7d"),
        (r"^\d+:\d\d$", "may be hours or minutes; write 1h30m, 1m30s or 01:30:00"),
        (r"^[\d.]+ ?M$", "may be minutes or months; write m for minutes, or give days"),
        (r"\d,\d{3}(\D|$)", "has a comma that may mark thousands or a fraction; leave it out"),
    ]
    .map(|(text, complaint)| (pattern(text), complaint))
});

impl FromStr for Duration {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let wrong = |complaint| ParseError::new(text, complaint);
        let trimmed = text.trim();
        if trimmed.len() > 200 {
            return Err(wrong("is too long to be a duration"));
        }
        let exact = match trimmed.parse::<Span>() {
            Ok(span) if !trimmed.contains(',') => length(span),
            _ => unusual(trimmed),
        };
        let exact = exact.map_err(wrong)?;
        if exact.subsec_nanos() % 1_000_000 != 0 {
            return Err(wrong("is not a whole number of milliseconds"));
        }
        match i64::try_from(exact.as_millis()) {
            Ok(millis) if (0..=Self::LONGEST.0).contains(&millis) => Ok(Self(millis)),
            _ => Err(wrong("is negative or longer than 100 years")),
        }
    }
}

fn length(span: Span) -> Result<SignedDuration, &'static str> {
    span.to_duration(SpanRelativeTo::days_are_24_hours())
        .map_err(|_| "has months or years, whose length varies; give days")
}

/// Respells what the library does not read.
fn unusual(text: &str) -> Result<SignedDuration, &'static str> {
    let read = |text: &str| match text.parse() {
        Ok(span) => length(span),
        Err(_) => Err("is not a duration such as 90m, 1h30m, 7d, 2-00:00:00 or PT90M"),
    };
    if let Some((_, complaint)) = DOUBTFUL.iter().find(|(pattern, _)| pattern.is_match(text)) {
        return Err(complaint);
    }
    let mut text = text.to_ascii_lowercase();
    if text.starts_with('.') {
        text.insert(0, '0');
    }
    if let Some(parts) = PART_OF_DAYS.captures(&text) {
        let hours_each = if parts.get(2).is_some() { 24 } else { 7 * 24 };
        return Ok(read(&format!("{}h", &parts[1]))?.saturating_mul(hours_each));
    }
    read(&SLURM.replace(&text, "${1}d ${2}h 0${3}m 0${4}s"))
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 <= 0 {
            return f.write_str("0s");
        }
        let units = [Self::DAY, Self::HOUR, Self::MINUTE, Self::SECOND, Self::TICK];
        let mut rest = self.0;
        for (unit, suffix) in units.into_iter().zip(["d", "h", "m", "s", "ms"]) {
            if rest >= unit.0 {
                write!(f, "{}{suffix}", rest / unit.0)?;
                rest %= unit.0;
            }
        }
        Ok(())
    }
}

serde_as_text!(Duration, "a duration with its unit, such as \"90m\"");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn durations_are_read_in_every_documented_spelling() {
        for (expected, spellings) in [
            ("1h30m", "90m|1h 30m|1.5h|1,5h|5400000ms|PT90M|pt1h30m|90 minutes|1H30M|01:30:00"),
            ("7d", "1w|P7D|P1W|168h|7D|7 Days|7-00:00:00|7-0"),
            ("12h", "0.5d|.5d|0.5 days|P0.5D|12H|0-12"),
            ("3d12h", "0.5w|3.5D|3-12:00"),
            ("2d3h4m5s", "2-03:04:05"),
        ] {
            for text in spellings.split('|') {
                assert_eq!(text.parse::<Duration>().unwrap().to_string(), expected, "{text}");
            }
        }
    }

    #[test]
    fn doubtful_durations_are_refused_with_the_cause() {
        for (spellings, cause) in [
            ("|soon|1h30|2-00:75", "is not a duration"),
            ("90|1.5", "needs a unit"),
            ("1:30", "hours or minutes"),
            ("3M", "minutes or months"),
            ("1,440m", "thousands"),
            ("P1M|1y", "whose length varies"),
            ("1us", "milliseconds"),
            ("-1h|1h ago|40000d|40000.5d", "negative or longer"),
        ] {
            for text in spellings.split('|') {
                let complaint = text.parse::<Duration>().unwrap_err().to_string();
                assert!(complaint.contains(cause), "{complaint}");
            }
        }
    }

    #[test]
    fn people_are_shown_no_more_than_they_can_use() {
        for (exact, rough) in
            [("1d19h46m32s520ms", "1d19h46m"), ("46m32s520ms", "46m32s"), ("520ms", "520ms")]
        {
            assert_eq!(exact.parse::<Duration>().unwrap().rough().to_string(), rough);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_duration_reads_back_as_written(millis in 0..=Duration::LONGEST.0) {
            prop_assert_eq!(Duration(millis).to_string().parse(), Ok(Duration(millis)));
        }
    }
}
