//! Reads an XML document into a tree that knows its lines.
//!
//! Only XML's own five entities and character references are known. A document type is skipped,
//! so nothing that it declares is expanded or fetched.

use std::{borrow::Cow, collections::BTreeMap};

use encoding_rs::UTF_8;
use quick_xml::{
    Reader, XmlVersion,
    escape::unescape,
    events::{BytesStart, Event},
};

/// Whatever walks the tree may recurse.
const DEEPEST: usize = 64;
const VERSION: XmlVersion = XmlVersion::Implicit1_0;

/// Names are without their namespace's prefix.
#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    pub line: usize,
    pub attributes: BTreeMap<String, String>,
    pub text: String,
    pub children: Vec<Element>,
}

/// An error or a note, about one line of a document.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {text}")]
pub struct Remark {
    pub line: usize,
    pub text: String,
}

impl Remark {
    pub fn new(line: usize, text: impl Into<String>) -> Self {
        Self { line, text: text.into() }
    }
}

impl Element {
    pub fn read(bytes: &[u8]) -> Result<Self, Remark> {
        let text = decoded(bytes);
        let mut reader = Reader::from_str(&text);
        reader.config_mut().expand_empty_elements = true;
        // The first stands for the document.
        let mut open = vec![Self::default()];
        let mut line = 1;
        let mut counted = 0;
        loop {
            let position = reader.buffer_position() as usize;
            line += line_ends(text.as_bytes(), counted..position);
            counted = position;
            let event = reader.read_event().map_err(|error| error.to_string());
            match event.and_then(|event| take(event, &mut open, line)) {
                Ok(Some(root)) => return Ok(root),
                Ok(None) => {}
                Err(cause) => return Err(Remark::new(line, cause)),
            }
        }
    }

    fn opened(start: &BytesStart, line: usize) -> Result<Self, quick_xml::Error> {
        let mut element = Self { name: start.local_name().to_string(), line, ..Self::default() };
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(VERSION)?.into();
            element.attributes.insert(attribute.key.local_name().to_string(), value);
        }
        Ok(element)
    }

    /// The last of that name.
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().rfind(|child| child.name == name)
    }
}

/// Adds an event to the elements that are open. At the end, returns the root.
fn take(event: Event, open: &mut Vec<Element>, line: usize) -> Result<Option<Element>, String> {
    let depth = open.len() - 1;
    let inner = &mut open[depth];
    match event {
        Event::Start(_) if depth == DEEPEST => {
            return Err(format!("elements nest more than {DEEPEST} deep"));
        }
        Event::Start(_) if depth == 0 && !inner.children.is_empty() => {
            return Err("there is a second root element".into());
        }
        Event::Start(start) => {
            open.push(Element::opened(&start, line).map_err(|error| error.to_string())?);
        }
        Event::End(_) => {
            let closed = open.pop().expect("the reader matches each end with a start");
            open[depth - 1].children.push(closed);
        }
        Event::Text(text) => inner.text += &text.xml_content(VERSION),
        Event::CData(text) => inner.text += &text.xml_content(VERSION),
        Event::GeneralRef(name) => {
            let reference = format!("&{};", &*name);
            let refused = |_| format!("{reference:.64} is an entity, and those are not expanded");
            inner.text += &unescape(&reference).map_err(refused)?;
        }
        Event::Eof if depth > 0 => {
            return Err(format!("<{:.64}> of line {} is not closed", inner.name, inner.line));
        }
        Event::Eof => {
            return inner.children.pop().map(Some).ok_or("there is no XML element".into());
        }
        _ => {}
    }
    Ok(None)
}

/// A byte order mark outranks the declaration. A declaration that can be read without one is not
/// in UTF-16, whatever it says.
fn decoded(bytes: &[u8]) -> Cow<'_, str> {
    let declared = match Reader::from_reader(bytes.trim_ascii_start()).read_event() {
        Ok(Event::Decl(declaration)) => declaration.encoder(),
        _ => None,
    };
    declared.unwrap_or(UTF_8).output_encoding().decode(bytes).0
}

fn line_ends(text: &[u8], part: std::ops::Range<usize>) -> usize {
    part.filter(|at| matches!(text[*at..], [b'\n', ..] | [b'\r', 0..=9 | 11.., ..])).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_reads_the_same_however_it_was_saved() {
        let plain = "<a>\n<b n='é &amp;'>é<!-- no -->&#x41;<![CDATA[<]]></b></a>";
        let latin = format!("<?xml version='1.0' encoding='ISO-8859-1'?>{plain}");
        for saved in [
            plain.into(),
            plain.replace('\n', "\r").into_bytes(),
            format!("\u{feff}<!DOCTYPE a>{}", plain.replace('\n', "\r\n")).into_bytes(),
            format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
            latin.chars().map(|c| c as u8).collect::<Vec<_>>(),
        ] {
            let root = Element::read(&saved).unwrap();
            let b = root.child("b").unwrap();
            assert_eq!((b.line, &*b.text, &*b.attributes["n"]), (2, "éA<", "é &"));
        }
    }

    #[test]
    fn what_is_wrong_is_named_with_its_line() {
        for (text, complaint) in [
            ("<!DOCTYPE a [<!ENTITY e 'x'>]>\n<a>&e;</a>", "line 2: &e; is an entity"),
            ("<!DOCTYPE a [<!ENTITY e 'x'>]>\n<a n='&e;'/>", "line 2: "),
            ("<a>\n<b>\n", "line 3: <b> of line 2 is not closed"),
            ("<a>\n\n</b>", "line 3: "),
            ("<a/></a>", "line 1: "),
            ("<a/>\n<a/>", "line 2: there is a second root"),
            (&"<a>".repeat(100_000), "line 1: elements nest"),
            ("{}", "line 1: there is no XML element"),
        ] {
            let said = Element::read(text.as_bytes()).unwrap_err().to_string();
            assert!(said.starts_with(complaint), "{said}");
        }
    }
}
