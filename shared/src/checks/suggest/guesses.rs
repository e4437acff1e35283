//! Rules that a table's names and a sample of its rows make likely, and its schema doesn't enforce.

use super::string;
use crate::catalog::fields::Artifact;
use crate::catalog::model::{Item, Schema, Table};
use crate::checks::Sandbox;
use crate::session::Context;
use crate::sql::quote;
use crate::store::{int, text};
use crate::time::Instant;
use crate::{Dialect, Result, Value};

const SAMPLE: usize = 100_000;
const MOST_LABELS: usize = 12;
/// Fewer rows than this show no habit.
const ENOUGH_ROWS: i64 = 20;

const STATES: [&str; 9] = ["status", "state", "kind", "type", "role", "level", "tier", "currency", "method"];
const KEYS: [&str; 11] =
    ["email", "slug", "sku", "code", "uuid", "guid", "username", "login", "number", "key", "token"];
const AMOUNTS: [&str; 8] = ["amount", "price", "total", "cents", "quantity", "qty", "count", "stock"];
/// Values of columns with such a word in their name never go into a pack.
const PRIVATE: [&str; 13] = [
    "password", "passwd", "pwd", "pin", "secret", "token", "key", "hash", "salt", "email", "name", "phone",
    "id",
];

pub struct Guess {
    pub id: String,
    /// As it is written in SQL.
    pub table: String,
    pub why: String,
    /// With their values as TOML.
    pub fields: Vec<(&'static str, String)>,
    /// If it fails, that is more likely the data's fault than the guess's.
    pub is_telling: bool,
}

pub struct Guesser<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub schema: &'a Schema,
}

/// A name that reads the same on both engines. A rule quotes keywords by itself.
fn spelled(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
        name.into()
    } else {
        quote(Dialect::Postgres, name)
    }
}

/// The schema, if it isn't the default one, and the name, from a table's key.
fn parts(key: &str) -> Vec<String> {
    let mut quoted = false;
    let parts = key.split(|c| {
        quoted ^= c == '"';
        c == '.' && !quoted
    });
    let unquoted = |part: &str| Some(part.strip_prefix('"')?.strip_suffix('"')?.replace("\"\"", "\""));
    parts.map(|part| unquoted(part).unwrap_or(part.into())).collect()
}

fn written(table: &Table, spell: impl Fn(&str) -> String) -> String {
    parts(table.name()).iter().map(|part| spell(part)).collect::<Vec<_>>().join(".")
}

