//! What a statement that runs once is known by, and how a later version of its script is recognised.
//! All of it is stored, so none of it may change.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use crate::base::value::hex;
use crate::migrate::script::{Script, Step};
use crate::sql::{Relation, words};

/// The name of a statement that the script doesn't name begins with this.
pub const UNNAMED: &str = "text:";

/// How many of a script's statements stand for it.
const SAMPLED: usize = 8;

/// A digest of a text without its spacing, its comments and the case of its bare words.
type Fingerprint = [u8; 16];

pub struct Identities {
    /// One for each step, with which repeat of that text it is, from 1.
    texts: Vec<(Fingerprint, usize)>,
}

/// What a record keeps of its script: a digest of how each statement begins, and a sample of whole ones.
pub struct Kin {
    shape: String,
    statements: BTreeSet<String>,
}

/// What a record keeps of its own statement. Each is a word after those of its [`Kin`].
pub struct Remarks<'a> {
    /// The [`table_digest`] of what it writes. An old record doesn't say.
    pub writes: Option<&'a str>,
    /// The name of the record that it has inherited.
    pub was: Option<&'a str>,
    /// It is a write that keeps its probe. The record counts only while that finds a source missing.
    pub is_spent: bool,
}

const WRITES: &str = "writes:";
const WAS: &str = "was:";
const SPENT: &str = "spent:";

impl<'a> Remarks<'a> {
    pub fn read(stored: &'a str) -> Self {
        let find = |prefix: &str| stored.split(' ').find_map(|word| word.strip_prefix(prefix));
        Self { writes: find(WRITES), was: find(WAS), is_spent: find(SPENT).is_some() }
    }

    pub fn after(&self, kin: &str) -> String {
        let mut stored = kin.to_owned();
        for (prefix, value) in [(WRITES, self.writes), (WAS, self.was), (SPENT, self.is_spent.then_some(""))]
        {
            if let Some(value) = value {
                stored.extend([" ", prefix, value]);
            }
        }
        stored
    }
}

/// It is empty for a statement that is no write.
pub fn table_digest(table: Option<&Relation>) -> String {
    table.map_or(String::new(), |table| hex(&Sha256::digest(&table.name)[..4]))
}

impl Identities {
    /// For a script of which only the named steps run once.
    pub fn of_no_steps() -> Self {
        Self { texts: Vec::new() }
    }

    pub fn of_all_steps(script: &Script) -> Self {
        let mut repeats = BTreeMap::new();
        let mut texts = Vec::with_capacity(script.steps.len());
        for step in 0..script.steps.len() {
            let mut digest = Sha256::new();
            words::for_each_significant(script.dialect, &text(script, step), &mut |word| {
                digest.update(word.replace("\r\n", "\n"));
                digest.update([0]);
            });
            let mut fingerprint = Fingerprint::default();
            fingerprint.copy_from_slice(&digest.finalize()[..size_of::<Fingerprint>()]);
            let repeat = repeats.entry(fingerprint).or_insert(0);
            *repeat += 1;
            texts.push((fingerprint, *repeat));
        }
        Self { texts }
    }

    /// The name that the step has unless the script gives it one. `None` if it stores nothing.
    pub fn name_by_text(&self, script: &Script, step: usize) -> Option<String> {
        let (fingerprint, repeat) = self.texts.get(step).filter(|_| stores(&script.steps[step]))?;
        Some(format!("{UNNAMED}{}:{repeat}", hex(fingerprint)))
    }

    pub fn kin(&self, script: &Script) -> Kin {
        let steps = (0..self.texts.len()).filter(|step| stores(&script.steps[*step]));
        let statements = steps.clone().map(|step| hex(&self.texts[step].0[..4])).collect();
        Kin { shape: shape(script, &mut steps.into_iter()), statements }
    }
}

/// A setting of the session is no work, and many scripts have the same ones.
fn stores(step: &Step) -> bool {
    !step.switches_journal_mode() && step.commands.iter().any(|command| command.action.work().is_some())
}

