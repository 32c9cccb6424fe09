//! The table of ratios, printed row by row.

/// What the ratio of a row should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub fn head() {
    println!("| Measure | earmark | Against | Ratio | Target |\n|---|---|---|---|---|");
}

/// To three significant digits.
pub fn round(value: f64) -> String {
    let step = 10f64.powf(value.log10().floor() - 2.0);
    format!("{:.*}", (-step.log10()).round().max(0.0) as usize, (value / step).round() * step)
}

pub fn row(name: &str, ours: f64, theirs: f64, target: Target) {
    let ratio = ours / theirs;
    let (target, is_missed) = match target {
        Target::AtLeast(least) => (format!("≥ {least}"), ratio < least),
        Target::AtMost(most) => (format!("≤ {most}"), ratio > most),
    };
    let [ours, theirs, ratio] = [ours, theirs, ratio].map(round);
    let verdict = if is_missed { ": **missed**" } else { "" };
    println!("| {name} | {ours} | {theirs} | {ratio} | {target}{verdict} |");
}

pub fn figure(name: &str, ours: f64) {
    println!("| {name} | {} | | | |", round(ours));
}
