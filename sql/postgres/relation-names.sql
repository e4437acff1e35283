-- The tables and views of the schema $1, or if that is empty those that the search_path reaches.
SELECT c.relname::pg_catalog.text
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND CASE $1::pg_catalog.text WHEN '' THEN pg_catalog.pg_table_is_visible(c.oid) ELSE n.nspname::pg_catalog.text = $1 END
ORDER BY c.relname
