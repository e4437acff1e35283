-- The text $1 as a timestamp in UTC; NULL unless it has one of the usual spellings. The patterns let through only what
-- the casts accept, and read as canary does. Postgres would round a seventh decimal, and allow 24:00 and a leap second.
CASE WHEN $1 ~~ '____-%' THEN
         CASE WHEN $1 ~ ('^' || canary_usual_date() || '(?:[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?Z?)?$')
              THEN $1::timestamp
              WHEN $1 ~ ('^(?=2)' || canary_usual_date() || '[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,9})?'
                         || '(?:Z| UTC| ?[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)$')
              THEN timezone('0'::interval, regexp_replace($1, '(?<=\.[0-9]{6})[0-9]+', '')::timestamptz) END
     -- Seconds, milliseconds or microseconds, from the year 2001 on.
     WHEN $1 ~ '^[1-8][0-9]{9}(?:[0-9]{3}){0,2}$' THEN 'epoch'::timestamp + rpad($1, 16, '0')::float8 * '1 microsecond'::interval
     WHEN $1 ~ '^[1-3][0-9]{9}\.[0-9]{1,20}$' THEN canary_usual_seconds($1::float8) END
