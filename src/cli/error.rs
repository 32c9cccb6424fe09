//! The failures that are the command line's own.

/// A mistake in the command line or in a file that it names.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

#[derive(Debug, thiserror::Error)]
#[error(
    "there is no token: set EARMARK_TOKEN, or start a server on this machine with `earmark serve`"
)]
pub struct NoToken;

/// A command that was run ended with this code, and has said all there is to say.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct ExitWith(pub i32);
