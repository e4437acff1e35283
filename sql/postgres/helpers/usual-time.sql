-- $1, of any type, as a timestamp in UTC; NULL unless it is one of the usual kinds of time.
CASE WHEN pg_typeof($1) = ANY ('{date,timestamp,timestamptz}'::regtype[])
     THEN canary_native_time(pg_typeof($1), to_json($1) #>> '{}', '0001-01-01')
     WHEN pg_typeof($1) <> 'float8'::regtype OR current_setting('extra_float_digits')::int4 > 0
     THEN canary_usual_time_text($1::text COLLATE "C") END
