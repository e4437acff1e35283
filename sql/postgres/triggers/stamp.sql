-- Text that changes with the definition of some relations, of their partitions and triggers, of some functions, or of enums.
-- Any DDL gives a catalog row a new version. So it also tells of a trigger that was disabled, and enabled again.
WITH RECURSIVE tree (oid) AS (
    SELECT unnest(@relations::oid[])
    UNION ALL
    SELECT heir.inhrelid FROM tree, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = tree.oid OFFSET 0) AS heir
), versions (written_by, place) AS (
    SELECT own.* FROM tree, LATERAL (
        SELECT xmin, ctid FROM pg_class WHERE oid = tree.oid
        UNION ALL SELECT n.xmin, n.ctid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = tree.oid
        UNION ALL SELECT xmin, ctid FROM pg_attribute WHERE attrelid = tree.oid AND attnum > 0
        UNION ALL SELECT xmin, ctid FROM pg_inherits WHERE inhrelid = tree.oid
        UNION ALL SELECT xmin, ctid FROM pg_index WHERE indrelid = tree.oid
        UNION ALL SELECT xmin, ctid FROM pg_rewrite WHERE ev_class = tree.oid
        UNION ALL SELECT xmin, ctid FROM pg_trigger WHERE tgrelid = tree.oid
        UNION ALL SELECT p.xmin, p.ctid FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
                  WHERE t.tgrelid = tree.oid AND NOT t.tgisinternal
        OFFSET 0
    ) AS own
    UNION ALL
    SELECT xmin, ctid FROM pg_proc WHERE proname = ANY (@functions::name[]) AND oid >= 16384
    UNION ALL
    SELECT xmin, ctid FROM pg_enum WHERE @enums
)
SELECT string_agg(concat(written_by, place), '' ORDER BY place, written_by::text) FROM versions
