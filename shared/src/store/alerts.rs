//! The table of alerts, which is the outbox.

use serde::{Deserialize, Serialize};

use super::columns::MaybeDamaged;
use super::{JsonText, Store};
use crate::base::time::Instant;
use crate::base::{Result, Value, json};
use crate::engine::rows::Decoded;
use crate::engine::state::OutboxQueues;
use crate::model::alert_state::AlertKind;
use crate::model::pack::Severity;

/// The first undelivered alert of each check, where the outbox has no index for that.
const FIRSTS_BY_SCAN: &str = "(SELECT id, claimed_until FROM @alerts
    WHERE id IN (SELECT min(id) FROM @alerts WHERE delivered_at IS NULL GROUP BY check_id))";
const IS_NOT_LEASED: &str = "(claimed_until IS NULL OR claimed_until <= $1)";
/// A claim passes over this many alerts that wait for an earlier one, before it goes from check to check.
const LOOK_AHEAD: usize = 32;
/// If no more checks than this have undelivered alerts, a claim goes from check to check at once.
const FEW_CHECKS: usize = 4;
/// An outbox is indexed once it has had more alerts than this.
const LONG_OUTBOX: i64 = 100;

/// An alert, as a cycle returns it and as `canary_alerts` lists it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Alert {
    /// `None` if no outbox could take it. Whoever ran the cycle must then deliver it.
    pub id: Option<i64>,
    pub check_id: String,
    pub kind: AlertKind,
    pub severity: Severity,
    /// It reads as a `Payload`, unless it is damaged.
    pub payload: JsonText,
    /// It is missing only if it is damaged.
    pub created_at: Option<Instant>,
    pub delivered_at: Option<Instant>,
    /// How often it has been handed to a deliverer.
    pub attempts: i64,
}

impl Alert {
    pub(crate) const COLUMNS: [&str; 8] =
        ["id", "check_id", "kind", "severity", "payload", "created_at", "delivered_at", "attempts"];

    /// In the order of [`Self::COLUMNS`].
    pub(crate) fn into_values(self) -> Vec<Value> {
        vec![
            self.id.into(),
            self.check_id.into(),
            self.kind.name().into(),
            self.severity.name().into(),
            self.payload.into(),
            self.created_at.into(),
            self.delivered_at.into(),
            self.attempts.into(),
        ]
    }
}

#[derive(Deserialize)]
struct AlertRow {
    id: i64,
    check_id: MaybeDamaged<String>,
    kind: MaybeDamaged<AlertKind>,
    severity: MaybeDamaged<Severity>,
    payload: MaybeDamaged<String>,
    created_at: MaybeDamaged<Instant>,
    delivered_at: MaybeDamaged<Instant>,
    attempts: MaybeDamaged<i64>,
}

impl From<AlertRow> for Alert {
    /// A damaged alert is still delivered, and is never taken for good news.
    fn from(row: AlertRow) -> Self {
        Self {
            id: Some(row.id),
            check_id: row.check_id.or_default(),
            kind: row.kind.or(AlertKind::Fired),
            severity: row.severity.or_default(),
            payload: JsonText(row.payload.or_default()),
            created_at: row.created_at.0,
            delivered_at: row.delivered_at.0,
            attempts: row.attempts.or(0),
        }
    }
}

/// Any role can listen for this, so the evidence stays in the outbox.
#[derive(Serialize)]
struct Notice<'a> {
    id: Option<i64>,
    check_id: &'a str,
    kind: AlertKind,
    severity: Severity,
}

