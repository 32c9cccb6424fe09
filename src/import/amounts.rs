//! YARN's many spellings of a share.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{
    Result,
    settings::{Setting, Settings, number},
};
use crate::model::{ResourceName, Resources};

#[derive(Debug, Clone, PartialEq)]
pub enum Portion {
    /// From 0 to 1.
    Fraction(f64),
    Weight(f64),
    Amounts(Resources),
}

/// The Capacity Scheduler's `12.5`, `2w` and `[memory=1024,vcores=2]`.
pub fn of_capacity(setting: &Setting, settings: &mut Settings) -> Result<Portion> {
    let text = setting.text();
    match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(list) => of_list(list, setting, settings),
        None => relative(text).map_or_else(|| setting.percentage().map(Portion::Fraction), Ok),
    }
}

/// The Fair Scheduler's `50%`, `1024 mb, 2 vcores`, `40% memory, 60% cpu` and `vcores=2, ...`.
pub fn of_fair(setting: &Setting, settings: &mut Settings) -> Result<Portion> {
    let text = setting.text();
    if let Some(portion) = relative(text) {
        return Ok(portion);
    }
    if text.contains('=') {
        return of_list(text, setting, settings);
    }
    let list = named_first(&text.to_lowercase(), setting, settings);
    of_list(&list, setting, settings)
}

/// Turns `1024 mb, 2 vcores` into `memory=1024,vcores=2`. YARN looks for these two, and passes over
/// any other amount, such as the `0 disks` of some distributions.
fn named_first(text: &str, setting: &Setting, settings: &mut Settings) -> String {
    static AMOUNT_FIRST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([\d.]+)\s*(?:(%)\s*(memory|cpu)|(mb|vcores))").expect("the pattern is sound")
    });
    let list = AMOUNT_FIRST.replace_all(text, ",$3$4=$1$2,").replace("mb=", "memory=");
    let has_both = list.matches('=').count() >= 2;
    let mut kept = Vec::new();
    for part in list.split([',', ';']).map(str::trim) {
        if has_both && !part.contains('=') && part.ends_with(char::is_alphabetic) {
            settings.note(setting.remark(format!("{part:.80} is not carried over")));
        } else {
            kept.push(part);
        }
    }
    kept.join(",")
}

fn relative(text: &str) -> Option<Portion> {
    let percentage = text.strip_suffix('%').and_then(number).filter(|number| *number <= 100.0);
    let weight = || text.strip_suffix(['w', 'W']).and_then(number).map(Portion::Weight);
    percentage.map(|number| Portion::Fraction(number / 100.0)).or_else(weight)
}

/// Reads `NAME=VALUE,...`. A percentage or a weight is here of all resources, so the least counts.
fn of_list(list: &str, setting: &Setting, settings: &mut Settings) -> Result<Portion> {
    let no_amount = || setting.remark("is not an amount such as memory-mb=1024, vcores=2");
    let mut amounts = Resources::default();
    let mut fractions = vec![];
    let mut weights = vec![];
    for pair in list.split(',').filter(|pair| !pair.trim().is_empty()) {
        let (name, value) = pair.split_once('=').ok_or_else(no_amount)?;
        let resource =
            ResourceName::from_yarn(&name.trim().to_lowercase()).map_err(|_| no_amount())?;
        match relative(value.trim()) {
            Some(Portion::Fraction(fraction)) => fractions.push(fraction),
            Some(Portion::Weight(weight)) => weights.push(weight),
            _ if amounts.named(&resource).is_some() => {
                return Err(setting.remark(format!("has {resource} twice")));
            }
            _ => {
                let amount = resource.parse_yarn_amount(value.trim());
                amounts.add(&resource, amount.map_err(|error| setting.remark(error))?);
            }
        }
    }
    let mut least = |values: &[f64]| {
        if values.iter().any(|value| *value != values[0]) {
            settings.note(setting.remark("the least of these is taken for every resource"));
        }
        values.iter().copied().fold(f64::INFINITY, f64::min)
    };
    match (amounts.is_empty(), fractions.is_empty(), weights.is_empty()) {
        (true, true, true) => Err(no_amount()),
        (false, true, true) => Ok(Portion::Amounts(amounts)),
        (true, false, true) => Ok(Portion::Fraction(least(&fractions))),
        (true, true, false) => Ok(Portion::Weight(least(&weights))),
        _ => Err(setting.remark("mixes amounts, percentages or weights; give one kind")),
    }
}
