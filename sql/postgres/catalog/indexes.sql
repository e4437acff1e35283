-- The indexes of the tables $1, with the constraint that each serves.
SELECT i.indrelid, pg_get_indexdef(i.indexrelid), i.indisvalid, i.indisprimary, c.oid IS NOT NULL,
       c.condeferrable, c.condeferred,
       CASE WHEN i.indisexclusion THEN
           (SELECT json_agg(o.oprname ORDER BY x.n)
            FROM unnest(c.conexclop) WITH ORDINALITY x (oid, n) JOIN pg_operator o USING (oid)) END
FROM pg_index i
LEFT JOIN pg_constraint c ON c.conindid = i.indexrelid AND c.contype IN ('p', 'u', 'x')
WHERE i.indrelid = ANY ((SELECT $1::oid[])::oid[])
