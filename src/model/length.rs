//! Measuring values whose size a caller chooses.

use serde::Serialize;

pub fn json_length(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).expect("the model's values are JSON").len()
}
