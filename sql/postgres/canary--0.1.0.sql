\echo Use "CREATE EXTENSION canary" to load this file. \quit

-- Only pg_catalog is searched, so that nothing planted in the target schema runs as a superuser.
SET LOCAL search_path = pg_catalog, pg_temp;

-- State ------------------------------------------------------------------------------------------
--
-- No role is granted anything on the tables. Each role works through the views named own_*, which
-- show its rows alone and hide the owner column, so it can neither see nor plant another's. Unlike
-- row-level security, that leaves pg_dump working for a member of pg_read_all_data.
-- Times are microseconds since the Unix epoch, as they are on SQLite.

CREATE SCHEMA canary;
GRANT USAGE ON SCHEMA canary TO PUBLIC;
COMMENT ON SCHEMA canary IS 'State of the canary extension. Use the canary_* functions and views.';

CREATE TABLE canary.state (
    owner regrole PRIMARY KEY,
    format integer NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    generation bigint NOT NULL DEFAULT 0,
    last_alert bigint NOT NULL DEFAULT 0,
    pruned_at bigint,
    settings text NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE canary.state IS 'The format of a role''s state, and its counters. Writers lock this row.';

CREATE TABLE canary.packs (
    owner regrole,
    key text COLLATE "C",
    name text NOT NULL,
    definition text NOT NULL,
    PRIMARY KEY (owner, key)
);
COMMENT ON TABLE canary.packs IS 'What the checks of an installed pack share, as JSON, by lower-case name.';

CREATE TABLE canary.checks (
    owner regrole,
    key text COLLATE "C",
    id text NOT NULL,
    pack text COLLATE "C",
    definition text NOT NULL,
    search_path text,
    observer boolean NOT NULL,
    PRIMARY KEY (owner, key)
);
COMMENT ON TABLE canary.checks IS 'Installed checks, as JSON, by lower-case id.';
CREATE INDEX observers ON canary.checks (owner, pack) WHERE observer;

CREATE TABLE canary.records (
    owner regrole,
    key text COLLATE "C" NOT NULL,
    id text NOT NULL,
    status text NOT NULL,
    severity text NOT NULL,
    violations bigint NOT NULL,
    reason text,
    first_at bigint NOT NULL,
    checked_at bigint NOT NULL,
    cycles bigint NOT NULL,
    verdict text NOT NULL,
    generation bigint NOT NULL,
    since bigint NOT NULL,
    signature text NOT NULL,
    tracking text NOT NULL,
    PRIMARY KEY (owner, key)
);
COMMENT ON TABLE canary.records IS 'The latest verdict of each check, its current run of equal verdicts, its markers and what was last alerted.';

CREATE TABLE canary.history (
    owner regrole,
    key text COLLATE "C" NOT NULL,
    run bigint NOT NULL,
    id text NOT NULL,
    status text NOT NULL,
    severity text NOT NULL,
    violations bigint NOT NULL,
    reason text,
    first_at bigint NOT NULL,
    checked_at bigint NOT NULL,
    cycles bigint NOT NULL,
    verdict text NOT NULL,
    PRIMARY KEY (owner, key, run)
);
COMMENT ON TABLE canary.history IS 'Runs of equal verdicts that have ended.';

CREATE TABLE canary.alerts (
    owner regrole,
    id bigint NOT NULL,
    check_id text NOT NULL,
    kind text NOT NULL,
    severity text NOT NULL,
    payload text NOT NULL,
    created_at bigint NOT NULL,
    delivered_at bigint,
    claimed_until bigint,
    attempts bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (owner, id)
);
COMMENT ON TABLE canary.alerts IS 'The outbox.';
CREATE INDEX undelivered ON canary.alerts (owner, id) WHERE delivered_at IS NULL;

CREATE TABLE canary.reports (
    owner regrole,
    key text COLLATE "C" NOT NULL,
    observed_at bigint NOT NULL,
    content text,
    error text,
    PRIMARY KEY (owner, key)
);
COMMENT ON TABLE canary.reports IS 'The last reported reading of each fact: its declared columns as JSON, or an error.';

CREATE TABLE canary.memories (
    owner regrole,
    key text COLLATE "C" NOT NULL,
    remembered_at bigint NOT NULL,
    content text NOT NULL,
    PRIMARY KEY (owner, key)
);
COMMENT ON TABLE canary.memories IS 'The rows that each check remembers, as JSON.';

CREATE TABLE canary.mutes (
    owner regrole,
    key text COLLATE "C" NOT NULL,
    until bigint NOT NULL,
    why text NOT NULL,
    PRIMARY KEY (owner, key)
);
COMMENT ON TABLE canary.mutes IS 'Checks that raise no alert for now.';

DO $$
DECLARE
    me CONSTANT text := 'to_regrole(quote_ident(CURRENT_USER))';
    t record;
    grantee text;
BEGIN
    FOR t IN
        SELECT c.oid, c.relname, string_agg(quote_ident(a.attname), ', ' ORDER BY a.attnum) AS columns
        FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace = 'canary'::regnamespace::oid AND c.relkind = 'r' AND a.attnum > 1
        GROUP BY c.oid, c.relname
    LOOP
        EXECUTE format('ALTER TABLE canary.%I ALTER owner SET DEFAULT %s', t.relname, me);
        EXECUTE format(
            'CREATE VIEW canary.own_%1$s WITH (security_barrier) AS
                 SELECT %2$s FROM canary.%1$s WHERE owner::oid = %3$s::oid;
             COMMENT ON VIEW canary.own_%1$s IS ''The rows of canary.%1$s that the current role owns.''',
            t.relname, t.columns, me);
        -- ALTER DEFAULT PRIVILEGES may have granted something on what was just made.
        FOR grantee IN
            SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
            FROM pg_class c, aclexplode(c.relacl) acl
            WHERE c.oid = t.oid AND acl.grantee <> c.relowner
        LOOP
            EXECUTE format('REVOKE ALL ON canary.%1$s, canary.own_%1$s FROM %2$s', t.relname, grantee);
        END LOOP;
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON canary.own_%s TO PUBLIC', t.relname);
        PERFORM pg_extension_config_dump(t.oid::regclass, ''::text);
    END LOOP;
END
$$;

-- Calls ------------------------------------------------------------------------------------------
--
-- All run with the caller's rights. None is STRICT: a NULL argument is an error, not a NULL verdict.
-- An argument written as json below exists once as text and once as jsonb.

DO $$
DECLARE
    home CONSTANT regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'canary');
    f record;
    signature text;
BEGIN
    FOR f IN SELECT * FROM (VALUES
        ('canary_check', ARRAY['id text', 'id text, options json'], 'jsonb',
         'Judges one check under one snapshot, and returns its verdict.'),
        ('canary_ok', ARRAY['id text', 'id text, options json'], 'boolean',
         'True only if the check passes.'),
        ('canary_assert', ARRAY['id text', 'id text, options json'], 'boolean',
         'Raises unless the check passes. It sees this transaction''s writes, so it can guard a COMMIT.'),
        ('canary_checks', ARRAY['', 'options json'],
         'TABLE (id text, status text, severity text, violations bigint, reason text, verdict jsonb)',
         'Judges every installed check under one snapshot.'),
        ('canary_findings', ARRAY['id text', 'id text, options json'],
         'TABLE (key jsonb, severity text, reason text, evidence jsonb)',
         'Every violation of one check. Raises if the check can''t be judged.'),
        ('canary_define', ARRAY['id text, query text', 'id text, query text, fields json'], 'jsonb',
         'Adds or replaces one check.'),
        ('canary_install', ARRAY['pack json'], 'jsonb',
         'Installs a bundled pack by name, or a pack from its TOML or JSON text.'),
        ('canary_drop', ARRAY['id text'], 'jsonb',
         'Removes one installed check.'),
        ('canary_uninstall', ARRAY['pack text'], 'jsonb',
         'Removes a pack and its checks.'),
        ('canary_invariants', ARRAY[''],
         'TABLE (id text, pack text, name text, severity text, kind text, runbook text, definition jsonb)',
         'The current role''s installed checks.'),
        ('canary_prove', ARRAY['', 'check_id text', 'check_id text, options json'],
         'TABLE (id text, example text, ok boolean, detail text)',
         'Judges checks on their examples, without reading or writing any real row.'),
        ('canary_suggest', ARRAY['', 'options json'], 'text',
         'A starter pack for the live schema and data, as TOML.'),
        ('canary_run', ARRAY['', 'options json'], 'jsonb',
         'One cycle: judges every check under one snapshot, records the verdicts, and raises alerts.'),
        ('canary_report', ARRAY['name text, rows_or_error json'], 'jsonb',
         'Stores a fact with its time, for later calls.'),
        ('canary_status', ARRAY['', 'options json'],
         'TABLE (id text, status text, severity text, violations bigint, since text, checked_at text,
                 stale boolean, reason text, muted_until text, muted_why text)',
         'The latest recorded verdict of each installed check, and whether it is stale.'),
        ('canary_history', ARRAY[''],
         'TABLE (id text, status text, severity text, violations bigint, reason text, since text,
                 checked_at text, cycles bigint, verdict jsonb)',
         'Recorded verdicts, as runs of equal ones.'),
        ('canary_alerts', ARRAY[''],
         'TABLE (id bigint, check_id text, kind text, severity text, payload jsonb, created_at text,
                 delivered_at text, attempts bigint)',
         'The outbox of alerts.'),
        ('canary_claim_alerts', ARRAY['', 'options json'], 'jsonb',
         'Leases undelivered alerts to this caller.'),
        ('canary_mark_delivered', ARRAY['id bigint'], 'jsonb',
         'Marks an alert delivered.'),
        ('canary_defer_alert', ARRAY['id bigint, duration text'], 'jsonb',
         'Puts off the next attempt to deliver an alert.'),
        ('canary_mute', ARRAY['id text, duration text, why text', 'id text, duration text, why text, options json'], 'jsonb',
         'Holds back a check''s alerts for a time. Its status stays true.'),
        ('canary_configure', ARRAY['', 'settings json'], 'jsonb',
         'Shows or changes retention and staleness.'),
        ('canary_schedule', ARRAY['', 'cron text', 'cron text, options json'], 'jsonb',
         'Schedules canary_run with pg_cron, as the current role.'),
        ('canary_unschedule', ARRAY[''], 'jsonb',
         'Removes the job that canary_schedule made.'),
        ('migrate_if_needed', ARRAY['script text', 'script text, options json'], 'jsonb',
         'Finds out, with no side effect, whether a script has work to do. With {"apply": true}, does it.'),
        ('canary_migration_plan', ARRAY['script text', 'script text, options json'],
         'TABLE ("position" bigint, sql text, probe text, needed boolean, lock text, note text)',
         'Each statement of a script, its probe, whether it is needed, and the lock that it would take.'),
        ('canary_migration_probes', ARRAY['script text', 'script text, options json'], 'text',
         'A script''s probes as plain SQL, for use without the extension.'),
        ('canary_journal_mode', ARRAY['mode text', 'mode text, options json'], 'jsonb',
         'For SQLite; here it only says so.'),
        ('canary_lock_holders', ARRAY[''],
         'TABLE (pid bigint, command text, lock text, object text, granted boolean, is_self boolean, blocked_by jsonb)',
         'Who holds and who awaits locks in this database.'),
        ('canary_lock_report', ARRAY[''], 'jsonb',
         'The rows of canary_lock_holders, as JSON.'),
        ('canary_catalog', ARRAY['', 'options json'], 'TABLE (artifact text, key text, fields jsonb)',
         'The live schema in canonical form.'),
        ('canary_catalog_export', ARRAY['', 'options json'], 'jsonb',
         'The declaration of the live schema.'),
        ('canary_attest',
         ARRAY['declaration json', 'declaration json, options json', 'declaration jsonb, options text', 'declaration text, options jsonb'],
         'TABLE (artifact text, key text, problem text, field text, declared jsonb, observed jsonb)',
         'The differences between the live schema and a declaration.'),
        ('canary_attest_report',
         ARRAY['declaration json', 'declaration json, options json', 'declaration jsonb, options text', 'declaration text, options jsonb'],
         'jsonb',
         'Those differences, with the ones that are accepted and what is declared only.')
    ) AS calls (name, signatures, result, comment)
    LOOP
        FOR signature IN
            SELECT DISTINCT regexp_replace(s, ' json\M', spelling, 'g')
            FROM unnest(f.signatures) s, (VALUES (' text'), (' jsonb')) AS json (spelling)
        LOOP
            EXECUTE format(
                'CREATE FUNCTION %5$s.%1$I(%2$s) RETURNS %3$s LANGUAGE c AS ''MODULE_PATHNAME'', ''canary_call'';
                 COMMENT ON FUNCTION %5$s.%1$I(%2$s) IS %4$L',
                f.name, signature, f.result, f.comment, home);
        END LOOP;
        -- A table function that needs no argument is a view too, as it is on SQLite.
        IF f.signatures[1] = '' AND f.result LIKE 'TABLE%' THEN
            EXECUTE format(
                'CREATE VIEW %3$s.%1$I AS SELECT * FROM %3$s.%1$I();
                 GRANT SELECT ON %3$s.%1$I TO PUBLIC;
                 COMMENT ON VIEW %3$s.%1$I IS %2$L',
                f.name, f.comment, home);
        END IF;
    END LOOP;
END
$$;

-- Helpers for check SQL --------------------------------------------------------------------------

DO $$
DECLARE
    home CONSTANT regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'canary');
    f record;
    signature text;
BEGIN
    FOR f IN SELECT * FROM (VALUES
        ('canary_version', ARRAY[''], 'text STABLE',
         'The version of the canary library.'),
        ('canary_now', ARRAY[''], 'double precision STABLE',
         'The clock of the check that is running, in Unix seconds.'),
        ('canary_epoch', ARRAY['ts text', 'ts anyelement'], 'double precision IMMUTABLE',
         'Unix seconds from any ordinary spelling or type of a time; NULL if it is unreadable.'),
        ('canary_age', ARRAY['ts text', 'ts anyelement'], 'double precision STABLE',
         'Seconds from a time to the clock of the check that is running; NULL if it is unreadable.'),
        ('canary_iso', ARRAY['ts text', 'ts anyelement'], 'text IMMUTABLE',
         'A time, or Unix seconds, as RFC 3339 text in UTC.'),
        ('canary_json_valid', ARRAY['document text', 'document anyelement'], 'boolean IMMUTABLE',
         'Whether the text is JSON.'),
        ('canary_json_remove', ARRAY['document text, path text', 'document anyelement, path text'], 'text IMMUTABLE',
         'The JSON text without what the path names.'),
        ('canary_match', ARRAY['subject text, regex text', 'subject anyelement, regex text'], 'boolean IMMUTABLE',
         'Whether the regular expression matches, with the same syntax on both engines.'),
        ('canary_observed_at', ARRAY['fact text'], 'double precision STABLE',
         'When a fact of the running check was observed, in Unix seconds; NULL unless it is up.'),
        ('canary_fact_source', ARRAY['fact text'], 'text STABLE',
         'Where a fact of the running check came from; NULL unless it is up.')
    ) AS helpers (name, signatures, result, comment)
    LOOP
        FOREACH signature IN ARRAY f.signatures LOOP
            EXECUTE format(
                'CREATE FUNCTION %5$s.%1$I(%2$s) RETURNS %3$s STRICT PARALLEL SAFE
                     LANGUAGE c AS ''MODULE_PATHNAME'', ''canary_helper'';
                 COMMENT ON FUNCTION %5$s.%1$I(%2$s) IS %4$L',
                f.name, signature, f.result, f.comment, home);
        END LOOP;
    END LOOP;
END
$$;
