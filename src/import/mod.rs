//! Turns YARN's queue files into a configuration. Nothing here does I/O.
//!
//! Each reader takes the settings that it can carry over, and whatever is left becomes a note. So
//! no setting is dropped without a word, not even one that is unknown today.

mod access;
mod amounts;
mod capacity;
mod fair;
mod file;
mod settings;
#[cfg(test)]
mod tests;
mod tree;

pub use self::file::as_toml;
pub use crate::xml::Remark;
use crate::{model::Configuration, xml::Element};

type Result<T> = std::result::Result<T, Remark>;

#[derive(Debug)]
pub struct Import {
    pub configuration: Configuration,
    /// What was left out or changed, in the file's order.
    pub notes: Vec<Remark>,
}

/// Reads `capacity-scheduler.xml` or `fair-scheduler.xml`.
pub fn yarn(file: &[u8]) -> Result<Import> {
    let root = Element::read(file)?;
    refuse_includes(&root)?;
    let tree = match &*root.name {
        "configuration" => capacity::read(&root)?,
        "allocations" => fair::read(&root)?,
        other => {
            let text = format!("<{other:.64}> is neither <configuration> nor <allocations>");
            return Err(Remark::new(root.line, text));
        }
    };
    tree.finish()
}

/// The other file may be the one that closes the queues.
fn refuse_includes(element: &Element) -> Result<()> {
    if element.name == "include" {
        return Err(Remark::new(element.line, "other files are not read; put their settings here"));
    }
    element.children.iter().try_for_each(refuse_includes)
}
