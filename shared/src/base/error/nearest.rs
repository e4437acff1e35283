//! Which known name a misspelt one was meant to be.

/// A name may be any text, and comparing two takes the product of their lengths.
const LONGEST_COMPARED: usize = 64;
/// Shorter names begin longer ones by chance.
const SHORTEST_BEGINNING: usize = 4;

fn comparable(name: &str) -> String {
    name.chars().take(LONGEST_COMPARED).flat_map(char::to_lowercase).collect()
}

/// The closest of `known`, however far it is. Letter case doesn't count.
pub(super) fn nearest<'a>(name: &str, known: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = comparable(name);
    known.min_by_key(|other| strsim::osa_distance(&name, &comparable(other)))
}

/// The closest of those that differ from `name` in at most a third of their letters, or only at the end.
pub fn near<'a>(name: &str, known: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = comparable(name);
    let is_near = |other: &&str| {
        let other = comparable(other);
        let lengths = [written.chars().count(), other.chars().count()];
        let shorter = lengths[0].min(lengths[1]);
        let longer = lengths[0].max(lengths[1]);
        if shorter >= SHORTEST_BEGINNING && (other.starts_with(&written) || written.starts_with(&other)) {
            return true;
        }
        let allowed = (longer / 3).max(1).min(shorter.saturating_sub(1));
        longer - shorter <= allowed && strsim::osa_distance(&written, &other) <= allowed
    };
    nearest(name, &mut known.filter(|other| *other != name).filter(is_near))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_is_close_is_near() {
        let known = ["id", "a", "total", "totals", "userId", "timeout_ms"];
        let cases = [
            ("totl", Some("total")),
            ("ttoal", Some("total")),
            ("userid", Some("userId")),
            ("user_id", Some("userId")),
            ("time", Some("timeout_ms")),
            ("di", Some("id")),
            ("b", None),
            ("id", None),
            ("price", None),
        ];
        for (name, expected) in cases {
            assert_eq!(near(name, &mut known.into_iter()), expected, "{name}");
        }
    }
}
