//! The one hash that is stored or shown.

use ring::digest::{SHA256, digest};

pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    digest(&SHA256, bytes.as_ref()).as_ref().try_into().expect("SHA-256 has 32 bytes")
}
