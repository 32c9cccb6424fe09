//! earmark beside real YARN, in one run on one machine. `docs/performance.md` has the method.
//!
//! `cargo bench --bench peer -- PEER LOGS`

mod crowd;
mod grants;
mod handover;
mod native;
mod planner;
mod rest;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod yarn;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use self::{
    table::{Target::AtLeast, figure, row},
    yarn::Yarn,
};

#[derive(Parser)]
struct Arguments {
    /// The program that runs YARN
    peer: PathBuf,
    /// A folder of job logs
    logs: PathBuf,
    /// Only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Leave YARN out, as when profiling
    #[arg(long)]
    alone: bool,
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Admissions,
    Grants,
    Rest,
    Dialects,
    Fairness,
    HandOver,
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
    let theirs = |run: &dyn Fn() -> f64| if alone { f64::NAN } else { best(run) };
    let mut logs: Vec<_> = logs.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    logs.retain(|path| path.to_string_lossy().contains(".swf"));
    logs.sort();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    table::head();
    for part in if only.is_empty() { Part::value_variants() } else { &only } {
        match part {
            Part::Admissions => {
                for log in &logs {
                    let name = log.file_name().unwrap().to_string_lossy();
                    let name = format!("Admissions a second, {}", name.split('-').next().unwrap());
                    row(
                        &name,
                        best(|| planner::replay(log)),
                        theirs(&|| yarn.replay(log)),
                        AtLeast(100.0),
                    );
                }
                let workload = yarn.workload(STANDING + 1000);
                let ours = best(|| planner::standing(&workload, STANDING));
                row(
                    "Admissions a second, 10,000 standing",
                    ours,
                    theirs(&|| yarn.standing(STANDING)),
                    AtLeast(2000.0),
                );
            }
            Part::Grants => {
                for nodes in [1000, 10_000] {
                    let name = format!("Grants a second, whole cycles, {nodes} nodes");
                    row(
                        &name,
                        best(|| grants::in_process(nodes)),
                        theirs(&|| yarn.grants(nodes)),
                        AtLeast(20.0),
                    );
                }
                figure("The same through REST, durable, 1000 nodes", grants::durable(1000));
            }
            Part::Rest => runtime().block_on(rest::compare(&yarn, alone)),
            Part::Dialects => runtime().block_on(native::beside_the_dialect(&yarn)),
            Part::Fairness => runtime().block_on(native::beside_hard_searches(&yarn)),
            Part::HandOver => {
                handover::measure();
                crowd::measure(8);
                crowd::measure(3);
            }
        }
    }
}
