\echo Use "ALTER EXTENSION canary UPDATE" to load this file. \quit

-- Only pg_catalog is searched, so that nothing planted in the target schema runs as a superuser.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Accepted keys ----------------------------------------------------------------------------------
--
-- The table and its view are made as those of 0.1 were, and the next section then treats them all alike.

CREATE TABLE canary.acceptances (
    owner regrole,
    key text COLLATE "C",
    place bigint,
    why text NOT NULL,
    accepted_at bigint NOT NULL,
    until bigint,
    content bytea NOT NULL,
    PRIMARY KEY (owner, key, place)
);
COMMENT ON TABLE canary.acceptances IS
    'A row for each call of canary_accept. content has its keys, packed, each with the number of its violations.';
CREATE VIEW canary.own_acceptances AS
    SELECT key, place, why, accepted_at, until, content FROM canary.acceptances WHERE false;
COMMENT ON VIEW canary.own_acceptances IS 'The rows of canary.acceptances that the current role owns.';
SELECT pg_extension_config_dump('canary.acceptances', '');

-- ALTER DEFAULT PRIVILEGES may have granted something on what was just made.
CREATE PROCEDURE canary.revoke_defaults(name text) LANGUAGE plpgsql AS $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
        FROM pg_class c, aclexplode(c.relacl) acl
        WHERE c.oid = ('canary.' || name)::regclass AND acl.grantee <> c.relowner
    LOOP
        EXECUTE format('REVOKE ALL ON canary.%1$s, canary.own_%1$s FROM %2$s', name, grantee);
    END LOOP;
END
$$;
CALL canary.revoke_defaults('acceptances');
GRANT SELECT, INSERT, UPDATE, DELETE ON canary.own_acceptances TO PUBLIC;

-- State, in a dump and in a restore --------------------------------------------------------------
--
-- A regrole whose role has been dropped is dumped as a number, which in another cluster is another
-- role's. This type is stored and shown as a regrole is, but reads only a name: anything else is 0.

CREATE TYPE canary.role_id;
CREATE FUNCTION canary.role_id_in(cstring) RETURNS canary.role_id STABLE STRICT PARALLEL SAFE
    LANGUAGE c AS 'MODULE_PATHNAME', 'canary_role_id_in';
CREATE FUNCTION canary.role_id_out(canary.role_id) RETURNS cstring STABLE STRICT PARALLEL SAFE
    LANGUAGE internal AS 'regroleout';
CREATE FUNCTION canary.role_id_recv(internal) RETURNS canary.role_id IMMUTABLE STRICT PARALLEL SAFE
    LANGUAGE internal AS 'regrolerecv';
CREATE FUNCTION canary.role_id_send(canary.role_id) RETURNS bytea IMMUTABLE STRICT PARALLEL SAFE
    LANGUAGE internal AS 'regrolesend';
