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
        let user = format!("u{user}").parse().unwrap();
        Job { number, submitted, run_time, requested_time: None, processors, user }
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
        format!("{number} {submitted} 0 {run_time} 2 -1 -1 2 -1 -1 {status} 7 -1 -1 -1 -1 -1 -1\n")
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
    assert!(complaint(format!("{LOG}4 70 5")).starts_with("line 6: has 3 of a job's 18 fields"));
    assert!(complaint(LOG.replace("100", "NaN")).starts_with("line 3: field 4 is NaN"));
    assert!(complaint(format!("{LOG}JobID Submit")).starts_with("line 6"));
}

#[test]
fn the_requested_time_is_the_ninth_field() {
    let log = Log::read(&b"1 0 5 100 2 -1 -1 2 900 -1 1 7 -1 -1 -1 -1 -1 -1"[..]).unwrap();
    assert_eq!(log.jobs[0].requested_time, Some(Duration::MINUTE.times(15)));
}

const SACCT: &str = "JobID|User|Submit|Elapsed|Timelimit|NCPUS|State\n\
    48_2|bob|2026-03-01T10:01:00|1-02:00:03|UNLIMITED|16|COMPLETED\n\
    47|ada|2026-03-01T10:00:00|00:01:40|02:00:00|2|TIMEOUT\n\
    47.batch||2026-03-01T10:00:05|00:01:40||2|CANCELLED\n\
    49_[3-9]|bob|2026-03-01T10:02:00|00:00:00|Partition_Limit|0|PENDING\n\
    50+0|ada|2026-03-02T10:00:00|05:00|30:00|1|CANCELLED by 1000\n";

#[test]
fn what_sacct_prints_is_read_by_its_headings() {
    let job = |number, submitted, run_time, limit: Option<i64>, processors, user: &str| Job {
        number,
        submitted: Duration::SECOND.times(submitted),
        run_time: Duration::SECOND.times(run_time),
        requested_time: limit.map(|minutes| Duration::MINUTE.times(minutes)),
        processors,
        user: user.parse().unwrap(),
    };
    let jobs = vec![
        job(1, 0, 100, Some(120), 2, "ada"),
        job(2, 60, 93_603, None, 16, "bob"),
        job(3, 86_400, 300, Some(30), 1, "ada"),
    ];
    let expected = Log { processors: None, jobs, skipped: 1 };
    let raw = "AllocCPUS|TimelimitRaw|ElapsedRaw|Submit|User|JobIDRaw\n\
        2|120|100|1772359200|ada|47\n16|UNLIMITED|93603|1772359260|bob|52\n\
        0|60|0|1772359320|bob|49\n1|30|300|1772445600|ada|50\n";
    for saved in [
        SACCT.to_owned(),
        format!("\u{feff}March\r\n{}", SACCT.replace('\n', "|\r\n\r\n")),
        SACCT.replacen("JobID|User", "jobid|USER", 1).replace("T10:", " 10:"),
        format!("March||\n{SACCT}||||||\n"),
        SACCT.replace('|', ";"),
        SACCT.replace('|', "\t"),
        raw.into(),
    ] {
        assert_eq!(Log::read(saved.as_bytes()).unwrap(), expected, "{saved}");
    }
}

#[test]
fn what_sacct_left_out_is_named() {
    let complaint = |text: &str| Log::read(text.as_bytes()).unwrap_err().to_string();
    let plain = complaint("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n");
    assert!(plain.starts_with("line 1: has no column User") && plain.contains("--format"));
    assert!(complaint("JobID   User   Submit\n47|ada|0\n").starts_with("line 2: "));
    assert!(complaint(&SACCT.replace("|TIMEOUT", "|a|b")).starts_with("line 3: has 8 fields"));
    assert!(complaint(&SACCT.replace("05:00", "5 min")).starts_with("line 6: Elapsed is 5 min"));
    assert!(complaint(&SACCT.replace("2026-03-02T", "03/02-")).starts_with("line 6: Submit is"));
}
