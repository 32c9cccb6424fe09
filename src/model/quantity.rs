//! How an amount of one resource is read and written.
//!
//! `cpu` is held in millicores and spelled in cores. Every other resource is held as spelled.

use serde_json::Number;

use super::{ParseError, ResourceName};

/// A whole amount of one resource, in the unit in which it is held.
pub type Amount = i64;

/// The most of any resource. Sums and differences of a few amounts still fit 64 bits.
pub const MAX_AMOUNT: Amount = 1 << 60;

/// Fractions of a core leave as JSON floats, which are exact up to 15 digits.
const MAX_MILLICORES: Amount = 100_000_000_000_000;

const PREFIXES: [&str; 6] = ["K", "M", "G", "T", "P", "E"];

impl ResourceName {
    fn units_per_whole(&self) -> i64 {
        if *self == Self::CPU { 1000 } else { 1 }
    }

    pub(in crate::model) fn most(&self) -> Amount {
        if *self == Self::CPU { MAX_MILLICORES } else { MAX_AMOUNT }
    }

    /// Reads a number or a Kubernetes quantity, such as `500m`, `64Gi` or `1e3`.
    pub fn parse_amount(&self, text: &str) -> Result<Amount, ParseError> {
        let wrong = |complaint| ParseError::new(text, complaint);
        let trimmed = text.trim();
        if trimmed.starts_with('-') {
            return Err(wrong("is negative"));
        }
        let digits = trimmed.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = trimmed.split_at(digits.unwrap_or(trimmed.len()));
        let ((value, divisor), (times, over)) = decimal(number)
            .zip(multiplier(suffix.trim_start()))
            .ok_or_else(|| wrong("is not an amount such as 8, 0.5, 500m or 64Gi"))?;
        if let Some(complaint) = self.slip(suffix.trim_start()) {
            return Err(wrong(complaint));
        }
        let units = value
            .checked_mul(times * i128::from(self.units_per_whole()))
            .ok_or_else(|| wrong("is too large"))?;
        let divisor = divisor * over;
        // 0.1Gi is no whole number of bytes but is plainly meant.
        if units % divisor != 0 && !(*self == Self::MEMORY && times > 1) {
            return Err(wrong(match self.as_str() {
                "cpu" => "is finer than a thousandth of a core",
                "memory" => "is not a whole number of bytes; give a unit, such as Gi",
                _ => "is not a whole number",
            }));
        }
        Amount::try_from(units / divisor + i128::from(units % divisor != 0))
            .ok()
            .filter(|amount| *amount <= self.most())
            .ok_or_else(|| wrong("is too large"))
    }

    /// Reads an amount on the command line, where memory of `64` is hardly ever 64 bytes.
    pub fn parse_typed_amount(&self, text: &str) -> Result<Amount, ParseError> {
        if *self == Self::MEMORY
            && let Ok(number @ 1.0..1e6) = text.trim().parse::<f64>()
        {
            return Err(ParseError(format!(
                "give memory a unit, such as {number}Mi or {number}Gi"
            )));
        }
        self.parse_amount(text)
    }

    /// Why a suffix that Kubernetes would take for this resource is not what anyone means.
    fn slip(&self, suffix: &str) -> Option<&'static str> {
        let is_counted = *self == Self::CPU || *self == Self::GPU;
        if suffix == "m" && !is_counted {
            Some("is in thousandths; mebibytes are Mi, and megabytes M")
        } else if suffix == "M" && *self == Self::CPU {
            Some("is in millions; thousandths of a core are m")
        } else if suffix.ends_with(['i', 'I', 'b', 'B']) && is_counted {
            Some("is a size in bytes, not a count")
        } else {
            None
        }
    }

    /// The amount as the API gives it: cores, bytes or a count.
    pub fn number(&self, amount: Amount) -> Number {
        let per_whole = self.units_per_whole();
        if amount % per_whole == 0 {
            return (amount / per_whole).into();
        }
        Number::from_f64(amount as f64 / per_whole as f64)
            .expect("a quotient of integers is finite")
    }

    /// The amount as a person would like to read it, which may be rounded.
    pub fn describe(&self, amount: Amount) -> String {
        if *self != Self::MEMORY || amount < 1024 {
            return self.number(amount).to_string();
        }
        let power = amount.ilog(1024);
        let tenths = i128::from(amount) * 10 / 1024_i128.pow(power);
        format!("{}{}i", tenths as f64 / 10.0, PREFIXES[power as usize - 1])
    }
}

