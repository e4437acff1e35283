//! The SQL surface, as data that both adapters register and that the command calls. Postgres also
//! declares it in its install script, and a test keeps the two equal.

use super::SqlType::{Bool, Int, Json, Text};
use super::{Body, Call, Needs, Table, acceptances, catalog, checks, cycles, explain, migrations, triggers};
use crate::cycles::results::StatusRow;
use crate::store::{Alert, HistoryRow};

/// Everything here runs stored SQL or writes, so on SQLite all of it is direct-only.
pub static CALLS: &[Call] = &[
    CHECK,
    OK,
    ASSERT,
    CHECKS,
    FINDINGS,
    DEFINE,
    INSTALL,
    DROP,
    UNINSTALL,
    INVARIANTS,
    PROVE,
    SUGGEST,
    EXPLAIN,
    ACCEPT,
    UNACCEPT,
    ACCEPTED,
    TRIGGERS,
    SUSPEND,
    RESUME,
    RUN,
    REPORT,
    STATUS,
    HISTORY,
    ALERTS,
    CLAIM_ALERTS,
    MARK_DELIVERED,
    DEFER_ALERT,
    MUTE,
    CONFIGURE,
    SCHEDULE,
    UNSCHEDULE,
    MIGRATE_IF_NEEDED,
    MIGRATION_PLAN,
    MIGRATION_PROBES,
    MIGRATIONS,
    JOURNAL_MODE,
    LOCK_HOLDERS,
    LOCK_REPORT,
    CATALOG,
    CATALOG_EXPORT,
    ATTEST,
    ATTEST_REPORT,
];

// Checks

pub const CHECK: Call = Call {
    name: "canary_check",
    parameters: &["id", "options"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(checks::check),
};

pub const OK: Call = Call {
    name: "canary_ok",
    parameters: &["id", "options"],
    required: 1,
    returns: &[Bool],
    needs: Needs::Extension,
    body: Body::Scalar(checks::ok),
};

pub const ASSERT: Call = Call {
    name: "canary_assert",
    parameters: &["id", "options"],
    required: 1,
    returns: &[Bool],
    needs: Needs::Extension,
    body: Body::Scalar(checks::assert),
};

pub const CHECKS: Call = Call {
    name: "canary_checks",
    parameters: &["options"],
    required: 0,
    returns: &[Text, Text, Text, Int, Text, Json],
    needs: Needs::Extension,
    body: Body::Table(&["id", "status", "severity", "violations", "reason", "verdict"], |request| {
        checks::all(request).map(Table::from)
    }),
};

pub const FINDINGS: Call = Call {
    name: "canary_findings",
    parameters: &["id", "options"],
    required: 1,
    returns: &[Json, Text, Text, Json],
    needs: Needs::Extension,
    body: Body::Table(&["key", "severity", "reason", "evidence"], checks::findings),
};

pub const DEFINE: Call = Call {
    name: "canary_define",
    parameters: &["id", "query", "fields"],
    required: 2,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(checks::define),
};

pub const INSTALL: Call = Call {
    name: "canary_install",
    parameters: &["pack"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(checks::install),
};

pub const DROP: Call = Call {
    name: "canary_drop",
    parameters: &["id"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(checks::drop),
};

pub const UNINSTALL: Call = Call {
    name: "canary_uninstall",
    parameters: &["pack"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(checks::uninstall),
};

pub const INVARIANTS: Call = Call {
    name: "canary_invariants",
    parameters: &[],
    required: 0,
    returns: &[Text, Text, Text, Text, Text, Text, Json],
    needs: Needs::Extension,
    body: Body::Table(&["id", "pack", "name", "severity", "kind", "runbook", "definition"], |request| {
        checks::invariants(request).map(Table::from)
    }),
};

pub const PROVE: Call = Call {
    name: "canary_prove",
    parameters: &["check_id", "options"],
    required: 0,
    returns: &[Text, Text, Bool, Text],
    needs: Needs::Extension,
    body: Body::Table(&["id", "example", "ok", "detail"], |request| checks::prove(request).map(Table::from)),
};

pub const SUGGEST: Call = Call {
    name: "canary_suggest",
    parameters: &["options"],
    required: 0,
    returns: &[Text],
    needs: Needs::Extension,
    body: Body::Scalar(checks::suggest),
};

pub const EXPLAIN: Call = Call {
    name: "canary_explain",
    parameters: &["id", "options"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(explain::explain),
};

// Known violations

pub const ACCEPT: Call = Call {
    name: "canary_accept",
    parameters: &["id", "why", "options"],
    required: 2,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(acceptances::accept),
};

pub const UNACCEPT: Call = Call {
    name: "canary_unaccept",
    parameters: &["id"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(acceptances::unaccept),
};

pub const ACCEPTED: Call = Call {
    name: "canary_accepted",
    parameters: &[],
    required: 0,
    returns: &[Text, Json, Text, Text, Text],
    needs: Needs::Extension,
    body: Body::Table(&["id", "key", "why", "accepted_at", "until"], acceptances::list),
};

// Enforcement and tracking

pub const TRIGGERS: Call = Call {
    name: "canary_triggers",
    parameters: &[],
    required: 0,
    returns: &[Text, Text, Text, Json, Text],
    needs: Needs::Extension,
    body: Body::Table(&["id", "mode", "state", "tables", "detail"], triggers::list),
};

pub const SUSPEND: Call = Call {
    name: "canary_suspend",
    parameters: &["why"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(triggers::suspend),
};

pub const RESUME: Call = Call {
    name: "canary_resume",
    parameters: &[],
    required: 0,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(triggers::resume),
};

// Cycles

pub const RUN: Call = Call {
    name: "canary_run",
    parameters: &["options"],
    required: 0,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::run),
};

pub const REPORT: Call = Call {
    name: "canary_report",
    parameters: &["name", "rows_or_error"],
    required: 2,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::report),
};

pub const STATUS: Call = Call {
    name: "canary_status",
    parameters: &["options"],
    required: 0,
    returns: &[Text, Text, Text, Int, Text, Text, Bool, Text, Text, Text],
    needs: Needs::Extension,
    body: Body::Table(&StatusRow::COLUMNS, |request| cycles::status(request).map(Table::from)),
};

pub const HISTORY: Call = Call {
    name: "canary_history",
    parameters: &[],
    required: 0,
    returns: &[Text, Text, Text, Int, Text, Text, Text, Int, Json],
    needs: Needs::Extension,
    body: Body::Table(&HistoryRow::COLUMNS, cycles::history),
};

pub const ALERTS: Call = Call {
    name: "canary_alerts",
    parameters: &[],
    required: 0,
    returns: &[Int, Text, Text, Text, Json, Text, Text, Int],
    needs: Needs::Extension,
    body: Body::Table(&Alert::COLUMNS, cycles::alerts),
};

pub const CLAIM_ALERTS: Call = Call {
    name: "canary_claim_alerts",
    parameters: &["options"],
    required: 0,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::claim_alerts),
};

pub const MARK_DELIVERED: Call = Call {
    name: "canary_mark_delivered",
    parameters: &["id"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::mark_delivered),
};

pub const DEFER_ALERT: Call = Call {
    name: "canary_defer_alert",
    parameters: &["id", "duration"],
    required: 2,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::defer_alert),
};

pub const MUTE: Call = Call {
    name: "canary_mute",
    parameters: &["id", "duration", "why", "options"],
    required: 3,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::mute),
};

pub const CONFIGURE: Call = Call {
    name: "canary_configure",
    parameters: &["settings"],
    required: 0,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::configure),
};

pub const SCHEDULE: Call = Call {
    name: "canary_schedule",
    parameters: &["cron", "options"],
    required: 0,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::schedule),
};

