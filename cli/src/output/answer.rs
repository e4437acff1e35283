//! The result of a command that has a text for people and JSON for programs.

use canary_core::Result;
use serde_json::Value as Json;

use super::printable;
use crate::exit::Exit;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Listing {
    Table,
    Json,
}

pub struct Answer {
    pub exit: Exit,
    /// An object.
    pub json: Json,
    pub text: String,
    /// What its row says among those of many databases. Without one, the whole text is shown.
    pub summary: Option<String>,
}

impl Answer {
    pub fn new(json: Json, text: String) -> Self {
        Self { exit: Exit::Holds, json, text, summary: None }
    }

    pub fn in_a_line(json: Json, line: String) -> Self {
        Self { exit: Exit::Holds, json, text: printable(&line) + "\n", summary: Some(line) }
    }

    pub fn status(&self) -> &str {
        self.json["status"].as_str().unwrap_or("ok")
    }

    pub fn print(self, format: Listing) -> Result<Exit> {
        match format {
            Listing::Json => super::json(&self.json)?,
            Listing::Table => super::print(&self.text)?,
        }
        Ok(self.exit)
    }
}
