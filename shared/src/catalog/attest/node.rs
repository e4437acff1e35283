//! Walks a declaration's JSON, one entry at a time, and names each fault by its path.

use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

use crate::base::json::{self, Extent, Strict};
use crate::base::limits::{ENTRY_VALUES, OPTIONS, need_room};
use crate::base::{Error, Result};
use crate::catalog::fields::Shape;

const BYTES_PER_VALUE: usize = 150;
/// An item has all the fields of its kind, and is held as declared, as respelled and as reread.
const BYTES_PER_PART: usize = 8000;

/// A value of the declaration, and where it is.
pub struct Node<'a> {
    pub json: &'a Json,
    pub path: String,
}

/// The text of each field of an object. The tree of a whole declaration would take many times its text,
/// so only one entry of its lists has one at a time.
pub type Texts<'a> = json::Map<&'a RawValue>;

impl<'a> Node<'a> {
    pub fn fault(&self, problem: &str) -> Error {
        Error::input(format!("declaration, at {}: {problem}", self.path))
    }

    /// A field that is absent is null.
    pub fn field(&self, name: &str) -> Self {
        Self { json: &self.json[name], path: format!("{}.{name}", self.path) }
    }

    pub fn get(&self, name: &str) -> Option<Self> {
        self.json.get(name).map(|_| self.field(name))
    }

    /// The elements of the list in this field, if it is there.
    pub fn list(&self, name: &str) -> Result<Vec<Self>> {
        let Some(list) = self.get(name) else { return Ok(Vec::new()) };
        let elements = list.json.as_array().ok_or_else(|| list.fault("expected a list"))?;
        let node = |(index, json)| Self { json, path: format!("{}[{index}]", list.path) };
        Ok(elements.iter().enumerate().map(node).collect())
    }

    /// Like [`Self::list`], for a node of the outline. Each element is given with its text.
    pub fn each(
        &self,
        name: &str,
        texts: &Texts,
        take: &mut dyn FnMut(Node, &str) -> Result<()>,
    ) -> Result<()> {
        let Some(list) = texts.get(name) else { return Ok(()) };
        self.list(name)?;
        for (index, element) in json::elements(list).enumerate() {
            let text = element.map_err(unreadable)?.get();
            let path = format!("{}.{name}[{index}]", self.path);
            let extent = Extent::of(text);
            let what = format!("declaration, at {path}: the entry");
            ENTRY_VALUES.check(extent.values, &what)?;
            need_room(extent.values * BYTES_PER_VALUE + extent.objects * BYTES_PER_PART, &what)?;
            take(Node { json: &tree(text)?, path }, text)?;
        }
        Ok(())
    }

    /// It must be an object with no field but the `known`.
    pub fn expect_object(&self, known: &[&str]) -> Result<&'a Map<String, Json>> {
        let fields = self.json.as_object().ok_or_else(|| self.fault("expected an object"))?;
        if let Some(name) = fields.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(self.field(name).fault("unknown field").suggest(name, known.iter().copied()));
        }
        Ok(fields)
    }

    pub fn expect_shape(&self, shape: Shape) -> Result<()> {
        if !shape.admits(self.json) {
            return Err(self.fault(&format!("expected {}", shape.description())));
        }
        Ok(())
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::input(format!("declaration: {error}"))
}

pub fn texts(object: &str) -> Result<Texts<'_>> {
    json::parse(object).map_err(unreadable)
}

pub fn tree(entry: &str) -> Result<Json> {
    json::read_any(entry, "declaration", &OPTIONS).map(|Strict(json)| json)
}
