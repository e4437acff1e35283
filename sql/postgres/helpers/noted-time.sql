-- The microseconds of a value whose text is $1 and whose type is $2. If it is no instant, its kind is noted.
coalesce(
    canary_read_time($1, $2),
    CASE WHEN set_config('canary.odd_times', (current_setting('canary.odd_times')::int4 | canary_odd_kind($1, $2))::text, true) IS NULL
         THEN 0::int8 END)