CREATE TYPE canary.role_id (
    INPUT = canary.role_id_in, OUTPUT = canary.role_id_out,
    RECEIVE = canary.role_id_recv, SEND = canary.role_id_send,
    LIKE = regrole, CATEGORY = 'N'
);
COMMENT ON TYPE canary.role_id IS 'A role. It is read from a name alone, and is 0 if no role has that name.';
-- The first also gives it the operators and the index of an oid.
CREATE CAST (canary.role_id AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (canary.role_id AS regrole) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (oid AS canary.role_id) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (regrole AS canary.role_id) WITHOUT FUNCTION AS ASSIGNMENT;

-- Whoever writes a role's checks chooses the SQL that the role will run.
CREATE FUNCTION canary.refuse_foreign_row() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NEW.owner::oid <> 0 THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('%I may not write the canary state of the role %s', CURRENT_USER, NEW.owner),
            HINT = 'Restore the dump as a superuser.';
    END IF;
    -- This table has one row for each role.
    IF TG_TABLE_NAME = 'state' THEN
        RAISE WARNING 'the canary state of a role that does not exist here is left out'
            USING HINT = 'To keep it, create the role before the restore.';
    END IF;
    RETURN NULL;
END
$$;

CREATE FUNCTION canary.forget_dropped_roles() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t regclass;
BEGIN
    FOR t IN
        SELECT attrelid FROM pg_extension JOIN pg_attribute ON attrelid = ANY (extconfig)
        WHERE extname = 'canary' AND attname = 'owner'
    LOOP
        EXECUTE format('DELETE FROM %s WHERE owner::oid NOT IN (SELECT oid FROM pg_roles)', t);
    END LOOP;
END
$$;
COMMENT ON FUNCTION canary.forget_dropped_roles() IS 'Deletes the state of roles that no longer exist. For a superuser.';

DO $$
DECLARE
    me CONSTANT text := 'to_regrole(quote_ident(CURRENT_USER))';
    -- From version 16, a member may have a role's rights and yet not be allowed SET ROLE.
    may_become CONSTANT text := CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END;
    t record;
BEGIN
    FOR t IN
        SELECT c.oid, c.relname, string_agg(quote_ident(a.attname), ', ' ORDER BY a.attnum) AS columns
        FROM pg_extension e
        JOIN pg_class c ON c.oid = ANY (e.extconfig)
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 1 AND NOT a.attisdropped
        WHERE e.extname = 'canary'
        GROUP BY c.oid, c.relname
    LOOP
        -- The view lets go of the column for a moment. Dropping it would take what users built on it.
        EXECUTE format(
            'CREATE OR REPLACE VIEW canary.own_%1$s AS SELECT %2$s FROM canary.%1$s WHERE false;
             ALTER TABLE canary.%1$s ALTER owner DROP DEFAULT, ALTER owner TYPE canary.role_id, ALTER owner SET DEFAULT %3$s;
             CREATE OR REPLACE VIEW canary.own_%1$s WITH (security_barrier) AS
                 SELECT %2$s FROM canary.%1$s WHERE owner::oid = %3$s::oid',
            t.relname, t.columns, me);
        -- The database's owner can dump every role's rows, and restore its own.
        EXECUTE format(
            'CREATE TRIGGER refuse_foreign_row BEFORE INSERT OR UPDATE ON canary.%1$s FOR EACH ROW
                 WHEN (NEW.owner::oid = 0 OR NOT pg_has_role(NEW.owner::oid, %2$L))
                 EXECUTE FUNCTION canary.refuse_foreign_row();
             GRANT SELECT, INSERT ON canary.%1$s TO pg_database_owner',
            t.relname, may_become);
        PERFORM pg_extension_config_dump(t.oid::regclass, 'WHERE owner::oid IN (SELECT oid FROM pg_catalog.pg_roles)');
    END LOOP;
    PERFORM canary.forget_dropped_roles();
END
$$;

-- Statements that run once -----------------------------------------------------------------------
--
-- They belong to the database, and must outlast the role that ran them. But a role's record could keep
-- another's statement from running. So it counts only for its author, and for those who search a
-- schema in which the author could create, and so could mislead them anyway.

CREATE FUNCTION canary.schemas_to_create_in() RETURNS name[] STABLE LANGUAGE sql
RETURN ARRAY(SELECT nspname FROM pg_namespace
             WHERE (nspname = 'public' OR nspname = ANY (current_schemas(false))) AND nspname !~ '^pg_'
               AND has_schema_privilege(oid, 'CREATE'));
COMMENT ON FUNCTION canary.schemas_to_create_in() IS
    'Those of public and the search_path in which the current role may create objects.';
GRANT EXECUTE ON FUNCTION canary.schemas_to_create_in() TO PUBLIC;

CREATE TABLE canary.migrations (
    author name NOT NULL DEFAULT CURRENT_USER,
    schemas name[] NOT NULL DEFAULT canary.schemas_to_create_in(),
    name text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    sha256 text NOT NULL,
    applied_at bigint NOT NULL,
    kin text NOT NULL,
    is_superseded integer NOT NULL
);
COMMENT ON TABLE canary.migrations IS
    'The statements that have run once. Of the rows with one name, the highest revision stands. kin tells '
    'a later version of its script from another script, and is_superseded that one without it has been applied.';
CREATE VIEW canary.own_migrations WITH (security_barrier) AS
    SELECT name, revision, sha256, applied_at, kin, is_superseded FROM canary.migrations
    WHERE author = CURRENT_USER OR schemas && current_schemas(false);
COMMENT ON VIEW canary.own_migrations IS 'The rows of canary.migrations that count for the current role.';

CALL canary.revoke_defaults('migrations');
DROP PROCEDURE canary.revoke_defaults;
GRANT SELECT, INSERT ON canary.own_migrations TO PUBLIC;
GRANT SELECT, INSERT ON canary.migrations TO pg_database_owner;
SELECT pg_extension_config_dump('canary.migrations', '');

-- pg_dump stops at a table that it may not read. Whether these roles should see every role's state is
-- for a superuser to say.
DO $$
DECLARE
    roles text;
BEGIN
    WITH others AS MATERIALIZED (
        SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind = 'r' AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'canary')
    )
    SELECT string_agg(quote_ident(r.rolname), ', ' ORDER BY r.rolname) INTO roles
    FROM pg_roles r
    WHERE r.rolcanlogin AND NOT has_table_privilege(r.oid, 'canary.state', 'SELECT')
      AND EXISTS (SELECT FROM others)
      AND NOT EXISTS (SELECT FROM others WHERE NOT has_table_privilege(r.oid, others.oid, 'SELECT'));
    IF roles IS NOT NULL THEN
        RAISE WARNING 'pg_dump will fail for %, which may read every table but canary''s', roles
            USING HINT = format(
                'Dump with --exclude-table-data=''canary.*'', or let it read the state of every role: '
                'GRANT SELECT ON ALL TABLES IN SCHEMA canary TO %s', roles);
    END IF;
