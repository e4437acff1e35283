-- $1 microseconds, as an Instant is displayed. The calendar is that of 10,000 years later, as in day.sql.
(SELECT CASE WHEN date_part('year', later.time) < 10000 THEN to_char(date_part('year', later.time) - 10000, 'FM000000')
             ELSE to_char(date_part('year', later.time) - 10000, 'FM0000') END
        || rtrim(rtrim(to_char(later.time, '-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z'
 FROM (SELECT '11970-01-01'::timestamp
              + make_interval(0, 0, 0, 0, (instant.micros / 3600000000)::int4, 0, (instant.micros % 3600000000)::float8 / 1000000) AS time
       FROM (SELECT $1 AS micros OFFSET 0) AS instant
       OFFSET 0) AS later)
