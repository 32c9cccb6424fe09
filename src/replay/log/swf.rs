//! The Standard Workload Format of the Parallel Workloads Archive.

use std::collections::BTreeMap;

use super::{Job, Log};
use crate::model::Duration;

const FIELDS: usize = 18;

#[derive(Default)]
pub struct Reader {
    log: Log,
    nodes: Option<u32>,
    /// A preempted job has a row for each part, and under `Preemption: Double` one for the whole too.
    split_jobs: BTreeMap<i64, Job>,
    has_begun: bool,
}

impl Reader {
    pub fn jobs(&self) -> usize {
        self.log.jobs.len() + self.split_jobs.len()
    }

    pub fn take(&mut self, line: &str) -> Result<(), String> {
        if let Some(comment) = line.strip_prefix([';', '#']) {
            self.log.processors = self.log.processors.or_else(|| header(comment, "MaxProcs"));
            self.nodes = self.nodes.or_else(|| header(comment, "MaxNodes"));
        } else if self.has_begun || !is_heading(line) {
            self.has_begun = true;
            match row(line)? {
                Row::Whole(job) => self.log.jobs.push(job),
                Row::NotRun => self.log.skipped += 1,
                Row::Part(part) => {
                    let ran = part.run_time;
                    let empty = Job { run_time: Duration::ZERO, ..part };
                    let job = self.split_jobs.entry(empty.number).or_insert(empty);
                    job.run_time = (job.run_time + ran).min(Duration::LONGEST);
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Log {
        let Self { mut log, nodes, mut split_jobs, .. } = self;
        for job in &log.jobs {
            split_jobs.remove(&job.number);
        }
        if !split_jobs.is_empty() {
            log.jobs.extend(split_jobs.into_values());
            log.jobs.sort_by_key(|job| (job.submitted, job.number));
        }
        Log { processors: log.processors.or(nodes), ..log }
    }
}

/// A title, or the names of the columns. A damaged job is still mostly digits.
fn is_heading(line: &str) -> bool {
    line.matches(char::is_alphabetic).count() >= line.matches(char::is_numeric).count()
}

/// The number in a comment such as `MaxProcs: 128 (of which 4 are spare)`.
fn header(comment: &str, key: &str) -> Option<u32> {
    let (_, value) =
        comment.split_once(':').filter(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    value.split_whitespace().next()?.parse().ok().filter(|count| *count > 0)
}

enum Row {
    Whole(Job),
    Part(Job),
    NotRun,
}

fn row(line: &str) -> Result<Row, String> {
    let fields: Vec<_> = line.split_whitespace().collect();
    if fields.len() < FIELDS {
        return Err(format!(
            "has {} of a job's {FIELDS} fields, which are numbers with spaces between them",
            fields.len()
        ));
    }
    // Some logs give fractions of seconds.
    let number = |position: usize, most: i64| {
        let text = fields[position - 1];
        let value = text.parse::<f64>().ok().filter(|value| value.abs() <= most as f64);
        value
            .map(|value| value.ceil() as i64)
            .ok_or_else(|| format!("field {position} is {text:.20}, not a number up to {most}"))
    };
    let seconds = |position| {
        number(position, Duration::LONGEST.millis() / 1000)
            .map(|count| Duration::SECOND.times(count))
    };
    let count = |position| number(position, i32::MAX.into());
    let submitted = seconds(2)?;
    let run_time = seconds(4)?;
    let processors = if count(5)? > 0 { count(5)? } else { count(8)? };
    let number = number(1, 1 << 53)?;
    let user = format!("u{}", count(12)?).parse().expect("a letter and a number make a name");
    let requested_time = seconds(9).ok().filter(|time| *time > Duration::ZERO);
    if processors <= 0 || run_time <= Duration::ZERO {
        return Ok(Row::NotRun);
    }
    let processors = processors as u32;
    let job = Job { number, submitted, run_time, requested_time, processors, user };
    // These are the statuses of a part: to be continued, the last, and the last of a failed job.
    Ok(if matches!(count(11), Ok(2..=4)) { Row::Part(job) } else { Row::Whole(job) })
}
