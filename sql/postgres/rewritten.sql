-- Tables that this transaction has read, and that are no longer what the snapshot thinks they are.
-- pg_class is read under the snapshot; the two functions read the catalog as it is now.
SELECT live.identity
FROM pg_lock_status() AS held
CROSS JOIN LATERAL pg_identify_object('pg_class'::regclass, held.relation, 0) AS live
LEFT JOIN pg_class AS seen ON seen.oid = held.relation
WHERE held.locktype = 'relation'
  AND held.pid = pg_backend_pid()
  AND held.relation >= 16384
  AND live.type IN ('table', 'materialized view')
  AND (seen.oid IS NULL
       OR seen.relfilenode <> pg_relation_filenode(held.relation)
       OR quote_ident(seen.relname) <> live.name)
ORDER BY 1
