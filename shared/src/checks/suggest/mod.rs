//! `canary_suggest`: a starter pack. Each guess is judged as the very text that is handed out, under
//! the snapshot that it was made in, and stays only if it passes.

mod guesses;
mod names;

use std::collections::BTreeSet;

use guesses::{Guess, Guesser};

use super::inputs::Inputs;
use super::validate::validate_pack;
use super::{Batch, CommonOptions, LiveInputs, Purpose};
use crate::base::limits::CHECKS;
use crate::base::{Error, Kind, Result};
use crate::catalog;
use crate::engine::Session;
use crate::model::pack::{fold, read_pack};
use crate::model::verdict::Status;
use crate::store::{Entry, Store};

const HEAD: &str =
    "# A starter pack from the live schema and data. Every check passed when it was suggested, but each is a
# guess: keep those that must always hold, and give them a severity and a runbook.
# The lists after one_of are real values, so read them before you share this file.
name = \"starter\"
";

/// A TOML string. JSON's escapes are TOML's too.
fn string(text: &str) -> String {
    let escape = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    crate::base::json::write(&text).chars().map(escape).collect()
}

fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(char::is_control, " "))
}

impl Guess {
    fn toml(&self) -> String {
        let fields = [("id", string(&self.id)), ("table", string(&self.table))];
        let lines = fields.iter().chain(&self.fields).map(|(name, value)| format!("{name} = {value}\n"));
        format!("[[check]]\n{}", lines.collect::<String>())
    }
}

pub fn suggest(store: &mut Store, session: &Session, options: &catalog::Options) -> Result<String> {
    store.read(|store| {
        let (schema, plain) = (catalog::read_some(store.db, options)?, CommonOptions::default());
        let judge = LiveInputs::new(store, session, &plain);
        let sandbox = judge.sandbox(None)?;
        let (mut guesses, mut ids) =
            (Guesser { sandbox: &sandbox, schema: &schema }.guesses()?, BTreeSet::new());
        let mut entries = Vec::new();
        guesses.retain(|guess| {
            let pack = read_pack(&format!("{HEAD}{}", guess.toml()))
                .and_then(|pack| validate_pack(pack, store.db.dialect()));
            let check = pack.ok().and_then(|mut pack| pack.checks.pop());
            let check = check.filter(|check| ids.len() < CHECKS.max && ids.insert(fold(&check.id)));
            check.map(|check| entries.push(Entry::standalone(check))).is_some()
        });
        let (mut pack, mut any) = (String::from(HEAD), false);
        for (guess, verdict) in
            guesses.iter().zip(Batch::judge(&judge, entries, Purpose::Verdict)?.verdicts())
        {
            let entry = guess.toml();
            match verdict.status {
                Status::Pass => (pack, any) = (pack + "\n" + &comment(&guess.why) + &entry, true),
                Status::Fail if guess.is_telling => {
                    pack += &format!(
                        "\n{}",
                        comment(&format!("{} But it would fail now, with {}.", guess.why, verdict.message))
                    );
                    pack.extend(entry.lines().map(comment));
                }
                _ => {}
            }
        }
        any.then_some(pack).ok_or_else(|| {
            Error::new(Kind::MissingTable, "there is nothing to suggest: no table that can be read has rows")
                .hint("Use a database with real data.")
        })
    })
}
