//! Guesses, and the TOML that they are handed out as.

use crate::base::json;
use crate::sql::Relation;
use crate::sql::write::quote_portably;

const HEAD: &str = "\
# A starter pack from the live schema and data. Every check passed when it was suggested, but each is a
# guess: keep those that must always hold, and give them a severity and a runbook.
# The lists after one_of are real values, so read them before you share this file.
name = \"starter\"
";

/// A rule that is likely to hold for a table.
pub struct Guess {
    /// The catalog's key of the table, followed by the column's name if the rule is about one.
    pub subject: String,
    pub table: Relation,
    pub rule: GuessedRule,
    /// For the comment above the check.
    pub why: String,
}

/// `allows_null` leaves out the rows in which the column is NULL, which would otherwise violate.
pub enum GuessedRule {
    HasRows,
    NotNull { columns: Vec<String> },
    Unique { column: String },
    NotNegative { column: String, allows_null: bool },
    OneOf { column: String, labels: Vec<Label>, allows_null: bool },
    References { column: String, parent: Relation, key: String },
}

pub enum Label {
    Number(i64),
    Text(String),
}

impl GuessedRule {
    /// The field of a check that states this rule.
    fn name(&self) -> &'static str {
        match self {
            Self::HasRows => "row_count",
            Self::NotNull { .. } => "not_null",
            Self::Unique { .. } => "unique",
            Self::NotNegative { .. } => "holds",
            Self::OneOf { .. } => "one_of",
            Self::References { .. } => "references",
        }
    }

    /// Whether a failure is more likely the data's fault than the guess's.
    pub fn is_telling(&self) -> bool {
        matches!(self, Self::References { .. })
    }

    /// The value of the field [`Self::name`], as TOML.
    fn value(&self) -> String {
        match self {
            Self::HasRows => "{ min = 1 }".into(),
            Self::NotNull { columns } => list(columns.iter().map(|name| string(&spelled(name))).collect()),
            Self::Unique { column } => list(vec![string(&spelled(column))]),
            Self::NotNegative { column, .. } => string(&format!("{} >= 0", quote_portably(column))),
            Self::OneOf { labels, .. } => {
                let mut labels: Vec<_> = labels.iter().map(Label::toml).collect();
                labels.sort();
                list(labels)
            }
            Self::References { parent, key, .. } => {
                string(&format!("{}({})", spelled_table(parent), spelled(key)))
            }
        }
    }
}

impl Label {
    fn toml(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => string(text),
        }
    }
}

impl Guess {
    /// A pack of this one check.
    pub fn as_pack(&self) -> String {
        format!("{HEAD}{}", self.toml())
    }

    fn toml(&self) -> String {
        let mut toml = String::from("[[check]]\n");
        let mut field = |name: &str, value: String| toml += &format!("{name} = {value}\n");
        field("id", string(&format!("{}.{}", self.subject, self.rule.name())));
        field("table", string(&spelled_table(&self.table)));
        if let GuessedRule::OneOf { column, .. } | GuessedRule::References { column, .. } = &self.rule {
            field("column", string(&spelled(column)));
        }
        field(self.rule.name(), self.rule.value());
        if let GuessedRule::OneOf { column, allows_null: true, .. }
        | GuessedRule::NotNegative { column, allows_null: true } = &self.rule
        {
            field("where", string(&format!("{} IS NOT NULL", quote_portably(column))));
        }
        toml
    }
}

pub struct StarterPack {
    text: String,
    has_a_check: bool,
}

impl StarterPack {
    pub fn new() -> Self {
        Self { text: HEAD.into(), has_a_check: false }
    }

    pub fn add(&mut self, guess: &Guess) {
        self.text.push('\n');
        self.comment(&guess.why);
        self.text += &guess.toml();
        self.has_a_check = true;
    }

    /// For a guess that fails, with the message of its verdict.
    pub fn add_as_comment(&mut self, guess: &Guess, failure: &str) {
        self.text.push('\n');
        self.comment(&format!("{} But it would fail now, with {failure}.", guess.why));
        for line in guess.toml().lines() {
            self.comment(line);
        }
    }

    /// `None` if it has no check, since such a pack can't be installed.
    pub fn into_text(self) -> Option<String> {
        if self.has_a_check { Some(self.text) } else { None }
    }

    /// A line break in a name must not end the comment.
    fn comment(&mut self, text: &str) {
        self.text += &format!("# {}\n", text.replace(char::is_control, " "));
    }
}

/// A TOML string. JSON's escapes are TOML's too, but JSON leaves some control characters bare.
fn string(text: &str) -> String {
    let mut toml = String::new();
    for character in json::write(&text).chars() {
        if character.is_control() {
            toml += &format!("\\u{:04x}", u32::from(character));
        } else {
            toml.push(character);
        }
    }
    toml
}

fn list(items: Vec<String>) -> String {
    format!("[{}]", items.join(", "))
}

/// A name that reads the same on both engines. A rule quotes keywords by itself.
fn spelled(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
        name.into()
    } else {
        quote_portably(name)
    }
}

fn spelled_table(table: &Relation) -> String {
    match &table.schema {
        Some(schema) => format!("{}.{}", spelled(schema), spelled(&table.name)),
        None => spelled(&table.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(rule: GuessedRule) -> Guess {
        let table = Relation { schema: Some("shop".into()), name: "Order".into() };
        Guess { subject: "shop.Order.state".into(), table, rule, why: "It has\na habit.".into() }
    }

    #[test]
    fn a_guess_is_a_check_with_its_column_and_its_condition() {
        let labels = vec![Label::Text("paid".into()), Label::Text("new".into())];
        let guess = guess(GuessedRule::OneOf { column: "state".into(), labels, allows_null: true });
        let expected = [
            "[[check]]",
            r#"id = "shop.Order.state.one_of""#,
            r#"table = "shop.\"Order\"""#,
            r#"column = "state""#,
            r#"one_of = ["new", "paid"]"#,
            r#"where = "\"state\" IS NOT NULL""#,
        ];
        assert_eq!(guess.toml().lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_failing_guess_is_all_comment_and_makes_no_pack() {
        let mut pack = StarterPack::new();
        pack.add_as_comment(&guess(GuessedRule::HasRows), "1 violation");
        let added: Vec<_> = pack.text[HEAD.len()..].trim().lines().collect();
        assert_eq!(added[0], "# It has a habit. But it would fail now, with 1 violation.");
        assert_eq!(added.iter().find(|line| !line.starts_with("# ")), None);
        assert_eq!(pack.into_text(), None);
    }

    #[test]
    fn a_string_has_no_bare_control_character() {
        assert_eq!(string("a\n\"\u{7f}é"), r#""a\n\"\u007fé""#);
    }

    #[test]
    fn only_a_name_that_both_engines_read_alike_stays_bare() {
        assert_eq!(spelled("order_2"), "order_2");
        assert_eq!(spelled("Order"), r#""Order""#);
        assert_eq!(spelled("2nd"), r#""2nd""#);
    }
}
