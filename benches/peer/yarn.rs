//! YARN's side, with its fastest settings and a warm JVM.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Instant,
};

use earmark::{
    model::{Duration, PlanName, Request, Resources, Timestamp},
    replay::log::Log,
};
use serde_json::{Value, json};

use crate::support::{User, hour, run};

const FASTEST: [&str; 3] = ["--agent", "greedy", "--no-quota-policy"];

pub struct Yarn(pub PathBuf);

impl Yarn {
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.args(line.split_whitespace());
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
            &mut self.command(&format!("grants --nodes {nodes} --warm-s 10 --seconds 5")),
            "whole_cycle_grants_per_second",
        )
    }

    pub fn load(&self, options: &str) -> Value {
        run(&mut self.command(&format!("load {options}"))).json()
    }

    /// A ResourceManager that has had a minute of load.
    pub fn serve(&self, store: &str) -> ResourceManager {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_ports());
        let mut command = self.command(&format!("serve --port {port} --store {store} --dir"));
        command.arg(folder.path()).args(FASTEST).stdout(Stdio::piped());
        let process = ResourceManager::start(&mut command);
        let server = ResourceManager { command, process, port, _folder: folder };
        self.load(&format!("{} --warm-s 60 --seconds 1", server.options()));
        server
    }

    pub fn submission(number: usize, request: &Request) -> Value {
        let stage = &request.stages[0];
        let stage = json!({
            "capability": {"memory": 1024, "vCores": 1}, "duration": stage.duration.millis(),
            "num-containers": stage.containers, "min-concurrency": stage.containers,
        });
        let [arrival, deadline] =
            [request.earliest_start, request.deadline].map(|time| time.unwrap().millis());
        let definition = json!({
            "arrival": arrival, "deadline": deadline, "reservation-name": "r",
            "reservation-requests": {"reservation-request-interpreter": 1, "reservation-request": [stage]},
        });
        json!({"reservation-submission-context": {
            "queue": "root.plan", "reservation-id": format!("reservation_1_{:04}", number + 1),
            "reservation-definition": definition,
        }})
    }
}

pub struct ResourceManager {
    command: Command,
    process: Child,
    port: u16,
    _folder: tempfile::TempDir,
}

impl ResourceManager {
    fn start(command: &mut Command) -> Child {
        let mut process = command.spawn().unwrap();
        let mut lines =
            BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.starts_with("ready")), "YARN did not start");
        process
    }

    fn kill(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }

    /// What points the load generator at it.
    pub fn options(&self) -> String {
        format!("--url http://127.0.0.1:{}", self.port)
    }

    /// In bytes, after a full collection.
    pub fn live_heap(&self) -> f64 {
        let pid = self.process.id().to_string();
        let histogram = run(Command::new("jcmd").args([&pid, "GC.class_histogram"])).ok();
        histogram.split_whitespace().last().unwrap().parse().unwrap()
    }

    /// Seconds from `kill -9` to the next booking.
    pub async fn crash_and_book(&mut self) -> f64 {
        let began = Instant::now();
        self.kill();
        self.process = Self::start(&mut self.command);
        let request = Request::new(Resources::default(), 1, Duration::MINUTE);
        let request =
            Request { earliest_start: Some(hour(2000)), deadline: Some(hour(2001)), ..request };
        let caller = User::new(&format!("http://127.0.0.1:{}", self.port), "");
        let path = "/ws/v1/cluster/reservation/submit?user.name=u0";
        caller.post(path, Yarn::submission(0, &request)).await.is(202);
        began.elapsed().as_secs_f64()
    }
}

impl Drop for ResourceManager {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The first of the six in a row that YARN needs.
fn free_ports() -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    (20_000..30_000).step_by(10).find(|first| (*first..first + 6).all(is_free)).unwrap()
}
