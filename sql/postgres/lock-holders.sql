-- The locks of this database's sessions: on the application's relations, advisory ones, and any that
-- is being waited for. Postgres hides another role's query from a role without pg_read_all_stats.
-- A quote in the application's name would confuse the masking of the query's strings.
SELECT l.pid,
       CASE WHEN l.pid IS NULL THEN 'a prepared transaction'
            ELSE concat_ws(' ', nullif(translate(a.application_name, '''"', ''), ''), '[' || a.state || ']', a.query) END AS command,
       l.mode AS lock,
       CASE WHEN l.locktype = 'relation' THEN l.relation::regclass::text
            WHEN l.locktype = 'advisory' THEN 'advisory lock ' || (l.classid::bigint << 32 | l.objid::bigint)
            WHEN l.locktype = 'transactionid' THEN 'transaction ' || l.transactionid
            ELSE concat_ws(' ', l.locktype, l.relation::regclass, l.virtualxid) END AS object,
       l.granted,
       coalesce(l.pid = pg_backend_pid(), false) AS is_self,
       to_json(CASE WHEN l.granted THEN '{}' ELSE pg_blocking_pids(l.pid) END) AS blocked_by
FROM pg_locks l
LEFT JOIN pg_stat_activity a ON a.pid = l.pid
WHERE (a.datname = current_database() OR l.database = (SELECT oid FROM pg_database WHERE datname = current_database()))
  AND (NOT l.granted OR l.locktype IN ('advisory', 'transactionid') OR l.relation >= 16384)
  AND NOT EXISTS (SELECT FROM pg_class WHERE oid = l.relation AND relkind IN ('i', 'I') AND l.granted)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE l.pid = pg_backend_pid() AND classid = 'pg_class'::regclass
                                          AND objid = l.relation AND deptype = 'e')
ORDER BY pid, object, lock
