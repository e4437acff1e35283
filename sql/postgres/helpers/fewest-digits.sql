-- The float of the type $1 that Postgres prints as $2, with the fewest digits that read back as it. Postgres itself
-- passes over a number that lies just halfway to the next float, as 1773144000 does for a real.
(SELECT shorter.number::text
 FROM generate_series(1, 30) AS dropped (digits), round($2::numeric, 0 - dropped.digits) AS shorter (number)
 WHERE CASE WHEN $1 = 'float4'::regtype THEN shorter.number::float4 = $2::float4 ELSE shorter.number::float8 = $2::float8 END
 ORDER BY dropped.digits DESC LIMIT 1)
