//! Puts any number of violations in order, in bounded memory: sorted runs go to a spool, and are
//! merged as they are read.

use std::ops::Range;
use std::rc::Rc;

use crate::base::key_encoding::{put_bytes, put_number, take_bytes, take_number};
use crate::base::packed::{put_values, take_values};
use crate::base::spool::{BLOCK_BYTES, Spool, SpoolReader};
use crate::base::{Error, Result, Value, json};
use crate::model::pack::Severity;
use crate::model::violation::{Evidence, Violation};

/// The weight of a run, and the most that the runs of one merge hold at a time.
const BUDGET: usize = 12 << 20;

const ROW: u8 = 0;
const OBJECT: u8 = 1;
const SIDES: u8 = 2;

pub struct Sorter {
    budget: usize,
    /// The violations that are in no run yet.
    unsorted: Vec<Violation>,
    weight: usize,
    /// The weight of the heaviest violation.
    heaviest: usize,
    sorted: SortedViolations,
}

/// They can be read any number of times. Those that are equal in order stay as they came.
#[derive(Clone)]
pub struct SortedViolations {
    spool: Spool,
    runs: Vec<Range<u64>>,
    /// The names of the evidence's columns, to which a record refers by number.
    layouts: Vec<Rc<[String]>>,
}

impl Sorter {
    pub fn new(spool: Spool) -> Self {
        let sorted = SortedViolations { spool, runs: Vec::new(), layouts: Vec::new() };
        Self { budget: BUDGET, unsorted: Vec::new(), weight: 0, heaviest: 0, sorted }
    }

