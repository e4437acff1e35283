-- The days from 1970 to the year $1, month $2 and day $3; NULL if there is no such day. Postgres has no year 0 and none
-- before 4713 BC, so it is asked about the same day 10,000 years later, when the calendar is the same.
CASE WHEN abs($1) <= 9999 AND $2 >= 1 AND $2 <= 12 THEN
     CASE WHEN date_part('day', make_date($1 + 10000, $2, 1) + ($3 - 1)) = $3
          THEN make_date($1 + 10000, $2, $3) - '11970-01-01'::date END END
