-- A date or a timestamp of the type $1, in UTC; NULL unless it is after $3 and before the year 10000.
-- $2 is its text in JSON, which no DateStyle changes.
canary_between(
    CASE WHEN $1 = 'timestamptz'::regtype THEN timezone('0'::interval, $2::timestamptz)
         WHEN $1 = 'timestamp'::regtype THEN $2::timestamp
         ELSE least($2::date, '10000-01-01'::date)::timestamp END,
    $3::timestamp, '10000-01-01'::timestamp)
