//! Reads job logs, as the Parallel Workloads Archive has them or as Slurm's `sacct` prints them.

mod sacct;
mod swf;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;

use crate::model::{Duration, UserName};

/// Ten times the largest public log.
const MOST_JOBS: usize = 20_000_000;
const LONGEST_LINE: u64 = 1 << 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub number: i64,
    /// Since the log began.
    pub submitted: Duration,
    pub run_time: Duration,
    /// The time limit that its user gave, if any.
    pub requested_time: Option<Duration>,
    pub processors: u32,
    pub user: UserName,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// The machine's size, if the log states it.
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

/// A log as far as it has been read.
enum Reader {
    Swf(swf::Reader),
    Sacct(sacct::Reader),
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
        let mut reader = Reader::Swf(swf::Reader::default());
        let mut bytes = Vec::new();
        for number in 1.. {
            let wrong = |detail| Error::Line(number, detail);
            bytes.clear();
            match input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? as u64 {
                0 => break,
                LONGEST_LINE => return Err(wrong(format!("is longer than {LONGEST_LINE} bytes"))),
                _ => {}
            }
            let text = String::from_utf8_lossy(&bytes);
            for line in text.split('\r').map(str::trim).filter(|line| !line.is_empty()) {
                reader.take(line).map_err(wrong)?;
            }
            if reader.jobs() > MOST_JOBS {
                return Err(wrong(format!("a log may have at most {MOST_JOBS} jobs")));
            }
        }
        Ok(match reader {
            Reader::Swf(reader) => reader.finish(),
            Reader::Sacct(reader) => reader.finish(),
        })
    }
}

impl Reader {
    fn take(&mut self, line: &str) -> Result<(), String> {
        match self {
            Self::Swf(reader) if reader.jobs() > 0 => reader.take(line),
            Self::Swf(reader) => match sacct::delimiter_of(line) {
                Some(delimiter) => {
                    *self = Self::Sacct(sacct::Reader::new(line, delimiter)?);
                    Ok(())
                }
                None => reader.take(line),
            },
            Self::Sacct(reader) => reader.take(line),
        }
    }

    fn jobs(&self) -> usize {
        match self {
            Self::Swf(reader) => reader.jobs(),
            Self::Sacct(reader) => reader.jobs(),
        }
    }
}
