//! Asserting the fields of a JSON document by name.

use crate::Json;

/// The expected value of a field that must not be there.
pub const ABSENT: &str = "<absent>";

/// Asserts the value at each dotted path, with its JSON type. Other fields may be anything.
///
/// ```
/// # use canary_tests::{ABSENT, assert_fields, json};
/// let verdict = json!({ "id": "T", "status": "fail", "sample": [{ "key": [1] }] });
/// assert_fields!(verdict, { "status": "fail", "sample.0.key": [1], "sample.1": ABSENT });
/// ```
#[macro_export]
macro_rules! assert_fields {
    ($document:expr, { $($fields:tt)+ } $(,)?) => {
        $crate::assert_has_fields(&$document, &$crate::json!({ $($fields)+ }))
    };
}

/// [`assert_fields!`] for expectations that are kept in a table. `expected` is an object of paths.
#[track_caller]
pub fn assert_has_fields(document: &Json, expected: &Json) {
    let wrong = wrong_fields(document, expected);
    assert!(wrong.is_empty(), "{}\nin {:.2000}", wrong.join("\n"), document.to_string());
}

/// The value at a dotted path such as `sample.0.key`.
pub(crate) fn field<'a>(document: &'a Json, path: &str) -> Option<&'a Json> {
    document.pointer(&format!("/{}", path.replace('.', "/")))
}

fn wrong_fields(document: &Json, expected: &Json) -> Vec<String> {
    let absent = Json::from(ABSENT);
    let mut wrong = Vec::new();
    for (path, expected) in expected.as_object().expect("an object of paths") {
        let found = field(document, path).unwrap_or(&absent);
        if found != expected {
            wrong.push(format!("{path}: expected {expected}, found {found}"));
        }
    }
    wrong
}
