-- canary_age of the timestamp $1, or else $2. The clock is $3 microseconds. The epoch of a timestamp is one division
-- of whole microseconds, which that of an interval is not.
coalesce(0 - date_part('epoch', $1 - make_interval(0, 0, 0, 0, ($3 / 3600000000)::int4, 0, ($3 % 3600000000)::float8 / 1000000)), $2)