/// The step as it is written; for one action of an ALTER TABLE that has several, as a statement of its own.
fn text(script: &Script, step: usize) -> String {
    let own = &script.steps[step];
    let is_beside = |other: Option<usize>| {
        let command = other.and_then(|other| script.steps.get(other)?.commands.first());
        command.is_some_and(|command| own.commands.iter().any(|own| own.statement == command.statement))
    };
    if let Some(command) = own.derived()
        && (is_beside(step.checked_sub(1)) || is_beside(Some(step + 1)))
    {
        return command.sql.clone();
    }
    let statements: BTreeSet<_> = own.commands.iter().map(|command| command.statement).collect();
    let texts: Vec<_> = statements.into_iter().map(|place| script.statements[place].sql.as_str()).collect();
    texts.join(";\n")
}

/// Of the step's text, with LF for its line ends.
pub fn sha256(script: &Script, step: usize) -> String {
    hex(&Sha256::digest(text(script, step).replace("\r\n", "\n")))
}

/// A digest of the first words of each of these steps.
pub fn shape(script: &Script, steps: &mut dyn Iterator<Item = usize>) -> String {
    let mut digest = Sha256::new();
    for command in steps.filter_map(|step| script.steps[step].commands.first()) {
        let before_data = command.sql.split(['\'', '$', '(']).next().unwrap_or_default();
        for word in before_data.split_whitespace().take(3) {
            digest.update(word.to_ascii_lowercase());
        }
        digest.update([0]);
    }
    hex(&digest.finalize()[..8])
}

impl Kin {
    pub fn stored(&self) -> String {
        let sample = self.statements.iter().take(SAMPLED);
        [&self.shape].into_iter().chain(sample).map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// Whether this script is a version of the one that recorded the statement `name` with `stored`.
    /// It is if their statements begin alike, one for one, or if it has half of the other's.
    /// `new_shapes` are those of the single statements that it has just run.
    pub fn is_version_of(&self, name: &str, stored: &str, new_shapes: &BTreeSet<String>) -> bool {
        let mut parts = stored.split(' ').take_while(|word| !word.contains(':'));
        if parts.next().is_some_and(|shape| shape == self.shape || new_shapes.contains(shape)) {
            return true;
        }
        let own = name.strip_prefix(UNNAMED).unwrap_or(name);
        let others: Vec<_> = parts.filter(|sampled| !own.starts_with(sampled)).collect();
        let shared = others.iter().filter(|sampled| self.statements.contains(**sampled)).count();
        shared > 0 && shared * 2 >= others.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;
    use crate::migrate::reader;

    fn names(text: &str) -> Vec<String> {
        let script = reader::read(Dialect::Postgres, text, None, &[]).unwrap();
        let identities = Identities::of_all_steps(&script);
        (0..script.steps.len()).filter_map(|step| identities.name_by_text(&script, step)).collect()
    }

    /// Databases hold these names.
    #[test]
    fn a_name_is_a_digest_of_the_words_and_a_count_of_repeats() {
        let digest = &hex(&Sha256::digest("do\0$$a\nB$$\0"))[..32];
        assert_eq!(
            names("DO $$a\nB$$; SET lock_timeout = 1; do /* again */\r\n  $$a\r\nB$$"),
            [format!("text:{digest}:1"), format!("text:{digest}:2")]
        );
    }

    #[test]
    fn the_case_of_a_string_or_of_a_quoted_name_counts() {
        assert_ne!(names("CALL f('a')"), names("CALL f('A')"));
        assert_ne!(names(r#"CALL "f"()"#), names(r#"CALL "F"()"#));
    }

    #[test]
    fn each_action_of_an_alter_table_has_its_own_name() {
        assert_eq!(
            names("ALTER TABLE t ADD a int, DROP b"),
            names("ALTER TABLE t ADD a int; ALTER TABLE t DROP b")
        );
    }
}
