//! Files as people save them.

use std::io::Read;

/// Drops a byte order mark, and turns UTF-16 that has one into UTF-8.
pub fn decoded(input: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}
