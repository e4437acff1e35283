-- The unique indexes of the table that a statement writes, the triggers on it and on its partitions
-- or children, and an empty text for each rewrite rule. What was dropped after the snapshot is NULL.
WITH RECURSIVE family(oid) AS (
    SELECT $1::oid
    UNION
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
)
SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = $1::oid AND indisunique AND indisvalid
UNION ALL
SELECT pg_get_triggerdef(oid) FROM pg_trigger
WHERE tgrelid IN (TABLE family) AND NOT tgisinternal AND tgenabled <> 'D'
UNION ALL
SELECT '' FROM pg_rewrite WHERE ev_class = $1::oid AND ev_type <> '1'
