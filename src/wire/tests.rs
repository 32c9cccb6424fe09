//! Keeps the API's documents here.

use std::{fs, path::Path};

use regex_lite::Regex;

/// The path and the text of each file in and below a folder of `src`, tests apart.
fn sources(folder: impl AsRef<Path>) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder);
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.file_stem().is_some_and(|name| name == "tests") {
            continue;
        }
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push((path.display().to_string(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}

/// Handlers and the client take only what has a schema, so this keeps such names off the wire.
#[test]
fn nothing_in_the_model_with_named_parts_has_a_schema() {
    let derived = r"(ToSchema|IntoParams)[^\n]*\n(#\[.*\n)*pub (struct|enum) (?<name>\w+)[^\n]*\{";
    let derived = Regex::new(derived).unwrap();
    let names = |folder| {
        let mut names = Vec::new();
        for (_, text) in sources(folder) {
            names.extend(derived.captures_iter(&text).map(|found| found["name"].to_owned()));
        }
        names
    };
    // A share is spelled as a percentage or as amounts, without the names of its variants.
    assert_eq!(names("model"), ["Share"]);
    assert!(names("wire").contains(&"Reservation".into()));
}

#[test]
fn the_modules_that_decide_know_no_documents() {
    for (path, text) in ["model", "plan", "delivery", "scheduler"].into_iter().flat_map(sources) {
        assert!(!text.contains("wire::"), "{path}");
    }
}
