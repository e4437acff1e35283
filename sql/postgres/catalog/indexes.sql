-- The indexes of the tables $1, with the constraint that each serves. It is a trigger that enforces a
-- deferrable one.
SELECT i.indrelid AS table_oid,
       pg_get_indexdef(i.indexrelid) AS definition,
       i.indisvalid AS is_valid,
       i.indisprimary AS is_primary,
       c.oid IS NOT NULL AS serves_constraint,
       c.condeferrable IS TRUE AS is_deferrable,
       c.condeferred IS TRUE AS is_initially_deferred,
       c.oid IS NULL OR c.oid NOT IN (SELECT tgconstraint FROM pg_trigger WHERE tgenabled IN ('D', 'R')) AS is_enabled,
       CASE WHEN i.indisexclusion THEN
           (SELECT json_agg(o.oprname ORDER BY x.n)
            FROM unnest(c.conexclop) WITH ORDINALITY x (oid, n) JOIN pg_operator o USING (oid))
       END AS exclusion_operators
FROM pg_index i
LEFT JOIN pg_constraint c ON c.conindid = i.indexrelid AND c.contype IN ('p', 'u', 'x')
WHERE i.indrelid = ANY ((SELECT $1::oid[])::oid[])