pub const UNSCHEDULE: Call = Call {
    name: "canary_unschedule",
    parameters: &[],
    required: 0,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(cycles::unschedule),
};

// Migrations and locks

pub const MIGRATE_IF_NEEDED: Call = Call {
    name: "migrate_if_needed",
    parameters: &["script", "options"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(migrations::migrate),
};

pub const MIGRATION_PLAN: Call = Call {
    name: "canary_migration_plan",
    parameters: &["script", "options"],
    required: 1,
    returns: &[Int, Text, Text, Bool, Text, Text],
    needs: Needs::Extension,
    body: Body::Table(&crate::migrate::PLAN_COLUMNS, |request| migrations::plan(request).map(Table::from)),
};

pub const MIGRATION_PROBES: Call = Call {
    name: "canary_migration_probes",
    parameters: &["script", "options"],
    required: 1,
    returns: &[Text],
    needs: Needs::Connection,
    body: Body::Scalar(migrations::probes),
};

pub const MIGRATIONS: Call = Call {
    name: "canary_migrations",
    parameters: &[],
    required: 0,
    returns: &[Text, Text, Text],
    needs: Needs::Extension,
    body: Body::Table(&["name", "sha256", "applied_at"], |request| {
        migrations::recorded(request).map(Table::from)
    }),
};

pub const JOURNAL_MODE: Call = Call {
    name: "canary_journal_mode",
    parameters: &["mode", "options"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(migrations::journal_mode),
};

pub const LOCK_HOLDERS: Call = Call {
    name: "canary_lock_holders",
    parameters: &[],
    required: 0,
    returns: &[Int, Text, Text, Text, Bool, Bool, Json],
    needs: Needs::Connection,
    body: Body::Table(&crate::engine::locks::COLUMNS, |request| {
        migrations::lock_holders(request).map(Table::from)
    }),
};

pub const LOCK_REPORT: Call = Call {
    name: "canary_lock_report",
    parameters: &[],
    required: 0,
    returns: &[Json],
    needs: Needs::Connection,
    body: Body::Scalar(migrations::lock_report),
};

// The catalog

pub const CATALOG: Call = Call {
    name: "canary_catalog",
    parameters: &["options"],
    required: 0,
    returns: &[Text, Text, Json],
    needs: Needs::Connection,
    body: Body::Table(&["artifact", "key", "fields"], |request| catalog::list(request).map(Table::from)),
};

pub const CATALOG_EXPORT: Call = Call {
    name: "canary_catalog_export",
    parameters: &["options"],
    required: 0,
    returns: &[Json],
    needs: Needs::Connection,
    body: Body::Scalar(catalog::export),
};

pub const ATTEST: Call = Call {
    name: "canary_attest",
    parameters: &["declaration", "options"],
    required: 1,
    returns: &[Text, Text, Text, Text, Json, Json],
    needs: Needs::Extension,
    body: Body::Table(&crate::catalog::attest::COLUMNS, |request| catalog::attest(request).map(Table::from)),
};

pub const ATTEST_REPORT: Call = Call {
    name: "canary_attest_report",
    parameters: &["declaration", "options"],
    required: 1,
    returns: &[Json],
    needs: Needs::Extension,
    body: Body::Scalar(catalog::report),
};