    pub fn add(&mut self, violation: Violation) -> Result<()> {
        let weight = violation.weight();
        self.weight += weight;
        self.heaviest = self.heaviest.max(weight);
        self.unsorted.push(violation);
        if self.weight >= self.budget {
            self.end_run()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<SortedViolations> {
        self.end_run()?;
        // A run that is being read holds a block, a record, and the violation that is made of it.
        let most_runs = (self.budget / (BLOCK_BYTES + 2 * self.heaviest)).max(2);
        let mut sorted = self.sorted;
        while sorted.runs.len() > most_runs {
            for runs in std::mem::take(&mut sorted.runs).chunks(most_runs) {
                sorted.write_run(&mut sorted.merge(runs))?;
            }
        }
        Ok(sorted)
    }

    fn end_run(&mut self) -> Result<()> {
        self.unsorted.sort_by(Violation::order);
        self.weight = 0;
        self.sorted.write_run(&mut self.unsorted.drain(..).map(Ok))
    }
}

impl SortedViolations {
    pub fn iter(&self) -> Merge {
        self.merge(&self.runs)
    }

    fn merge(&self, runs: &[Range<u64>]) -> Merge {
        Merge {
            readers: runs.iter().map(|run| self.spool.read(run.clone())).collect(),
            layouts: self.layouts.clone(),
            heads: Vec::new(),
            to_advance: (0..runs.len()).collect(),
        }
    }

    fn write_run(&mut self, violations: &mut dyn Iterator<Item = Result<Violation>>) -> Result<()> {
        let start = self.spool.end();
        let mut record = Vec::new();
        for violation in violations {
            record.clear();
            self.encode(&violation?, &mut record);
            self.spool.push(&record)?;
        }
        self.runs.push(start..self.spool.end());
        Ok(())
    }

    /// The database's side of a row is left out, since only a marker needs it.
    fn encode(&mut self, violation: &Violation, out: &mut Vec<u8>) {
        put_values(&violation.key, out);
        out.push(violation.severity as u8);
        put_values(&[violation.reason.clone().into()], out);
        match &violation.evidence {
            Evidence::Object(fields) => {
                out.push(OBJECT);
                put_bytes(json::write(fields).as_bytes(), out);
            }
            Evidence::Row { names, values, .. } => {
                out.push(ROW);
                put_number(self.number_of(names), out);
                put_values(values, out);
            }
            Evidence::Sides { names, left, right } => {
                out.push(SIDES);
                put_number(self.number_of(names), out);
                for side in [left, right] {
                    out.push(side.is_some().into());
                    put_values(side.as_deref().unwrap_or_default(), out);
                }
            }
        }
    }

    fn number_of(&mut self, names: &Rc<[String]>) -> u64 {
        let known = self.layouts.iter().rposition(|known| Rc::ptr_eq(known, names) || known == names);
        let number = known.unwrap_or(self.layouts.len());
        if known.is_none() {
            self.layouts.push(names.clone());
        }
        number as u64
    }
}

fn decode(mut record: &[u8], layouts: &[Rc<[String]>]) -> Option<Violation> {
    let bytes = &mut record;
    let key = take_values(bytes);
    let rank = *bytes.split_off_first()?;
    let severity =
        [Severity::Minor, Severity::Major, Severity::Critical].into_iter().find(|own| *own as u8 == rank)?;
    let reason = take_values(bytes).first().and_then(Value::as_str).map(String::from);
    let form = *bytes.split_off_first()?;
    let evidence = if form == OBJECT {
        Evidence::Object(json::parse(str::from_utf8(take_bytes(bytes)).ok()?).ok()?)
    } else {
        let names = layouts.get(take_number(bytes) as usize)?.clone();
        if form == ROW {
            Evidence::Row { names, values: take_values(bytes), side: None }
        } else {
            Evidence::Sides { names, left: take_side(bytes), right: take_side(bytes) }
        }
    };
    Some(Violation { key, severity, reason, evidence })
}

fn take_side(bytes: &mut &[u8]) -> Option<Vec<Value>> {
    let is_present = bytes.split_off_first() == Some(&1);
    let values = take_values(bytes);
    if is_present { Some(values) } else { None }
}

pub struct Merge {
    /// One for each run.
    readers: Vec<SpoolReader>,
    layouts: Vec<Rc<[String]>>,
    /// The first unread violation of each run, with the earliest at the end.
    heads: Vec<Head>,
    /// The runs that have yet to give their next head.
    to_advance: Vec<usize>,
}

struct Head {
    violation: Violation,
    run: usize,
}

impl Merge {
    fn advance(&mut self) -> Result<Option<Violation>> {
        while let Some(run) = self.to_advance.pop() {
            let Some(record) = self.readers[run].next_record()? else { continue };
            let violation = decode(record, &self.layouts)
                .ok_or_else(|| Error::internal("a temporary file is damaged"))?;
            let is_later = |head: &Head| head.violation.order(&violation).then(head.run.cmp(&run)).is_gt();
            let place = self.heads.partition_point(is_later);
            self.heads.insert(place, Head { violation, run });
        }
        let Some(Head { violation, run }) = self.heads.pop() else { return Ok(None) };
        self.to_advance.push(run);
        Ok(Some(violation))
    }
}

impl Iterator for Merge {
    type Item = Result<Violation>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Many have the same place in the order, and differ only in their severity or their names.
    fn violation(number: i64) -> Violation {
        let key = match number % 3 {
            0 => Value::Int(number * 7919 % 23 - 9),
            1 => format!("k{}", number % 5).into(),
            _ => Value::Null,
        };
        let names: Rc<[String]> = [format!("c{}", number % 4)].into();
        let values = vec![Value::Decimal(format!("{}.50", number % 7))];
        let evidence = match number % 3 {
            0 => Evidence::Row { names, values, side: None },
            1 => Evidence::Sides { names, left: None, right: Some(values) },
            _ => Evidence::Object(json::parse(&format!(r#"{{"z": {number}, "a": [1.10]}}"#)).unwrap()),
        };
        let severity = [Severity::Minor, Severity::Major, Severity::Critical][number as usize / 3 % 3];
        Violation { key: vec![key], severity, reason: (number % 2 == 0).then(|| "why".into()), evidence }
    }

    #[test]
    fn however_many_runs_there_are_the_order_is_that_of_one_stable_sort() {
        let mut expected: Vec<_> = (0..500).map(violation).collect();
        expected.sort_by(Violation::order);
        for budget in [1, 2000, 100_000, BUDGET] {
            let mut sorter = Sorter { budget, ..Sorter::new(Spool::new(Box::new(|| None))) };
            for number in 0..500 {
                sorter.add(violation(number)).unwrap();
            }
            let sorted = sorter.finish().unwrap();
            for _ in 0..2 {
                let found: Vec<_> = sorted.iter().map(Result::unwrap).collect();
                assert_eq!(json::write(&found), json::write(&expected), "with a budget of {budget}");
            }
        }
    }
}
