//! Reads job logs in the Standard Workload Format of the Parallel Workloads Archive.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, Read},
};

use flate2::bufread::MultiGzDecoder;

use crate::model::Duration;

/// Ten times the largest public log.
const MOST_JOBS: usize = 20_000_000;
const LONGEST_LINE: u64 = 1 << 16;
const FIELDS: usize = 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Job {
    pub number: i64,
    /// Since the log began.
    pub submitted: Duration,
    pub run_time: Duration,
    pub processors: u32,
    pub user: i64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// The machine's size, from the header.
    pub processors: Option<u32>,
    pub jobs: Vec<Job>,
    /// How many jobs had no processors or no run time.
    pub skipped: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error("line {0}: {1}")]
    Line(usize, String),
}

impl Log {
    /// Takes plain text or gzip.
    pub fn read(mut input: impl BufRead) -> Result<Self, Error> {
        if input.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            Self::parse(MultiGzDecoder::new(input))
        } else {
            Self::parse(input)
        }
    }

    fn parse(input: impl Read) -> Result<Self, Error> {
        let mut input = io::BufReader::new(crate::input::decoded(input));
        let mut log = Self::default();
        let mut nodes = None;
        let mut split_jobs = BTreeMap::new();
        let mut has_begun = false;
        let mut bytes = Vec::new();
        for number in 1.. {
            let wrong = |detail| Error::Line(number, detail);
            bytes.clear();
            match input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? as u64 {
                0 => break,
                LONGEST_LINE => return Err(wrong(format!("is longer than {LONGEST_LINE} bytes"))),
                _ => {}
            }
            for line in String::from_utf8_lossy(&bytes).split('\r').map(str::trim) {
                if let Some(comment) = line.strip_prefix([';', '#']) {
                    log.processors = log.processors.or_else(|| header(comment, "MaxProcs"));
                    nodes = nodes.or_else(|| header(comment, "MaxNodes"));
                } else if !line.is_empty() && (has_begun || !is_heading(line)) {
                    has_begun = true;
                    match row(line).map_err(wrong)? {
                        Row::Whole(job) => log.jobs.push(job),
                        Row::NotRun => log.skipped += 1,
                        Row::Part(part) => {
                            let empty = Job { run_time: Duration::ZERO, ..part };
                            let job = split_jobs.entry(part.number).or_insert(empty);
                            job.run_time = (job.run_time + part.run_time).min(Duration::LONGEST);
                        }
                    }
                }
            }
            if log.jobs.len() + split_jobs.len() > MOST_JOBS {
                return Err(wrong(format!("a log may have at most {MOST_JOBS} jobs")));
            }
        }
        log.add_unless_summed_up(split_jobs);
        Ok(Self { processors: log.processors.or(nodes), ..log })
    }

    /// A preempted job has a row for each part, and under `Preemption: Double` one for the whole too.
    fn add_unless_summed_up(&mut self, mut split_jobs: BTreeMap<i64, Job>) {
        for job in &self.jobs {
            split_jobs.remove(&job.number);
        }
        if !split_jobs.is_empty() {
            self.jobs.extend(split_jobs.into_values());
            self.jobs.sort_by_key(|job| (job.submitted, job.number));
        }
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
    let user = count(12)?;
    if processors <= 0 || run_time <= Duration::ZERO {
        return Ok(Row::NotRun);
    }
    let job = Job { number, submitted, run_time, processors: processors as u32, user };
    // These are the statuses of a part: to be continued, the last, and the last of a failed job.
    Ok(if matches!(count(11), Ok(2..=4)) { Row::Part(job) } else { Row::Whole(job) })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const LOG: &str = "; MaxNodes: 4\n; MaxProcs: 8 in all\n\
        1 0 5 100 2 1.5 -1 4 -1 -1 1 7 -1 -1 -1 -1 -1 -1\n\
        2 30 5 0 2 -1 -1 2 -1 -1 1 7 -1 -1 -1 -1 -1 -1\n\
        3 61 5 0.5 -1 -1 -1 3 -1 -1 1 9 -1 -1 -1 -1 -1 -1\n";

    #[test]
    fn a_log_reads_the_same_however_it_was_saved() {
        let job = |number, submitted, run_time, processors, user| {
            let submitted = Duration::SECOND.times(submitted);
            let run_time = Duration::SECOND.times(run_time);
            Job { number, submitted, run_time, processors, user }
        };
        let expected = Log {
            processors: Some(8),
            jobs: vec![job(1, 0, 100, 2, 7), job(3, 61, 1, 3, 9)],
            skipped: 1,
        };
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        zipped.write_all(LOG.as_bytes()).unwrap();
        for saved in [
            LOG.into(),
            zipped.finish().unwrap(),
            format!("\u{feff}{}", LOG.replace('\n', "\r\n\r\n").replace(' ', "\t").to_lowercase())
                .into_bytes(),
            format!("\u{feff}{LOG}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("Jobs of 2026\nJobID Submit Wait Run Procs\n-----\n{LOG}").into_bytes(),
            [b"; caf\xe9\n", LOG.as_bytes()].concat(),
        ] {
            assert_eq!(Log::read(&saved[..]).unwrap(), expected);
        }
    }

    #[test]
    fn a_preempted_job_counts_once() {
        let row = |number, submitted, run_time, status| {
            format!(
                "{number} {submitted} 0 {run_time} 2 -1 -1 2 -1 -1 {status} 7 -1 -1 -1 -1 -1 -1\n"
            )
        };
        let whole = row(1, 10, 100, 1);
        let parts = row(1, 10, 60, 2) + &row(1, -1, 40, 3);
        let other = row(2, 20, 50, 1);
        let read = |text: String| Log::read(text.as_bytes()).unwrap();
        let expected = read(format!("{whole}{other}"));
        assert_eq!(expected.jobs.len(), 2);
        assert_eq!(read(format!("; Preemption: Double\n{whole}{parts}{other}")), expected);
        assert_eq!(read(format!("; Preemption: Yes\n{parts}{other}")), expected);
    }

    #[test]
    fn a_damaged_line_is_named() {
        let complaint = |text: String| Log::read(text.as_bytes()).unwrap_err().to_string();
        assert!(
            complaint(format!("{LOG}4 70 5")).starts_with("line 6: has 3 of a job's 18 fields")
        );
        assert!(complaint(LOG.replace("100", "NaN")).starts_with("line 3: field 4 is NaN"));
        assert!(complaint(format!("{LOG}JobID Submit")).starts_with("line 6"));
    }
}
