//! YARN's side, with its fastest settings and a warm JVM.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use earmark::{
    model::{Duration, PlanName, Request, Timestamp},
    replay::swf::Log,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{best, support::run};

const FASTEST: [&str; 3] = ["--agent", "greedy", "--no-quota-policy"];

pub struct Yarn(pub PathBuf);

impl Yarn {
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.args(line.split(' '));
        command
    }

    fn figure(command: &mut Command, name: &str) -> f64 {
        let report: Value = run(command).json();
        report[name].as_f64().unwrap()
    }

    /// The standing workload, on a clock that starts at 0.
    pub fn workload(&self, count: usize) -> Vec<Request> {
        let csv = run(&mut self.command(&format!("standing --count 0 --timed {count} --csv"))).ok();
        let requests = csv.lines().skip(1).map(|line| {
            let fields: Vec<_> = line.split(',').collect();
            let number = |index: usize| fields[index].parse::<i64>().unwrap();
            let time = |index| Some(Timestamp::from_millis(number(index) - number(0)));
            let size = "cpu=1,memory=1Gi".parse().unwrap();
            let request = Request::new(size, number(4) as u32, Duration::from_millis(number(5)));
            Request {
                plan: "plan".parse().ok(),
                owner: fields[1].parse().ok(),
                earliest_start: time(2),
                deadline: time(3),
                ..request
            }
        });
        requests.collect()
    }

    pub fn replay(&self, log: &Path) -> f64 {
        let log = Log::read(BufReader::new(File::open(log).unwrap())).unwrap();
        let mut csv =
            String::from("now_ms,user,earliest_start_ms,deadline_ms,processors,duration_ms\n");
        for job in &log.jobs {
            let owner = job.request(&PlanName::default(), Timestamp::from_millis(0)).owner.unwrap();
            let window = job.window(Timestamp::from_millis(0));
            let (now, start, end) =
                (job.submitted.millis(), window.start.millis(), window.end.millis());
            csv += &format!(
                "{now},{owner},{start},{end},{},{}\n",
                job.processors,
                job.duration().millis()
            );
        }
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(csv.as_bytes()).unwrap();
        let mut command =
            self.command(&format!("plan --warm-s 10 --capacity {}", log.processors.unwrap()));
        Self::figure(command.arg(file.path()).args(FASTEST), "admissions_per_second")
    }

    pub fn standing(&self, count: usize) -> f64 {
        let mut command =
            self.command(&format!("standing --count {count} --timed 1000 --warm-s 10"));
        Self::figure(command.args(FASTEST), "admissions_per_second")
    }

    pub fn grants(&self, nodes: usize) -> f64 {
        Self::figure(
            &mut self.command(&format!("grants --nodes {nodes} --warm-s 10 --seconds 10")),
            "whole_cycle_grants_per_second",
        )
    }

    pub fn bookings(&self, standing: usize, store: &str) -> f64 {
        let folder = tempfile::tempdir().unwrap();
        let port = free_ports();
        let mut command = self.command(&format!("serve --port {port} --store {store} --dir"));
        let mut server =
            command.arg(folder.path()).args(FASTEST).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.starts_with("ready")), "YARN did not start");
        let mut warm = 60;
        let rate = best(|| {
            let warm = std::mem::take(&mut warm);
            let line = format!(
                "load --url http://127.0.0.1:{port} --standing {standing} --seconds 10 --warm-s {}",
                warm.max(2)
            );
            Self::figure(&mut self.command(&line), "successes_per_second")
        });
        kill_process(Pid::from_child(&server), Signal::KILL).unwrap();
        server.wait().unwrap();
        rate
    }
}

/// The first of the six in a row that YARN needs.
fn free_ports() -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    (20_000..30_000).step_by(10).find(|first| (*first..first + 6).all(is_free)).unwrap()
}