END
$$;

DO $$
BEGIN
    IF to_regrole('canary') IS NOT NULL THEN
        RAISE WARNING 'for the role canary, "$user" in a search_path means the schema of this extension'
            USING HINT = 'Checks pass over it, but other statements don''t: ALTER ROLE canary SET search_path = public';
    END IF;
END
$$;

-- The outbox -------------------------------------------------------------------------------------

-- The views below read alerts.owner, so any change of its type must come before them.
-- The primary key has the order of id too, and while few alerts are delivered the planner may prefer it.
-- A kept plan would then pass over more delivered ones with each claim. No other index has id + 0.
DROP INDEX canary.undelivered;
CREATE INDEX undelivered ON canary.alerts (owner, (id + 0)) WHERE delivered_at IS NULL;
CREATE INDEX queues ON canary.alerts (owner, check_id, id) WHERE delivered_at IS NULL;
CREATE INDEX leases ON canary.alerts (owner, claimed_until) WHERE delivered_at IS NULL AND claimed_until IS NOT NULL;

-- With >= in place of =, only the index queues has the order that the subquery asks for.
CREATE VIEW canary.own_queue WITH (security_barrier) AS
    SELECT id, claimed_until,
           id = (SELECT earliest.id FROM canary.alerts AS earliest
                 WHERE earliest.owner::oid = alert.owner::oid AND earliest.delivered_at IS NULL
                   AND earliest.check_id >= alert.check_id
                 ORDER BY earliest.check_id, earliest.id LIMIT 1) AS is_first
    FROM canary.alerts AS alert
    WHERE owner::oid = to_regrole(quote_ident(CURRENT_USER))::oid AND delivered_at IS NULL
    ORDER BY id + 0;
COMMENT ON VIEW canary.own_queue IS 'The current role''s undelivered alerts, oldest first.';

-- It skips along the index from one check to the next.
CREATE VIEW canary.own_queue_firsts WITH (security_barrier) AS
    WITH RECURSIVE firsts AS (
        (SELECT owner, check_id, id, claimed_until FROM canary.alerts
         WHERE owner::oid = to_regrole(quote_ident(CURRENT_USER))::oid AND delivered_at IS NULL
         ORDER BY check_id, id LIMIT 1)
        UNION ALL
        SELECT later.* FROM firsts, LATERAL (
            SELECT owner, check_id, id, claimed_until FROM canary.alerts
            WHERE owner::oid = firsts.owner::oid AND delivered_at IS NULL AND check_id > firsts.check_id
            ORDER BY check_id, id LIMIT 1) AS later)
    SELECT id, claimed_until FROM firsts;
