-- $1, of any type, as a timestamp in UTC; NULL unless it is one of the usual kinds of time. $2 is that of its text.
CASE WHEN pg_typeof($1) <> ALL ('{date,timestamp,timestamptz,float8}'::regtype[]) THEN $2
     WHEN pg_typeof($1) <> 'float8'::regtype THEN canary_native_time(pg_typeof($1), to_json($1) #>> '{}', '0001-01-01')
     WHEN current_setting('extra_float_digits')::int4 > 0 THEN canary_usual_seconds((to_json($1) #>> '{}')::float8) END
