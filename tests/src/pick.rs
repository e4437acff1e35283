//! Picking values out of JSON as text, for a line that sums up a result.

use crate::Json;
use crate::fields::field;

/// The values at the space-separated, dotted `paths`, joined by spaces. Objects have sorted keys.
/// To assert several fields, use [`crate::assert_fields!`], which names each.
pub fn pick(json: &Json, paths: &str) -> String {
    let values: Vec<_> = paths.split_whitespace().map(|path| text_at(json, path)).collect();
    values.join(" ")
}

fn text_at(json: &Json, path: &str) -> String {
    match field(json, path).cloned() {
        None => "absent".into(),
        Some(Json::String(text)) => text,
        Some(mut other) => {
            other.sort_all_objects();
            other.to_string()
        }
    }
}
