//! Finds the rules of a call that can share a scan, and runs it before any of them is judged.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::scan::{Finding, Scan, Subject};
use crate::base::error::survivable;
use crate::base::{Kind, Result, json};
use crate::checks::compose::Composer;
use crate::checks::substitutes::TableSubstitutes;
use crate::checks::{LiveInputs, Purpose};
use crate::model::pack::Rule;
use crate::store::Entry;

/// Each takes up to three columns, of which Postgres allows 1,664.
const MOST_AT_ONCE: usize = 250;

/// By a check's key: its finding, and its share of the time in milliseconds.
#[derive(Default)]
pub struct Scanned(RefCell<BTreeMap<String, (Finding, f64)>>);

impl Scanned {
    pub(super) fn take(&self, entry: &Entry) -> Option<(Finding, f64)> {
        self.0.borrow_mut().remove(&entry.key())
    }
}

type Member<'a> = (&'a Entry, Rule<'a>);

impl LiveInputs<'_> {
    /// A rule that is left without a finding is judged by itself, and so meets only its own errors.
    pub(in crate::checks) fn share_scans(&self, entries: &[Entry], purpose: Purpose) -> Result<()> {
        let mut groups: BTreeMap<_, Vec<Member>> = BTreeMap::new();
        for entry in entries.iter().filter(|entry| entry.damage.is_none()) {
            let (check, shared) = (&entry.check, &entry.shared);
            let reads_only_tables = check.uses().next().is_none() && check.memory.is_none();
            if let Some(rule) = check.rule().ok().flatten().filter(|_| reads_only_tables)
                && let Ok(table) = rule.table(self.store.db.dialect())
            {
                // Names mean the same in two packs only if neither defines any.
                let defines = !(shared.views.is_empty()
                    && shared.params.is_empty()
                    && shared.optional_columns.is_empty());
                let pack = defines.then_some((&entry.pack, entry.installed));
                groups.entry((table, json::write(&entry.search_path), pack)).or_default().push((entry, rule));
            }
        }
        for group in
            groups.values().flat_map(|group| group.chunks(MOST_AT_ONCE)).filter(|group| group.len() > 1)
        {
            let Some(kind) = self.try_scan(group, purpose, false)? else { continue };
            if matches!(kind, Kind::Busy | Kind::Timeout | Kind::MissingTable) {
                continue;
            }
            let mut sound = Vec::new();
            for member in group {
                sound.extend(self.try_scan(&[*member], purpose, true)?.is_none().then_some(*member));
            }
            if (2..group.len()).contains(&sound.len()) {
                self.try_scan(&sound, purpose, false)?;
            }
        }
        Ok(())
    }

    /// The kind of error that spoiled the scan, if one did.
    fn try_scan(&self, group: &[Member], purpose: Purpose, is_dry: bool) -> Result<Option<Kind>> {
        Ok(survivable(self.scan(group, purpose, is_dry))?.err().map(|error| error.kind))
    }

    fn scan(&self, group: &[Member], purpose: Purpose, is_dry: bool) -> Result<()> {
        let (start, entry) = (std::time::Instant::now(), group[0].0);
        let sandbox = &self.sandbox(entry)?;
        let (overlay, params) = (&TableSubstitutes::new(sandbox, &entry.shared, None)?, &self.params(entry));
        let composer =
            &Composer { db: self.store.db, session: self.session, entry, readings: &[], overlay, params };
        let mut subjects: Vec<_> = group
            .iter()
            .map(|(entry, rule)| Subject::new(&entry.check, *rule, self.keep(entry, purpose)))
            .collect();
        sandbox.enter(self.context(composer), || Scan { composer, sandbox, is_dry }.judge(&mut subjects))?;
        // A note about a missing column belongs to some of them, and only judging each can tell which.
        if !is_dry && overlay.notes().is_empty() {
            let share = (start.elapsed().as_micros() / group.len() as u128) as f64 / 1000.0;
            let findings = group
                .iter()
                .zip(subjects)
                .map(|((entry, _), subject)| (entry.key(), (subject.finding, share)));
            self.scanned.0.borrow_mut().extend(findings);
        }
        Ok(())
    }
}
