//! Finds the rules of a call that can share a scan, and runs it before any of them is judged.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::scan::{Extent, RuleFinding, Scan, ScannedRule};
use super::text::RuleSql;
use crate::base::error::survivable;
use crate::base::{Dialect, Kind, Result, json};
use crate::checks::LiveInputs;
use crate::checks::compose::Composer;
use crate::checks::inputs::Inputs;
use crate::model::pack::kinds::Rule;
use crate::sql::Relation;
use crate::store::Entry;

/// Each takes up to three columns, of which Postgres allows 1,664.
const MOST_AT_ONCE: usize = 250;
/// The most that the violations of all shared scans may weigh, since they are held at once. Past that,
/// rules are judged one by one.
const ROOM: usize = 24 << 20;

pub struct SharedFinding {
    pub(super) finding: RuleFinding,
    /// The rule's share of the scan's time.
    pub(super) duration_ms: f64,
}

/// By a check's key.
#[derive(Default)]
pub struct SharedFindings(RefCell<BTreeMap<String, SharedFinding>>);

impl SharedFindings {
    pub fn take(&self, entry: &Entry) -> Option<SharedFinding> {
        self.0.borrow_mut().remove(&entry.key())
    }
}

#[derive(Clone, Copy)]
struct Member<'a> {
    entry: &'a Entry,
    rule: &'a Rule,
    /// How many violations to keep.
    keep: usize,
}

/// Rules can share a scan if these are equal, since every name then means the same to them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    table: Relation,
    search_path: String,
    /// The pack's name and whether it is installed; `None` if it gives no name a meaning.
    pack: Option<(&'a Option<String>, bool)>,
}

impl<'a> Group<'a> {
    /// `None` if the rule must be scanned alone.
    fn of(entry: &'a Entry, rule: &Rule, dialect: Dialect) -> Option<Self> {
        let check = &entry.check;
        let has_own_relations =
            !check.uses().is_empty() || !check.own_facts().is_empty() || check.memory().is_some();
        if has_own_relations || entry.damage.is_some() {
            return None;
        }
        Some(Self {
            table: RuleSql::new(rule, dialect).relation().ok()?,
            search_path: json::write(&entry.search_path),
            pack: if entry.scope().defines_names() { Some((&entry.pack, entry.is_installed)) } else { None },
        })
    }
}

/// Leaves its findings with `inputs`. A rule that gets none is judged by itself, and so meets only
/// its own errors. `keep` says how many violations each needs.
pub fn share_scans(inputs: &LiveInputs, entries: &[Entry], keep: &dyn Fn(&Entry) -> usize) -> Result<()> {
    if entries.len() < 2 {
        return Ok(());
    }
    let mut groups: BTreeMap<Group, Vec<Member>> = BTreeMap::new();
    for entry in entries {
        if let Some(rule) = entry.check.as_rule()
            && let Some(group) = Group::of(entry, rule, inputs.store.db().dialect())
        {
            groups.entry(group).or_default().push(Member { entry, rule, keep: keep(entry) });
        }
    }
    let mut room = ROOM;
    for members in groups.values().flat_map(|members| members.chunks(MOST_AT_ONCE)) {
        if members.len() > 1 {
            scan_sound_members(inputs, members, &mut room)?;
        }
    }
    Ok(())
}

/// If the scan for all of them fails, tries once more without those that don't compile.
fn scan_sound_members(inputs: &LiveInputs, members: &[Member], room: &mut usize) -> Result<()> {
    let Err(error) = survivable(scan(inputs, members, Extent::AllRows, room))? else { return Ok(()) };
    if error.kind.is_busy() || matches!(error.kind, Kind::Timeout | Kind::MissingTable) {
        return Ok(());
    }
    let mut sound = Vec::new();
    for member in members {
        if survivable(scan(inputs, &[*member], Extent::NoRows, room))?.is_ok() {
            sound.push(*member);
        }
    }
    if sound.len() > 1 && sound.len() < members.len() {
        // If this fails too, each is judged alone and reports its own error.
        let _ = survivable(scan(inputs, &sound, Extent::AllRows, room))?;
    }
    Ok(())
}

/// What it leaves with `inputs` is taken from `room`.
fn scan(inputs: &LiveInputs, members: &[Member], extent: Extent, room: &mut usize) -> Result<()> {
    let start = std::time::Instant::now();
    let first = members[0].entry;
    let sandbox = inputs.sandbox(first.search_path.as_ref())?;
    let composer = Composer::new(inputs, first, &sandbox, &[]);
    let mut rules: Vec<_> = members
        .iter()
        .map(|member| ScannedRule::new(&member.entry.check, member.rule, composer.dialect(), member.keep))
        .collect();
    composer.enter(|| Scan { composer: &composer, extent, room: *room }.judge(&mut rules))?;
    // A note or a caveat belongs to some of them, and only judging each can tell which.
    if extent == Extent::NoRows || !composer.take_notes().is_empty() || !composer.caveats.is_empty() {
        return Ok(());
    }
    let duration_ms = (start.elapsed().as_micros() / members.len() as u128) as f64 / 1000.0;
    let mut findings = inputs.shared_findings.0.borrow_mut();
    for (member, rule) in members.iter().zip(rules) {
        *room = room.saturating_sub(rule.finding.collector.whole_weight());
        findings.insert(member.entry.key(), SharedFinding { finding: rule.finding, duration_ms });
    }
    Ok(())
}
