//! Rules that a table's names and a sample of its rows make likely, and its schema doesn't enforce.

use super::names::{is_private, is_single, parts, spelled, words, written};
use super::string;
use crate::base::time::Instant;
use crate::base::{Dialect, Result, Value};
use crate::catalog::fields::Artifact;
use crate::catalog::model::{Item, Schema, Table};
use crate::engine::Sandbox;
use crate::engine::session::Context;
use crate::sql::quote;
use crate::store::{int, text};

const SAMPLE: usize = 100_000;
const MOST_LABELS: usize = 12;
/// Fewer rows than this show no habit.
const ENOUGH_ROWS: i64 = 20;

const STATES: [&str; 12] = [
    "status",
    "state",
    "kind",
    "type",
    "role",
    "level",
    "tier",
    "currency",
    "method",
    "plan",
    "priority",
    "visibility",
];
const KEYS: [&str; 11] =
    ["email", "slug", "sku", "code", "uuid", "guid", "username", "login", "number", "key", "token"];
const AMOUNTS: [&str; 8] = ["amount", "price", "total", "cents", "quantity", "qty", "count", "stock"];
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

impl Guesser<'_> {
    pub fn guesses(&self) -> Result<Vec<Guess>> {
        let (mut guesses, mut fallback) = (Vec::new(), Vec::new());
        let is_own = |table: &&Table| {
            ["virtual", "foreign_server", "partition_bound"]
                .iter()
                .all(|field| table.item.get(field).is_null())
                && !["migration", "alembic_version"].iter().any(|tool| table.name().contains(tool))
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
        quote(self.sandbox.db.dialect(), name)
    }

    /// From the table's first rows. One that can't be read gives none.
    fn sample(&self, table: &Table, list: &str, rest: &str) -> Result<Vec<Vec<Value>>> {
        let sql = format!(
            "SELECT {list} FROM (SELECT * FROM {} LIMIT {SAMPLE}) AS sample {rest}",
            written(table, |part| self.quoted(part))
        );
        let read = || self.sandbox.db.rows_by(self.sandbox.origin(), &sql, &[]);
        match self.sandbox.enter(Context::at(Instant::now()), read) {
            Err(error) if !error.fatal && !error.is_contention() => Ok(Vec::new()),
            rows => rows,
        }
    }

    /// `set` of the sample's `rows` have a value in this column.
    fn of_column(&self, table: &Table, column: &Item, set: i64, rows: i64) -> Result<Option<Guess>> {
        let (name, kind) = (column.text("name"), column.text("type"));
        let (words, own) = (words(name), string(&spelled(name)));
        let ends_in = |list: &[&str]| {
            words
                .last()
                .is_some_and(|word| !word.ends_with("account") && list.iter().any(|end| word.ends_with(end)))
        };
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
        if set >= 5
            && (ends_in(&KEYS) || words == ["id"] || words == ["external", "id"])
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
        let is_state = ends_in(&STATES);
        let may_be_shown = if is_state {
            is_free_text || kind == "integer"
        } else {
            is_free_text && !words.iter().any(|word| is_private(word))
        };
        if is_checked || !may_be_shown {
            return Ok(None);
        }
        let quoted = self.quoted(name);
        let labels = self.sample(
            table,
            &format!("DISTINCT {quoted}"),
            &format!("WHERE {quoted} IS NOT NULL LIMIT {}", MOST_LABELS + 1),
        )?;
        // Without a telling name, only what reads like a programmer's constant: never a person's name, or a key.
        let is_label = |value: &Value| {
            let fits = |c: char| {
                c.is_ascii_lowercase()
                    || c == '_'
                    || (is_state && (c.is_alphanumeric() || "-: .".contains(c)))
            };
            value.as_int().is_some()
                || value.as_str().is_some_and(|text| (1..=32).contains(&text.len()) && text.chars().all(fits))
        };
        let enough =
            if is_state { 2 * labels.len() as i64 } else { ENOUGH_ROWS.max(10 * labels.len() as i64) };
        if !(2..=MOST_LABELS).contains(&labels.len())
            || set < enough
            || !labels.iter().all(|row| is_label(&row[0]))
        {
            return Ok(None);
        }
        let mut labels: Vec<_> =
            labels.iter().map(|row| row[0].as_str().map_or_else(|| text(&row[0]), string)).collect();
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
            // Django puts its application's name in front.
            let application = self::words(table.name()).into_iter().next().unwrap_or_default();
            [format!("{stem}s"), plural, stem.replace("person", "people"), application + &stem, stem]
                .contains(&own)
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