/// Digits with an optional point, as a value and the power of ten to divide it by.
pub(super) fn decimal(text: &str) -> Option<(i128, i128)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if whole.len() + fraction.len() == 0 || fraction.len() > 18 {
        return None;
    }
    let value = whole.chars().chain(fraction.chars()).try_fold(0_i128, |value, digit| {
        value.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
    })?;
    Some((value, 10_i128.pow(fraction.len() as u32)))
}

/// What a suffix multiplies by, and what it divides by.
fn multiplier(suffix: &str) -> Option<(i128, i128)> {
    match suffix {
        "" | "B" => return Some((1, 1)),
        "m" => return Some((1, 1000)),
        _ => {}
    }
    let suffix = suffix.to_ascii_uppercase();
    if let Some(Ok(exponent @ -18..=18)) = suffix.strip_prefix('E').map(str::parse::<i32>) {
        let power = 10_i128.pow(exponent.unsigned_abs());
        return Some(if exponent < 0 { (1, power) } else { (power, 1) });
    }
    let suffix = suffix.strip_suffix('B').unwrap_or(&suffix);
    let (prefix, base) = suffix.strip_suffix('I').map_or((suffix, 1000_i128), |rest| (rest, 1024));
    let power = PREFIXES.iter().position(|known| *known == prefix)?;
    Some((base.pow(power as u32 + 1), 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CPU: ResourceName = ResourceName::CPU;
    const MEMORY: ResourceName = ResourceName::MEMORY;
    const GPU: ResourceName = ResourceName::GPU;

    #[test]
    fn quantities_are_exact() {
        for (resource, text, amount) in [
            (CPU, "8", 8000),
            (CPU, "0.1", 100),
            (CPU, "500m", 500),
            (CPU, "1e-3", 1),
            (MEMORY, "64Gi", 64 << 30),
            (MEMORY, "64 gib", 64 << 30),
            (MEMORY, "1.5Gi", 3 << 29),
            (MEMORY, "0.1Ki", 103),
            (MEMORY, "64GB", 64_000_000_000),
            (MEMORY, "1E", 1_000_000_000_000_000_000),
            (GPU, "2k", 2000),
            (GPU, "1e3", 1000),
            (GPU, "2.0", 2),
        ] {
            assert_eq!(resource.parse_amount(text), Ok(amount), "{resource} {text}");
        }
    }

    #[test]
    fn doubtful_quantities_are_refused() {
        for (resource, text) in [
            (CPU, "0.0001"),
            (CPU, "-1"),
            (CPU, "1,5"),
            (CPU, "1.2.3"),
            (CPU, ""),
            (CPU, "500M"),
            (GPU, "16GB"),
            (MEMORY, "512m"),
            (MEMORY, "4000m"),
            (MEMORY, "4000 m"),
            ("ephemeral-storage".parse().unwrap(), "2000m"),
            (MEMORY, "2Ei"),
            (MEMORY, "Gi"),
            (GPU, "0.5"),
            (GPU, "1e99"),
        ] {
            assert!(resource.parse_amount(text).is_err(), "{resource} {text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn cores_read_back_as_written(amount in prop_oneof![0..5000_i64, 0..=MAX_MILLICORES]) {
            prop_assert_eq!(CPU.parse_amount(&CPU.number(amount).to_string()), Ok(amount));
        }

        #[test]
        fn whatever_is_read_is_in_range(text in "[0-9.]{0,45}[ eEKMGimB+-]{0,2}[0-9]{0,2}") {
            for resource in [CPU, MEMORY, GPU] {
                let amount = resource.parse_amount(&text).unwrap_or(0);
                prop_assert!((0..=MAX_AMOUNT).contains(&amount));
            }
        }
    }
}
