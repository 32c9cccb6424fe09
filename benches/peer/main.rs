//! earmark beside real YARN, in one run on one machine. `docs/performance.md` has the method.
//!
//! `cargo bench --bench peer -- PEER LOGS`

mod grants;
mod handover;
mod load;
mod planner;
#[path = "../../tests/support/mod.rs"]
mod support;
mod yarn;

use std::path::PathBuf;

use clap::Parser;

use self::yarn::Yarn;

#[derive(Parser)]
struct Arguments {
    /// The program that runs YARN
    peer: PathBuf,
    /// A folder of job logs
    logs: PathBuf,
    /// Only the rows whose names contain this
    #[arg(long, default_value = "")]
    only: String,
    /// Leave YARN out, as when profiling
    #[arg(long)]
    alone: bool,
    #[arg(long, hide = true)]
    bench: bool,
}

/// Each side is given its best of so many runs.
const RUNS: usize = 3;
const STANDING: usize = 10_000;

fn best(run: impl FnMut() -> f64) -> f64 {
    std::iter::repeat_with(run).take(RUNS).fold(0.0, f64::max)
}

fn main() {
    let Arguments { peer, logs, only, alone, .. } = Arguments::parse();
    let yarn = Yarn(peer);
    println!("| Per second | earmark | YARN | Ratio |\n|---|---|---|---|");
    let row = |name: &str, ours: &dyn Fn() -> f64, theirs: &dyn Fn() -> f64| {
        if name.contains(&only) {
            let (ours, theirs) = (ours(), if alone { f64::NAN } else { theirs() });
            println!("| {name} | {ours:.0} | {theirs:.0} | {:.1}x |", ours / theirs);
        }
    };
    let mut logs: Vec<_> = logs.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    logs.retain(|path| path.to_string_lossy().contains(".swf"));
    logs.sort();
    for log in &logs {
        let name = format!(
            "Admissions, {}",
            log.file_name().unwrap().to_string_lossy().split(".swf").next().unwrap()
        );
        row(&name, &|| best(|| planner::replay(log)), &|| best(|| yarn.replay(log)));
    }
    let workload = yarn.workload(STANDING + 20_000);
    row(
        "Admissions, 10,000 standing",
        &|| best(|| planner::standing(&workload, STANDING)),
        &|| best(|| yarn.standing(STANDING)),
    );
    for (name, standing, store) in [
        ("REST bookings, nearly empty; YARN synced", 0, "zookeeper"),
        ("REST bookings, 10,000 standing; YARN unsynced", STANDING, "leveldb"),
    ] {
        row(name, &|| load::bookings(&workload, standing), &|| yarn.bookings(standing, store));
    }
    for nodes in [1000, 10_000] {
        row(
            &format!("Grants, whole cycles, {nodes} nodes"),
            &|| best(|| grants::in_process(nodes)),
            &|| best(|| yarn.grants(nodes)),
        );
    }
    row(
        "Grants, whole cycles through REST, durable, 1000 nodes",
        &|| grants::durable(1000),
        &|| f64::NAN,
    );
    if "Hand-over".contains(&only) {
        handover::measure();
    }
}
