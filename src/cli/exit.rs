//! How a failure is told: a message for people, and an exit code for scripts.

use std::process::ExitCode;

use super::{
    error::{ExitWith, NoToken, Usage},
    offers::describe_refusal,
    output::Output,
    when,
};
use crate::{
    client,
    wire::{Code, Problem},
};

pub const HELP: &str = "Exit codes:
  0  done
  1  any other failure, and findings of `audit`
  2  wrong usage, or a bad value
  3  refused: no room, over quota, or in conflict with the present state
  4  no valid token, or not permitted
  5  not found
  6  the server cannot be reached, or cannot answer now
`run` exits as its command does.";

pub fn report(error: &anyhow::Error, output: Output) -> ExitCode {
    if let Some(ExitWith(code)) = error.downcast_ref() {
        return u8::try_from(*code).unwrap_or(1).into();
    }
    // A reader such as `head` has all that it wanted.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let (code, message) = match error.downcast_ref() {
        Some(client::Error::Problem(problem)) => {
            if output.json {
                let _ = output.show(problem, |_| String::new());
            }
            (code(problem), format!("{}{}", when::localise(&format!("{error:#}")), advice(problem)))
        }
        Some(unanswered @ client::Error::Transport(_)) => (6, unanswered.to_string()),
        Some(client::Error::Foreign(_) | client::Error::Superseded) => (6, format!("{error:#}")),
        Some(client::Error::Setup(_)) => (2, format!("{error:#}")),
        None if error.is::<Usage>() => (2, format!("{error:#}")),
        None if error.is::<NoToken>() => (4, format!("{error:#}")),
        None => (1, format!("{error:#}")),
    };
    eprintln!("earmark: {message}");
    code.into()
}

fn code(problem: &Problem) -> u8 {
    match problem.status {
        400 | 413 | 422 => 2,
        409 | 412 => 3,
        401 | 403 => 4,
        404 => 5,
        429 | 503 => 6,
        _ => 1,
    }
}

fn advice(problem: &Problem) -> String {
    match problem.code {
        Code::BreaksPromises => " (--force)".into(),
        _ => describe_refusal(problem),
    }
}