/// `order_id` and `OrderId` are both `order`, `id`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        spaced.extend((c.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(c);
    }
    spaced.split([' ', '_', '-']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// SQLite's catalog has lost the case that parts the words of `apiKey`.
fn is_private(word: &String) -> bool {
    PRIVATE.iter().any(|own| word == own || (own.len() > 3 && word.contains(own))) || word.ends_with("key")
}

fn is_single(items: Vec<&str>, name: &str) -> bool {
    matches!(items[..], [only] if only.trim_matches('"').eq_ignore_ascii_case(name))
}

impl Guesser<'_> {
    pub fn guesses(&self) -> Result<Vec<Guess>> {
        let (mut guesses, mut fallback) = (Vec::new(), Vec::new());
        let is_own = |table: &&Table| {
            ["virtual", "foreign_server", "partition_bound"]
                .iter()
                .all(|field| table.item.get(field).is_null())
        };
        for table in self.schema.tables.iter().filter(is_own) {
            let columns: Vec<_> = table.each(Artifact::Column).collect();
            let counts =
                columns.iter().map(|column| format!(", count({})", self.quoted(column.text("name"))));
            let Some(counts) =
                self.sample(table, &format!("count(*){}", counts.collect::<String>()), "")?.pop()
            else {
                continue;
            };
            let (rows, mut always_set) = (int(&counts[0]), Vec::new());
            for (column, set) in columns.into_iter().zip(counts[1..].iter().map(int)) {
                guesses.extend(self.of_column(table, column, set, rows)?);
                let is_open =
                    column.is("nullable") && !is_single(table.item.list("primary_key"), column.text("name"));
                always_set.extend((is_open && set == rows).then(|| string(&spelled(column.text("name")))));
            }
            let guess = |rule: &'static str, value: String, why: &str| Guess {
                id: format!("{}.{rule}", table.name()),
                table: written(table, spelled),
                why: why.into(),
                fields: vec![(rule, value)],
                is_telling: false,
            };
            if rows >= ENOUGH_ROWS && !always_set.is_empty() {
                guesses.push(guess(
                    "not_null",
                    format!("[{}]", always_set.join(", ")),
                    "These columns allow NULL, but no row has one.",
                ));
            }
            fallback.push(guess(
                "row_count",
                "{ min = 1 }".into(),
                "The table has rows. Drop this if it may be empty.",
            ));
        }
        // A pack needs a check that passes, and an empty table is the sign of a wrong database.
        guesses.extend(fallback.into_iter().filter(|guess| !self.looks_like_a_queue(guess)));
        Ok(guesses)
    }

    fn looks_like_a_queue(&self, guess: &Guess) -> bool {
        let is_transient = |word: &String| {
            ["queue", "session", "job", "lock", "outbox", "cache"].iter().any(|own| word.starts_with(own))
        };
        words(&guess.table).iter().any(is_transient) && self.schema.tables.len() > 1
    }

    fn quoted(&self, name: &str) -> String {
        quote(self.sandbox.store.db.dialect(), name)
    }

    /// From the table's first rows. One that can't be read gives none.
    fn sample(&self, table: &Table, list: &str, rest: &str) -> Result<Vec<Vec<Value>>> {
        let sql = format!(
            "SELECT {list} FROM (SELECT * FROM {} LIMIT {SAMPLE}) AS sample {rest}",
            written(table, |part| self.quoted(part))
        );
        let read = || self.sandbox.store.db.rows_by(self.sandbox.author(), &sql, &[]);
        match self.sandbox.enter(Context::at(Instant::now()), read) {
            Err(error) if !error.fatal && !error.is_contention() => Ok(Vec::new()),
            rows => rows,
        }
    }

    /// `set` of the sample's `rows` have a value in this column.
    fn of_column(&self, table: &Table, column: &Item, set: i64, rows: i64) -> Result<Option<Guess>> {
        let (name, kind) = (column.text("name"), column.text("type"));
        let (words, own) = (words(name), string(&spelled(name)));
        let ends_in =
            |list: &[&str]| words.last().is_some_and(|word| list.iter().any(|end| word.ends_with(end)));
        let guess = |rule: &'static str, value: String, why: String| Guess {
            id: format!("{}.{name}.{rule}", table.name()),
            table: written(table, spelled),
            why,
            fields: vec![(rule, value)],
            is_telling: rule == "references",
        };
        let with_column = |mut guess: Guess| {
            guess.fields.insert(0, ("column", own.clone()));
            guess
        };
        let where_set = |mut guess: Guess| {
            let condition = format!("{} IS NOT NULL", quote(Dialect::Postgres, name));
            guess.fields.extend((set < rows).then(|| ("where", string(&condition))));
            guess
        };
        if table.each(Artifact::ForeignKey).any(|key| key.list("columns").contains(&name)) {
            return Ok(None);
        }
        if let Some((parent, key)) = self.parent(table, column, &words) {
            let why =
                format!("{name} looks like a reference to {}, but no foreign key says so.", parent.name());
            let target = format!("{}({})", written(parent, spelled), spelled(key));
            return Ok(Some(with_column(guess("references", string(&target), why))));
        }
        let is_unique = is_single(table.item.list("primary_key"), name)
            || table
                .each(Artifact::Index)
                .any(|index| index.is("unique") && is_single(index.list("keys"), name));
        let is_checked = table.each(Artifact::Check).any(|check| {
            check
                .text("expression")
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word.eq_ignore_ascii_case(name))
        });
        if is_unique || set < 2 {
            return Ok(None);
        }
        if (ends_in(&KEYS) || words == ["id"] || words == ["external", "id"])
            && ["text", "integer", "uuid"].contains(&kind)
        {
            let distinct = self.sample(table, &format!("count(DISTINCT {})", self.quoted(name)), "")?;
            if distinct.first().is_some_and(|row| int(&row[0]) == set) {
                return Ok(Some(guess(
                    "unique",
                    format!("[{own}]"),
                    format!("No {name} repeats, but no index keeps it so."),
                )));
            }
        }
        if !is_checked && ends_in(&AMOUNTS) && ["integer", "numeric", "real"].contains(&kind) {
            let condition = format!("{} >= 0", quote(Dialect::Postgres, name));
            return Ok(Some(where_set(guess(
                "holds",
                string(&condition),
                format!("{name} looks like an amount, and none is negative."),
            ))));
        }
        let is_free_text = ["text", "var", "char"].iter().any(|own| column.text("native_type").contains(own))
            || kind == "any";
        if is_checked || !is_free_text || words.iter().any(is_private) {
            return Ok(None);
        }
        let quoted = self.quoted(name);
        let labels = self.sample(
            table,
            &format!("DISTINCT {quoted}"),
            &format!("WHERE {quoted} IS NOT NULL LIMIT {}", MOST_LABELS + 1),
        )?;
        let is_label = |value: &Value| {
            let is_word = |text: &str| {
                text.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c))
                    && text.starts_with(char::is_alphabetic)
            };
            value.as_str().is_some_and(|text| text.len() <= 32 && is_word(text))
        };
        let enough = if ends_in(&STATES) {
            2 * labels.len() as i64
        } else {
            ENOUGH_ROWS.max(10 * labels.len() as i64)
        };
        if !(2..=MOST_LABELS).contains(&labels.len())
            || set < enough
            || !labels.iter().all(|row| is_label(&row[0]))
        {
            return Ok(None);
        }
        let mut labels: Vec<_> = labels.iter().map(|row| string(&text(&row[0]))).collect();
        labels.sort();
        let why = format!("{name} has only {} values. Add any that just haven't occurred yet.", labels.len());
        Ok(Some(where_set(with_column(guess("one_of", format!("[{}]", labels.join(", ")), why)))))
    }

    /// The table that `order_id` or `first_order_id` names, or whose key has the column's own name.
    fn parent(&self, table: &Table, column: &Item, words: &[String]) -> Option<(&Table, &str)> {
        let joined = words.concat();
        let parted = joined.strip_suffix("id").filter(|stem| words.len() == 1 && !stem.is_empty());
        let parted = parted.map(|stem| [stem.into(), "id".into()]);
        let (name, (last, stem)) =
            (column.text("name"), parted.as_ref().map_or(words, |two| two).split_last()?);
        let names_it = |parent: &Table, stem: &[String]| {
            let (own, stem) =
                (self::words(parts(parent.name()).last().map_or("", String::as_str)).concat(), stem.concat());
            let plural =
                stem.strip_suffix('y').map(|stem| format!("{stem}ies")).unwrap_or(format!("{stem}es"));
            [format!("{stem}s"), plural, stem].contains(&own)
        };
        let candidates = self.schema.tables.iter().filter_map(|parent| {
            let [key] = parent.item.list("primary_key")[..] else { return None };
            let is_itself = std::ptr::eq(parent, table) && key == name;
            let same_type = |own: &Item| own.text("name") == key && own.text("type") == column.text("type");
            (!is_itself && parent.each(Artifact::Column).any(same_type)).then_some((parent, key))
        });
        let is_key_word = |key: &str| key.to_lowercase().ends_with(last);
        let by_name = (0..stem.len()).find_map(|start| {
            candidates.clone().find(|(parent, key)| is_key_word(key) && names_it(parent, &stem[start..]))
        });
        let is_parent = |(parent, key): &(&Table, &str)| {
            std::ptr::eq(*parent, table) && is_key_word(key) && stem == ["parent"]
        };
        let is_own_key = is_single(table.item.list("primary_key"), name);
        by_name.or_else(|| candidates.clone().find(is_parent)).or_else(|| {
            candidates
                .clone()
                .find(|(_, key)| !stem.is_empty() && !is_own_key && key.eq_ignore_ascii_case(name))
        })
    }
}
