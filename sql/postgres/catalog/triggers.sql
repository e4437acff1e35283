-- The triggers on the relations $1.
SELECT tgrelid AS relation_oid, tgname AS name, tgenabled::text AS firing, pg_get_triggerdef(oid) AS definition
FROM pg_trigger WHERE tgrelid = ANY ((SELECT $1::oid[])::oid[]) AND NOT tgisinternal AND tgparentid = 0
