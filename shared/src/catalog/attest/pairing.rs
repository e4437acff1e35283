//! Which thing in one list stands for which in another.

use std::collections::BTreeMap;

use crate::base::json;
use crate::catalog::fields::Artifact;
use crate::catalog::long_names;
use crate::catalog::model::Item;

/// A thing of the left list, one of the right, or one of each that belong together.
pub enum Paired<'a, T> {
    Left(&'a T),
    Right(&'a T),
    Both(&'a T, &'a T),
}

/// Gives what two things must share to be paired. `None` pairs with nothing.
type Matcher<'a, T> = &'a dyn Fn(&T) -> Option<String>;

/// Pairs each thing on the left with the first free one on the right that matches it, trying the
/// matchers in turn. The result is in the left's order, and what remains of the right comes last.
fn pair<'a, T>(left: &'a [T], right: &'a [T], matchers: &[Matcher<T>]) -> Vec<Paired<'a, T>> {
    let mut pairs: Vec<_> = left.iter().map(Paired::Left).collect();
    let mut is_free = vec![true; right.len()];
    for matcher in matchers {
        // Each list of candidates is backwards, so that the first is the one to be popped.
        let mut candidates: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for index in (0..right.len()).rev().filter(|index| is_free[*index]) {
            if let Some(key) = matcher(&right[index]) {
                candidates.entry(key).or_default().push(index);
            }
        }
        for paired in &mut pairs {
            if let Paired::Left(one) = *paired
                && let Some(key) = matcher(one)
                && let Some(index) = candidates.get_mut(&key).and_then(Vec::pop)
            {
                is_free[index] = false;
                *paired = Paired::Both(one, &right[index]);
            }
        }
    }
    for (one, is_free) in right.iter().zip(is_free) {
        if is_free {
            pairs.push(Paired::Right(one));
        }
    }
    pairs
}

/// Pairs things whose keys are equal, and then those whose keys differ only in letter case.
pub fn by_key<'a, T>(left: &'a [T], right: &'a [T], key: fn(&T) -> String) -> Vec<Paired<'a, T>> {
    let exactly = |one: &T| Some(key(one));
    let in_any_case = |one: &T| Some(key(one).to_ascii_lowercase());
    pair(left, right, &[&exactly, &in_any_case])
}

/// Like [`by_key`], and then pairs a long key with what Postgres keeps of it.
pub fn by_key_or_cut<'a, T>(left: &'a [T], right: &'a [T], key: fn(&T) -> String) -> Vec<Paired<'a, T>> {
    let exactly = |one: &T| Some(key(one));
    let in_any_case = |one: &T| Some(key(one).to_ascii_lowercase());
    let when_cut = |one: &T| Some(long_names::cut_key(&key(one).to_ascii_lowercase()));
    pair(left, right, &[&exactly, &in_any_case, &when_cut])
}

/// Pairs things whose keys are equal, and then those that have the same `meaning`.
pub fn by_key_or_meaning<'a, T>(
    left: &'a [T],
    right: &'a [T],
    key: fn(&T) -> String,
    meaning: &dyn Fn(&T) -> String,
) -> Vec<Paired<'a, T>> {
    pair(left, right, &[&|one| Some(key(one)), &|one| Some(meaning(one))])
}

/// Pairs the parts of two tables. Equal parts go first, and those that differ only in `ignored` fields. Then,
/// so that one changed field is shown as that, they go by name, by key, and by all fields but one.
pub fn parts<'a, T: AsRef<Item>>(
    artifact: Artifact,
    left: &'a [T],
    right: &'a [T],
    ignored: &[&str],
) -> Vec<Paired<'a, T>> {
    let name = |part: &T| part.as_ref().get("name").as_str().map(String::from);
    if artifact == Artifact::Column {
        return pair(left, right, &[&name]);
    }
    let all_but = |field: &'static str| move |part: &T| Some(part.as_ref().fields_without(&["name", field]));
    let name_and_ignored = [&["name"], ignored].concat();
    let matchers: [Matcher<T>; 10] = [
        &|part| Some(json::write(&part.as_ref().fields)),
        &|part| Some(part.as_ref().fields_without(&["name"])),
        &|part| Some(part.as_ref().fields_without(ignored)),
        &|part| Some(part.as_ref().fields_without(&name_and_ignored)),
        &name,
        &|part| Some(part.as_ref().key("")),
        &all_but("keys"),
        &all_but("expression"),
        &all_but("columns"),
        &all_but("references"),
    ];
    pair(left, right, &matchers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(left: &[&str], right: &[&str]) -> Vec<String> {
        let describe = |paired| match paired {
            Paired::Left(left) => format!("{left}="),
            Paired::Right(right) => format!("={right}"),
            Paired::Both(left, right) => format!("{left}={right}"),
        };
        by_key(left, right, |name| name.to_string()).into_iter().map(describe).collect()
    }

    #[test]
    fn an_exact_key_wins_over_one_in_another_case() {
        assert_eq!(paired(&["job", "Job"], &["Job", "JOB"]), ["job=JOB", "Job=Job"]);
    }

    #[test]
    fn nothing_is_paired_twice_or_lost() {
        assert_eq!(paired(&["a", "a"], &["b", "a"]), ["a=a", "a=", "=b"]);
    }
}
