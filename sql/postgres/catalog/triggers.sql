-- The triggers on the relations $1.
SELECT tgrelid, tgname, tgenabled::text, pg_get_triggerdef(oid)
FROM pg_trigger WHERE tgrelid = ANY ((SELECT $1::oid[])::oid[]) AND NOT tgisinternal AND tgparentid = 0
