//! What Slurm's `sacct --parsable2` prints: a heading, and then a row for each job and each step.

use chrono::NaiveDateTime;

use super::{Job, Log};
use crate::model::Duration;

const COMMAND: &str = "sacct --allusers --starttime=DATE --parsable2 --format=JobID,User,Submit,Elapsed,Timelimit,NCPUS";
const ID: [&str; 2] = ["JobID", "JobIDRaw"];
const ELAPSED: [&str; 2] = ["Elapsed", "ElapsedRaw"];
/// Those of `--delimiter`, or of a spreadsheet.
const OTHER_DELIMITERS: [char; 3] = [',', ';', '\t'];

pub struct Reader {
    delimiter: char,
    width: usize,
    id: Column,
    user: Column,
    submit: Column,
    elapsed: Column,
    processors: Column,
    limit: Option<Column>,
    /// Until the end, they are submitted so long after 1970.
    log: Log,
}

#[derive(Clone, Copy)]
struct Column {
    name: &'static str,
    position: usize,
}

/// What separates the fields, if this is the first line that `sacct` printed: its heading or, by
/// mistake, a job.
pub fn delimiter_of(line: &str) -> Option<char> {
    let has = |column: [&str; 2], delimiter| {
        fields(line, delimiter)
            .any(|field| column.iter().any(|name| name.eq_ignore_ascii_case(field)))
    };
    if has(ID, '|') || (line.starts_with(char::is_numeric) && line.contains('|')) {
        return Some('|');
    }
    // A log in the other format may have a heading with these too.
    OTHER_DELIMITERS.into_iter().find(|other| has(ID, *other) && has(ELAPSED, *other))
}

fn fields(line: &str, delimiter: char) -> impl Iterator<Item = &str> {
    line.split(delimiter).map(|field| field.trim().trim_matches('"'))
}

impl Reader {
    pub fn new(heading: &str, delimiter: char) -> Result<Self, String> {
        let given: Vec<_> = fields(heading, delimiter).collect();
        let find = |names: &[&'static str]| {
            let column = |name: &&'static str| {
                let position = given.iter().position(|one| one.eq_ignore_ascii_case(name))?;
                Some(Column { name, position })
            };
            let missing = || format!("has no column {}; use `{COMMAND}`", names[0]);
            names.iter().find_map(column).ok_or_else(missing)
        };
        Ok(Self {
            delimiter,
            width: given.len(),
            id: find(&ID)?,
            user: find(&["User"])?,
            submit: find(&["Submit"])?,
            elapsed: find(&ELAPSED)?,
            processors: find(&["NCPUS", "AllocCPUS", "ReqCPUS"])?,
            limit: find(&["Timelimit", "TimelimitRaw"]).ok(),
            log: Log::default(),
        })
    }

    pub fn jobs(&self) -> usize {
        self.log.jobs.len()
    }

    pub fn take(&mut self, line: &str) -> Result<(), String> {
        let fields: Vec<_> = fields(line, self.delimiter).collect();
        if fields.iter().all(|field| field.is_empty()) {
            return Ok(());
        }
        if fields.len() != self.width {
            let (count, width) = (fields.len(), self.width);
            return Err(format!("has {count} fields, but the heading {width}; use `{COMMAND}`"));
        }
        let is_step = fields[self.id.position].contains('.');
        if is_step {
            return Ok(());
        }
        let run_time =
            self.elapsed.read(&fields, "a length", |text| length(text, Duration::SECOND))?;
        let processors = self.processors.read(&fields, "a count", |text| text.parse().ok())?;
        if processors == 0 || run_time == Duration::ZERO {
            self.log.skipped += 1;
            return Ok(());
        }
        // The others are words, such as UNLIMITED.
        let limit = self.limit.and_then(|limit| length(fields[limit.position], Duration::MINUTE));
        self.log.jobs.push(Job {
            number: 0,
            submitted: self.submit.read(&fields, "a time such as 2026-03-01T10:00:00", time)?,
            run_time,
            requested_time: limit,
            processors,
            user: self.user.read(&fields, "a user's name", |text| text.parse().ok())?,
        });
        Ok(())
    }

    /// The jobs are numbered in the order of submission, since the tasks of an array share an id.
    pub fn finish(mut self) -> Log {
        self.log.jobs.sort_by_key(|job| job.submitted);
        let first = self.log.jobs.first().map(|job| job.submitted).unwrap_or_default();
        for (job, number) in self.log.jobs.iter_mut().zip(1..) {
            job.number = number;
            job.submitted = job.submitted - first;
        }
        self.log
    }
}

impl Column {
    fn read<T>(
        self,
        fields: &[&str],
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, String> {
        let text = fields[self.position];
        parse(text).ok_or_else(|| format!("{} is {text:.30}, not {expected}", self.name))
    }
}

/// `[DD-[HH:]]MM:SS`, or in a raw column a number of the `unit`.
fn length(text: &str, unit: Duration) -> Option<Duration> {
    let text = match text.matches(':').count() {
        0 => format!("{}ms", i64::from(text.parse::<u32>().ok()?) * unit.millis()),
        1 if !text.contains('-') => format!("00:{text}"),
        _ => text.into(),
    };
    text.parse().ok()
}

/// Since 1970, by the site's clocks. A number is what `SLURM_TIME_FORMAT=%s` gives.
fn time(text: &str) -> Option<Duration> {
    let by_clocks = || text.replace(' ', "T").parse::<NaiveDateTime>().ok();
    let seconds = text.parse().ok().or_else(|| Some(by_clocks()?.and_utc().timestamp()))?;
    Some(Duration::SECOND.times(u32::try_from(seconds).ok()?.into()))
}
