-- The text that a helper reads in a value of the type $1, which Postgres prints as $2, and in JSON as $3.
-- $4 is the hex of what stands for bytes that aren't UTF-8.
CASE WHEN $1 = 'bytea'::regtype THEN canary_decoded($2::bytea, $4)
     WHEN $1 = ANY ('{float4,float8}'::regtype[]) AND strpos($2, 'e') > 0
     THEN coalesce(CASE WHEN $2 ~ 'e\+[0-2].$' THEN canary_fewest_digits($1, $2) END, $2::numeric::text)
     WHEN $1 = ANY ('{date,timestamp,timestamptz}'::regtype[]) THEN coalesce(
         replace(canary_print_time((pg_catalog.extract('epoch', canary_native_time($1, $3, '-infinity')) * 1000000)::int8),
                 CASE WHEN $1 = 'date'::regtype THEN 'T00:00:00Z' ELSE '' END, ''),
         $2)
     ELSE $2 END
