-- The unique indexes of the table that a statement writes, the triggers on it and on its partitions
-- or children, its rewrite rules, and a row if other tables inherit from it. The definition of what
-- was dropped after the snapshot is NULL.
WITH RECURSIVE family(oid) AS (
    SELECT $1::oid
    UNION
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
)
SELECT false AS is_rewrite_rule, false AS is_inheritance, pg_get_indexdef(indexrelid) AS definition
FROM pg_index WHERE indrelid = $1::oid AND indisunique AND indisvalid
UNION ALL
SELECT false, false, pg_get_triggerdef(oid) FROM pg_trigger
WHERE tgrelid IN (TABLE family) AND NOT tgisinternal AND tgenabled <> 'D'
UNION ALL
SELECT false, true, NULL FROM pg_class WHERE oid = $1::oid AND relkind = 'r' AND relhassubclass
UNION ALL
SELECT true, false, NULL FROM pg_rewrite WHERE ev_class = $1::oid AND ev_type <> '1'
