//! A fact given as a header and rows of text, which only its declaration can give types.

use serde_json::value::RawValue;

use super::TypedFact;
use super::fields::listed;
use super::values::{self, expected};
use crate::base::json::{self, Map};
use crate::base::{Error, Result, Rows, Value};
use crate::engine::check_sql::ColumnType;

/// The declared columns of each row. `name` is the fact's.
pub fn typed_rows(
    name: &str,
    header: &[String],
    rows: &RawValue,
    columns: &Map<ColumnType>,
) -> Result<TypedFact> {
    let fault = |problem: String| Error::input(format!("facts.{name}: {problem}"));
    let positions = positions_in(header, columns).map_err(fault)?;
    // Any line of text is a header, a collector's complaint too.
    if positions.iter().all(Option::is_none) {
        let problem = format!("the first line is not a header with any of {}", listed(columns));
        return Ok(TypedFact::misfit(fault(problem).message));
    }
    let mut typed = Rows::default();
    for (index, row) in json::elements(rows).enumerate() {
        values::refuse_growth(name, &typed, rows)?;
        let number = index + 1;
        let cells = match row.and_then(|row| serde_json::from_str::<Vec<String>>(row.get())) {
            Ok(cells) if cells.len() == header.len() => cells,
            _ => return Err(fault(format!("row {number} is not a list of {} strings", header.len()))),
        };
        let mut values = Vec::with_capacity(columns.len());
        for ((column, kind), position) in columns.iter().zip(&positions) {
            let text = position.map_or("", |position| &cells[position]);
            let Some(value) = from_cell(text, *kind) else {
                return Err(fault(format!("in row {number}, {column} is not {}", expected(*kind))));
            };
            values.push(value);
        }
        typed.push(&values);
    }
    let absent = columns.keys().zip(&positions).filter(|(_, position)| position.is_none());
    Ok(TypedFact::new(typed, absent.map(|(column, _)| column.clone()).collect()))
}

/// Where each declared column is in the header, or what is wrong with the header.
fn positions_in(
    header: &[String],
    columns: &Map<ColumnType>,
) -> std::result::Result<Vec<Option<usize>>, String> {
    let mut positions = Vec::new();
    for column in columns.keys() {
        let mut matches =
            (0..header.len()).filter(|index| header[*index].trim().eq_ignore_ascii_case(column));
        positions.push(matches.next());
        if matches.next().is_some() {
            return Err(format!("the header has {column} twice"));
        }
    }
    Ok(positions)
}

/// `None` if the text is no value of this type. An empty cell is NULL.
fn from_cell(text: &str, kind: ColumnType) -> Option<Value> {
    let word = text.trim().to_ascii_lowercase();
    match (kind, word.as_str()) {
        (ColumnType::Text, _) if text.contains('\0') => None,
        (ColumnType::Text, _) if !text.is_empty() => Some(text.into()),
        (_, "") => Some(Value::Null),
        // In much of the world 2.000 is two thousand.
        (ColumnType::Integer, _) if word.ends_with(".000") => None,
        (ColumnType::Boolean, "t") => Some(true.into()),
        (ColumnType::Boolean, "f") => Some(false.into()),
        _ => {
            let json: &RawValue = serde_json::from_str(&word).ok()?;
            values::from_json(json, kind)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_read_only_where_it_can_mean_one_thing() {
        assert_eq!(from_cell(" 12 ", ColumnType::Integer), Some(Value::Int(12)));
        assert_eq!(from_cell("2.000", ColumnType::Integer), None);
        assert_eq!(from_cell("T", ColumnType::Boolean), Some(Value::Bool(true)));
        assert_eq!(from_cell(" ", ColumnType::Text), Some(" ".into()));
        assert_eq!(from_cell("", ColumnType::Text), Some(Value::Null));
        assert_eq!(from_cell("1,5", ColumnType::Real), None);
    }
}