impl Store<'_> {
    fn select_alerts(&self, clauses: &str, params: &[Value]) -> Result<Vec<Alert>> {
        let sql = format!("SELECT {} FROM @alerts {clauses}", Alert::COLUMNS.join(", "));
        Ok(self.query::<AlertRow>(&sql, params)?.into_iter().map(Alert::from).collect())
    }

    /// Oldest first.
    pub fn alerts(&self, receive: &mut dyn FnMut(Alert) -> Result<()>) -> Result<()> {
        let sql = format!("SELECT {} FROM @alerts ORDER BY id", Alert::COLUMNS.join(", "));
        self.stream(&sql, &mut Decoded::new(&mut |row: AlertRow| receive(row.into())))
    }

    pub fn alert(&self, id: i64) -> Result<Option<Alert>> {
        Ok(self.select_alerts("WHERE id = $1", &[id.into()])?.pop())
    }

    /// The id of each check's oldest undelivered alert, unless it is leased. Oldest first.
    pub fn due_alerts(&self, now: Instant, limit: u16) -> Result<Vec<i64>> {
        let firsts = match self.db().engine().outbox_queues(self.db(), &self.connection.location)? {
            Some(queues) if self.has_few_checks(&queues)? => queues.firsts,
            Some(queues) => match self.due_at_front(&queues, now, limit.into())? {
                Some(due) => return Ok(due),
                None => queues.firsts,
            },
            None => FIRSTS_BY_SCAN,
        };
        let sql = format!("SELECT id FROM {firsts} AS firsts WHERE {IS_NOT_LEASED} ORDER BY id LIMIT $2");
        self.query(&sql, &[now.micros().into(), i64::from(limit).into()])
    }

    /// Their alerts may be many, and nearly all at the front of the queue would then be passed over.
    fn has_few_checks(&self, queues: &OutboxQueues) -> Result<bool> {
        let sql = format!("SELECT id FROM {} AS firsts LIMIT {}", queues.firsts, FEW_CHECKS + 1);
        Ok(self.query::<i64>(&sql, &[])?.len() <= FEW_CHECKS)
    }

    /// `None` if the front of the queue has too few, and more may be behind it.
    fn due_at_front(&self, queues: &OutboxQueues, now: Instant, limit: usize) -> Result<Option<Vec<i64>>> {
        #[derive(Deserialize)]
        struct Queued {
            id: i64,
            is_first: bool,
        }
        let length = limit + LOOK_AHEAD;
        // The queue has its order, and to ask for it again would make Postgres plan for reading it all.
        let sql = format!("SELECT id, is_first FROM {} AS queue WHERE {IS_NOT_LEASED} LIMIT $2", queues.all);
        let front: Vec<Queued> = self.query(&sql, &[now.micros().into(), (length as i64).into()])?;
        let due: Vec<_> =
            front.iter().filter(|queued| queued.is_first).map(|queued| queued.id).take(limit).collect();
        if due.len() < limit && front.len() == length {
            return Ok(None);
        }
        Ok(Some(due))
    }

    /// A short outbox is read quickly as it is, and is spared the change of schema.
    pub fn index_long_outbox(&self) -> Result<()> {
        let engine = self.db().engine();
        let is_long = self.head.as_ref().is_some_and(|head| head.last_alert > LONG_OUTBOX);
        if is_long && engine.outbox_queues(self.db(), &self.connection.location)?.is_none() {
            engine.index_outbox(self.db(), &self.connection.location)?;
        }
        Ok(())
    }

    /// When the first lease of an undelivered alert ends.
    pub fn next_lease_end(&self, now: Instant) -> Result<Option<Instant>> {
        let sql = "SELECT min(claimed_until) FROM @alerts WHERE delivered_at IS NULL AND claimed_until > $1";
        Ok(self.query::<MaybeDamaged<Instant>>(sql, &[now.micros().into()])?.pop().and_then(|end| end.0))
    }

    /// `None` if there is no such alert.
    pub fn is_delivered(&self, id: i64) -> Result<Option<bool>> {
        Ok(self.query("SELECT delivered_at IS NOT NULL FROM @alerts WHERE id = $1", &[id.into()])?.pop())
    }

    /// Stores a new alert, which has its id, and announces it.
    pub fn add_alert(&self, alert: &Alert) -> Result<()> {
        let sql = "INSERT INTO @alerts (id, check_id, kind, severity, payload, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6)";
        let params = [
            alert.id.into(),
            alert.check_id.as_str().into(),
            alert.kind.name().into(),
            alert.severity.name().into(),
            alert.payload.clone().into(),
            alert.created_at.map(Instant::micros).into(),
        ];
        self.execute(sql, &params)?;
        let notice =
            Notice { id: alert.id, check_id: &alert.check_id, kind: alert.kind, severity: alert.severity };
        self.db().engine().announce_alert(self.db(), &json::write(&notice))
    }

    /// Counts an attempt to deliver the alert, and keeps other deliverers from it for a while.
    pub fn lease_alert(&self, alert: &mut Alert, until: Instant) -> Result<()> {
        let sql = "UPDATE @alerts SET claimed_until = $2, attempts = attempts + 1 WHERE id = $1";
        self.execute(sql, &[alert.id.into(), until.micros().into()])?;
        alert.attempts = alert.attempts.saturating_add(1);
        Ok(())
    }

    pub fn move_lease_end(&self, id: i64, until: Instant) -> Result<()> {
        self.execute(
            "UPDATE @alerts SET claimed_until = $2 WHERE id = $1",
            &[id.into(), until.micros().into()],
        )
    }

    pub fn mark_delivered(&self, id: i64, now: Instant) -> Result<()> {
        self.execute("UPDATE @alerts SET delivered_at = $2 WHERE id = $1", &[id.into(), now.micros().into()])
    }
}