COMMENT ON VIEW canary.own_queue_firsts IS 'The first undelivered alert of each of the current role''s checks.';

GRANT SELECT ON canary.own_queue, canary.own_queue_firsts TO PUBLIC;

-- Calls ------------------------------------------------------------------------------------------

DO $$
DECLARE
    home CONSTANT regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'canary');
    f record;
    signature text;
BEGIN
    FOREACH signature IN ARRAY ARRAY['text', 'text, text', 'text, jsonb'] LOOP
        EXECUTE format(
            'COMMENT ON FUNCTION %s.canary_assert(%s) IS %L', home, signature,
            'Raises unless the check passes. It sees this transaction''s writes, but not those that '
            'another has yet to commit, so it doesn''t stop a race.');
    END LOOP;
    -- As in the script of 0.1, an argument written as json exists once as text and once as jsonb.
    FOR f IN SELECT * FROM (VALUES
        ('canary_migrations', ARRAY[''], 'TABLE (name text, sha256 text, applied_at text)',
         'The statements of migrations that have run once.'),
        ('canary_explain', ARRAY['id text', 'id text, options json'], 'jsonb',
         'What a check reads, a query for its violations that needs no extension, and how it would be enforced.'),
        ('canary_accept', ARRAY['id text, why text', 'id text, why text, options json'], 'jsonb',
         'Accepts the present violations of a check, by key, so that they no longer count.'),
        ('canary_unaccept', ARRAY['id text'], 'jsonb',
         'Makes the accepted violations of a check count again.'),
        ('canary_accepted', ARRAY[''], 'TABLE (id text, key jsonb, why text, accepted_at text, until text)',
         'The accepted keys of each check.'),
        ('canary_triggers', ARRAY[''], 'TABLE (id text, mode text, state text, tables jsonb, detail text)',
         'The checks that have triggers, and whether those are sound.'),
        ('canary_suspend', ARRAY['why text'], 'jsonb',
         'Removes the triggers of every check, for a bulk load or another tool''s migration.'),
        ('canary_resume', ARRAY[''], 'jsonb',
         'Judges those checks in full, and makes their triggers again.')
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
        IF f.result LIKE 'TABLE%' THEN
            EXECUTE format(
                'CREATE VIEW %3$s.%1$I AS SELECT * FROM %3$s.%1$I();
                 GRANT SELECT ON %3$s.%1$I TO PUBLIC;
                 COMMENT ON VIEW %3$s.%1$I IS %2$L',
                f.name, f.comment, home);
        END IF;
    END LOOP;
END
$$;

-- Stored results of canary_epoch -----------------------------------------------------------------

-- canary_epoch and canary_iso are IMMUTABLE, but now read times for which 0.1 gave NULL. This names
-- all that may keep an old result. The health pack's fact stored_times finds the same objects.
DO $$
DECLARE
    holder record;
    builds oid[] := '{}';
BEGIN
    FOR holder IN
        WITH RECURSIVE readers (class, id, part) AS (
          SELECT 'pg_proc'::regclass::oid, oid, 0 FROM pg_proc
          WHERE oid >= 16384 AND (proname IN ('canary_epoch', 'canary_iso') OR prosrc ~* 'canary_(epoch|iso)')
          UNION
          SELECT CASE WHEN w.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass::oid END, coalesce(w.ev_class, d.objid), d.objsubid
          FROM readers r JOIN pg_depend d ON d.refclassid = r.class AND d.refobjid = r.id
            AND (d.deptype = 'n' OR (r.class = 'pg_proc'::regclass AND d.objsubid > 0)) -- a generated column, on Postgres 14
          LEFT JOIN pg_rewrite w ON d.classid = 'pg_rewrite'::regclass AND w.oid = d.objid AND w.rulename = '_RETURN'
          WHERE r.class = 'pg_proc'::regclass
             OR (r.class = 'pg_class'::regclass AND (SELECT relkind FROM pg_class WHERE oid = r.id) IN ('v', 'm'))),
        relations AS NOT MATERIALIZED (
          SELECT c.*, format('%I.%I', n.nspname, c.relname) AS name,
                 c.oid IN (SELECT id FROM readers WHERE class = 'pg_class'::regclass AND part = 0) AS is_reader
          FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relpersistence <> 't'),
        holders AS (
          SELECT CASE relkind WHEN 'i' THEN 'index' ELSE 'materialized view' END AS kind, name AS object,
                 CASE relkind WHEN 'i' THEN 'REINDEX INDEX ' ELSE 'REFRESH MATERIALIZED VIEW ' END || name AS rebuild,
                 relfilenode AS build
          FROM relations WHERE is_reader AND relkind IN ('i', 'm') AND relispopulated
          UNION ALL
          SELECT 'generated column', format('%s.%I', c.name, a.attname),
                 format('UPDATE %s SET %s', c.name, (SELECT string_agg(format('%1$I = %1$I', b.attname), ', ' ORDER BY b.attnum) FROM pg_attribute b
                         WHERE b.attrelid = c.oid AND b.attnum > 0 AND b.attgenerated = '' AND b.attidentity <> 'a' AND NOT b.attisdropped
                           AND strpos(pg_get_expr(f.adbin, f.adrelid), quote_ident(b.attname)) > 0)), NULL
          FROM pg_attrdef f JOIN pg_attribute a ON a.attrelid = f.adrelid AND a.attnum = f.adnum JOIN relations c ON c.oid = f.adrelid
          WHERE a.attgenerated = 's' AND c.relkind = 'r'
            AND EXISTS (SELECT FROM readers WHERE (class, id, part) IN (('pg_attrdef'::regclass, f.oid, 0), ('pg_class'::regclass, c.oid, a.attnum)))
          UNION ALL
          SELECT 'constraint', format('%s.%I', c.name, k.conname),
                 format('ALTER TABLE %s DROP CONSTRAINT %2$I, ADD CONSTRAINT %2$I %s', c.name, k.conname, pg_get_constraintdef(k.oid)), NULL
          FROM readers r JOIN pg_constraint k ON r.class = 'pg_constraint'::regclass AND k.oid = r.id JOIN relations c ON c.oid = k.conrelid
          WHERE k.contype = 'c' AND k.convalidated AND k.coninhcount = 0
          UNION ALL
          SELECT 'constraint', format('%s.%I', t.identity, k.conname),
                 format('ALTER DOMAIN %1$s DROP CONSTRAINT %2$I; ALTER DOMAIN %1$s ADD CONSTRAINT %2$I %3$s', t.identity, k.conname, pg_get_constraintdef(k.oid)),
                 k.oid AS build
          FROM readers r JOIN pg_constraint k ON r.class = 'pg_constraint'::regclass AND k.oid = r.id,
               pg_identify_object('pg_type'::regclass, k.contypid, 0) t
          WHERE k.contypid <> 0 AND k.convalidated
          UNION ALL
          SELECT 'partition key', c.name,
                 format('UPDATE %s SET %s', c.name, (SELECT string_agg(format('%1$I = %1$I', b.attname), ', ' ORDER BY b.attnum) FROM pg_attribute b
                         WHERE b.attrelid = c.oid AND b.attnum > 0 AND b.attgenerated = '' AND b.attidentity <> 'a' AND NOT b.attisdropped
                           AND strpos(pg_get_partkeydef(c.oid), quote_ident(b.attname)) > 0)), NULL
          FROM relations c WHERE c.is_reader AND c.relkind = 'p')
        SELECT * FROM holders ORDER BY kind, object
    LOOP
        RAISE WARNING 'the % % may hold results that canary_epoch or canary_iso gave in 0.1; rebuild it with: %',
            holder.kind, holder.object, holder.rebuild;
        IF holder.build IS NOT NULL THEN
            builds := builds || holder.build;
        END IF;
    END LOOP;
    -- A view, since a dump must not keep the list: a restore builds everything anew.
    EXECUTE format('CREATE VIEW canary.built_before_0_2 AS SELECT unnest(%L::oid[]) AS build', builds);
END
$$;
GRANT SELECT ON canary.built_before_0_2 TO PUBLIC;
COMMENT ON VIEW canary.built_before_0_2 IS
    'The file nodes and domain constraints that used canary_epoch at the update to 0.2. A rebuild gives each a new number.';
