//! Rows as the JSON that [`super::FactInput`] reads back.

use crate::base::{Value, json};

#[derive(Default)]
pub struct RowsWriter {
    text: String,
}

impl RowsWriter {
    /// A row is its columns' names and values. Only the first keeps its NULLs, which is enough to show
    /// that the rows have those columns.
    pub fn push<'a>(&mut self, row: &mut dyn Iterator<Item = (&'a String, &'a Value)>) {
        let is_first = self.text.is_empty();
        self.push_whole(&mut row.filter(|(_, value)| is_first || !value.is_null()));
    }

    pub fn push_whole<'a>(&mut self, row: &mut dyn Iterator<Item = (&'a String, &'a Value)>) {
        self.text.push_str(if self.text.is_empty() { "[{" } else { ",{" });
        for (position, (name, value)) in row.enumerate() {
            if position > 0 {
                self.text.push(',');
            }
            self.text += &json::write(name);
            self.text.push(':');
            self.text += &json::write(&value.to_json());
        }
        self.text.push('}');
    }

    /// The length of the JSON, if it has a row and ends here.
    pub fn size(&self) -> usize {
        self.text.len() + 1
    }

    pub fn finish(mut self) -> String {
        self.text.push_str(if self.text.is_empty() { "[]" } else { "]" });
        self.text
    }
}

pub fn write_rows<'a>(rows: impl Iterator<Item = impl Iterator<Item = (&'a String, &'a Value)>>) -> String {
    let mut writer = RowsWriter::default();
    for mut row in rows {
        writer.push(&mut row);
    }
    writer.finish()
}
