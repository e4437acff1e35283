//! A fact given as a header and rows of text, which only its declaration can give types.

use serde_json::value::RawValue;

use super::input::{expected, value};
use crate::base::json::Map;
use crate::base::{Error, Result, Value};
use crate::model::pack::Type;

pub fn typed(
    name: &str,
    header: &[String],
    rows: &[&RawValue],
    columns: &Map<Type>,
) -> Result<Vec<Vec<Value>>> {
    let fault = |problem: String| Error::input(format!("facts.{name}: {problem}"));
    let place = |column: &String| {
        let mut places = (0..header.len()).filter(|place| header[*place].trim().eq_ignore_ascii_case(column));
        match (places.next(), places.next()) {
            (place, None) => Ok(place),
            _ => Err(fault(format!("the header has {column} twice"))),
        }
    };
    let places: Vec<_> = columns.keys().map(place).collect::<Result<_>>()?;
    // Any line of text is a header, a collector's complaint too.
    if places.iter().all(Option::is_none) {
        let names: Vec<_> = columns.keys().map(String::as_str).collect();
        return Err(fault(format!("the first line is not a header with any of {}", names.join(", "))));
    }
    let typed = |(index, row): (usize, &&RawValue)| {
        let cells =
            serde_json::from_str::<Vec<String>>(row.get()).ok().filter(|cells| cells.len() == header.len());
        let cells = cells
            .ok_or_else(|| fault(format!("row {} is not a list of {} strings", index + 1, header.len())))?;
        let field = |((column, kind), place): ((&String, &Type), &Option<usize>)| {
            place
                .map_or(Some(Value::Null), |place| cell(&cells[place], *kind))
                .ok_or_else(|| fault(format!("in row {}, {column} is not {}", index + 1, expected(*kind))))
        };
        columns.iter().zip(&places).map(field).collect()
    };
    rows.iter().enumerate().map(typed).collect()
}

fn cell(text: &str, kind: Type) -> Option<Value> {
    let word = text.trim().to_ascii_lowercase();
    match (kind, word.as_str()) {
        (Type::Text, _) if !text.is_empty() => (!text.contains('\0')).then(|| text.into()),
        (_, "") => Some(Value::Null),
        // In much of the world 2.000 is two thousand.
        (Type::Integer, _) if word.ends_with(".000") => None,
        (Type::Boolean, "t") => Some(true.into()),
        (Type::Boolean, "f") => Some(false.into()),
        _ => value(serde_json::from_str::<&RawValue>(&word).ok()?.get(), kind),
    }
}
