//! Which columns of a table have moved, and which have only been passed by one that has.

use std::collections::BTreeSet;

/// The positions of a column that is both declared and live.
#[derive(Clone, Copy)]
pub struct Positions {
    pub declared: u64,
    pub live: u64,
}

/// What a column's position says about it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// It is where it was declared, or only a missing or extra column has shifted it.
    Kept,
    /// It would be in its place if those that have moved were in theirs.
    Passed,
    Moved,
}

/// The placement of each of `columns`, which are in their declared order. As few have moved as will explain
/// the live order. `is_complete` says that no column of the table is missing or extra.
pub fn placements(columns: &[Positions], is_complete: bool) -> Vec<Placement> {
    let mut in_live_order: Vec<_> = (0..columns.len()).collect();
    in_live_order.sort_by_key(|index| columns[*index].live);
    let mut placements = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let is_only_shifted = !is_complete && in_live_order[index] == index;
        let is_kept = column.declared == column.live || is_only_shifted;
        placements.push(if is_kept { Placement::Kept } else { Placement::Moved });
    }

    let passed = longest_in_order(columns, &in_order_with_the_kept(columns, &placements));
    let displaced = placements.iter().filter(|placement| **placement == Placement::Moved).count();
    // If no move explains the positions, as when a declaration skips a number, each of them is wrong.
    if passed.len() < displaced {
        for index in passed {
            placements[index] = Placement::Passed;
        }
    }
    placements
}

/// The displaced columns that have crossed none of those that are kept.
fn in_order_with_the_kept(columns: &[Positions], placements: &[Placement]) -> Vec<usize> {
    let kept = (0..columns.len()).filter(|index| placements[*index] == Placement::Kept);
    let mut kept_later: BTreeSet<_> = kept.map(|index| columns[index].live).collect();
    let mut highest_earlier = 0;
    let mut found = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        if placements[index] == Placement::Kept {
            kept_later.remove(&column.live);
            highest_earlier = highest_earlier.max(column.live);
        } else if highest_earlier < column.live && kept_later.first().is_none_or(|next| column.live < *next) {
            found.push(index);
        }
    }
    found
}

/// As many of the `candidates` as are in the same order on both sides: a longest increasing subsequence.
fn longest_in_order(columns: &[Positions], candidates: &[usize]) -> Vec<usize> {
    // `ends[n]` is the column with the lowest live position at which a sequence of n + 1 ends.
    let mut ends: Vec<usize> = Vec::new();
    let mut predecessors = vec![None; columns.len()];
    for &index in candidates {
        let length = ends.partition_point(|end| columns[*end].live < columns[index].live);
        predecessors[index] = ends[..length].last().copied();
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    std::iter::successors(ends.last().copied(), |index| predecessors[*index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a column.
    fn moved(declared: &str, live: &str) -> String {
        let mut names = Vec::new();
        let mut columns = Vec::new();
        for (place, name) in declared.char_indices() {
            if let Some(live_place) = live.find(name) {
                names.push(name);
                columns.push(Positions { declared: place as u64 + 1, live: live_place as u64 + 1 });
            }
        }
        let is_complete = names.len() == declared.len() && names.len() == live.len();
        let placed = names.into_iter().zip(placements(&columns, is_complete));
        placed.filter(|(_, placement)| *placement == Placement::Moved).map(|(name, _)| name).collect()
    }

    #[test]
    fn only_the_column_that_passes_the_others_has_moved() {
        assert_eq!(moved("abcde", "acdeb"), "b");
        assert_eq!(moved("abcde", "eabcd"), "e");
        assert_eq!(moved("abcdef", "bcafde"), "af");
    }

    #[test]
    fn a_column_that_has_its_position_never_stands_for_a_move() {
        assert_eq!(moved("abc", "cba"), "ac");
        assert_eq!(moved("zab", "ba"), "b");
    }

    #[test]
    fn a_missing_or_extra_column_moves_no_other() {
        assert_eq!(moved("abc", "bc"), "");
        assert_eq!(moved("abcd", "xyzbcda"), "a");
    }

    #[test]
    fn every_other_order_has_a_column_that_moved() {
        let letters = ['a', 'b', 'c', 'd', 'x'];
        for number in 0..letters.len().pow(5) {
            let mut live = String::new();
            for digit in 0..5 {
                let letter = letters[number / letters.len().pow(digit) % letters.len()];
                if !live.contains(letter) {
                    live.push(letter);
                }
            }
            assert_eq!(moved("abcd", &live).is_empty(), live.replace('x', "").chars().is_sorted(), "{live}");
        }
    }

    #[test]
    fn a_position_that_no_move_explains_is_wrong() {
        let columns = [Positions { declared: 1, live: 1 }, Positions { declared: 5, live: 2 }];
        assert_eq!(placements(&columns, true), [Placement::Kept, Placement::Moved]);
    }
}
