//! Both servers under the peer's load generator, their restarts, and their memory.

use std::time::Instant;

use rustix::process::Signal;
use serde_json::Value;

use crate::{
    RUNS, STANDING, native,
    support::{Server, hour, postmaster},
    table::{
        Target::{AtLeast, AtMost},
        figure, row,
    },
    yarn::Yarn,
};

const MILLION: usize = 1_000_000;
const MEGABYTE: f64 = 1e6;

/// The best of the runs of one load.
#[derive(Clone, Copy)]
struct Load {
    rate: f64,
    median: f64,
    p99: f64,
}

/// What either side does. YARN has its synced store for the first two, and else its unsynced one.
struct Figures {
    synced: Load,
    single: Load,
    empty: Load,
    /// Booking, updating, cancelling and listing.
    busy: [Load; 4],
    memory: f64,
    restart: f64,
}

const UNMEASURED: Load = Load { rate: f64::NAN, median: f64::NAN, p99: f64::NAN };

fn load(yarn: &Yarn, server: &str, options: &str) -> Load {
    let runs = (0..RUNS).map(|_| yarn.load(&format!("{server} {options} --warm-s 2 --seconds 4")));
    runs.fold(UNMEASURED, |best, run: Value| {
        let figure = |name| run[name].as_f64().unwrap();
        Load {
            rate: best.rate.max(figure("successes_per_second")),
            median: best.median.min(figure("median_ms")),
            p99: best.p99.min(figure("p99_ms")),
        }
    })
}

fn busy(yarn: &Yarn, server: &str) -> [Load; 4] {
    let options = |op| format!("--op {op} --standing {STANDING}");
    ["submit", "update", "delete", "list"].map(|op| load(yarn, server, &options(op)))
}

async fn theirs(yarn: &Yarn) -> Figures {
    let synced = yarn.serve("zookeeper");
    let [many, single] = ["", "--clients 1"].map(|options| load(yarn, &synced.options(), options));
    drop(synced);
    let mut server = yarn.serve("leveldb");
    let (empty, busy) = (load(yarn, &server.options(), ""), busy(yarn, &server.options()));
    let (memory, restart) = (server.live_heap(), server.crash_and_book().await);
    Figures { synced: many, single, empty, busy, memory, restart }
}

/// Seconds from `kill -9` of the server, which stops its database too, to the next booking.
async fn crash_and_book(server: &mut Server) -> f64 {
    let began = Instant::now();
    server.stop(Signal::KILL);
    server.resume().await;
    let stages = serde_json::json!([{"resources": {"cpu": 1}, "duration": "1m"}]);
    let request =
        serde_json::json!({"plan": "plan", "earliest_start": hour(2000), "stages": stages});
    server.admin.book(request).await.is(201);
    began.elapsed().as_secs_f64()
}

/// The memory of all of PostgreSQL's processes, with what they share counted once.
fn database_memory(server: &Server) -> f64 {
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let parent = postmaster(&server.data_dir()).unwrap().as_raw_nonzero().to_string();
    let children = read(format!("/proc/{parent}/task/{parent}/children"));
    let sizes = children.split_whitespace().chain([&*parent]).filter_map(|pid| {
        let sums = read(format!("/proc/{pid}/smaps_rollup"));
        sums.split_once("\nPss:")?.1.split_whitespace().next()?.parse::<f64>().ok()
    });
    sizes.sum::<f64>() * 1024.0
}

pub async fn compare(yarn: &Yarn, alone: bool) {
    let theirs = match alone {
        false => theirs(yarn).await,
        true => Figures {
            synced: UNMEASURED,
            single: UNMEASURED,
            empty: UNMEASURED,
            busy: [UNMEASURED; 4],
            memory: f64::NAN,
            restart: f64::NAN,
        },
    };
    let mut server = native::server(1).await;
    let options = format!("--url {} --token {}", server.admin.url, server.admin.token);
    let [empty, single] = ["", "--clients 1"].map(|more| load(yarn, &options, more));
    row(
        "Bookings a second, nearly empty; YARN synced",
        empty.rate,
        theirs.synced.rate,
        AtLeast(15.0),
    );
    row("The same; YARN unsynced", empty.rate, theirs.empty.rate, AtLeast(1.5));
    row("One client's median, ms; YARN synced", single.median, theirs.single.median, AtMost(0.5));
    row("One client's p99, ms; YARN synced", single.p99, theirs.single.p99, AtMost(0.5));
    let targets =
        [("Bookings", 50.0), ("Updates", 50.0), ("Cancellations", 25.0), ("Lists of a day", 2.0)];
    for (((name, target), ours), theirs) in
        targets.into_iter().zip(busy(yarn, &options)).zip(theirs.busy)
    {
        row(&format!("{name} a second, 10,000 standing"), ours.rate, theirs.rate, AtLeast(target));
    }
    let memory = server.memory("VmRSS") as f64;
    row(
        "Resident MB after all that; YARN's live heap",
        memory / MEGABYTE,
        theirs.memory / MEGABYTE,
        AtMost(0.5),
    );
    figure("PostgreSQL's MB beside it", database_memory(&server) / MEGABYTE);
    let restart = crash_and_book(&mut server).await;
    row("Restart to first booking, s, 10,000 standing", restart, theirs.restart, AtMost(0.05));
    drop(server);

    let (mut server, workload) =
        (native::server(100).await, yarn.workload(MILLION + native::TIMED));
    let empty = native::bookings(&server.admin, &workload[MILLION..]).await;
    let before = server.memory("VmRSS");
    native::fill(&server.admin, &workload[..MILLION]).await;
    let full = native::bookings(&server.admin, &workload[MILLION..]).await;
    row("Bookings a second, 1,000,000 standing; our empty plan", full, empty, AtLeast(0.7));
    let each = (server.memory("VmRSS") - before) as f64 / MILLION as f64;
    row("Resident bytes for each reservation; 1 KB", each, 1000.0, AtMost(1.0));
    let restart = crash_and_book(&mut server).await;
    row("Restart, s, 1,000,000 standing; YARN at 10,000", restart, theirs.restart, AtMost(0.5));
}
