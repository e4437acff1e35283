-- canary_age of any value, whose text is $1 and whose type is $2. The clock is $3 microseconds.
CASE canary_odd_kind($1, $2) WHEN 2 THEN '-Infinity'::float8 WHEN 4 THEN 'Infinity'::float8
     ELSE ($3 - canary_noted_time($1, $2))::float8 / 1000000 END
