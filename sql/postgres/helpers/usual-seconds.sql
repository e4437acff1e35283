-- The float $1, in Unix seconds, as a timestamp in UTC; NULL outside the range in which this rounding is exact.
CASE WHEN $1 >= 1 AND $1 < 4000000000
     THEN 'epoch'::timestamp + floor($1 * 1000000 + 0.5) * '1 microsecond'::interval END
