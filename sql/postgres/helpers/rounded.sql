-- The float $1 as an integer, with halves away from zero; NULL if it is too great. round() takes halves to the even side.
CASE WHEN abs($1) < 1e18 THEN trunc($1)::int8 + trunc(($1 - trunc($1)) * 2)::int8 END
