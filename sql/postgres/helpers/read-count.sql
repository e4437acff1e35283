-- numbers::from_text, in microseconds, for the text $1. If $2, it is read as a float even if it is whole.
(SELECT CASE WHEN number.whole IS NULL
             THEN (SELECT unit.micros
                   FROM (SELECT canary_rounded(scaled.micros) AS micros, scaled.place
                         FROM unnest(ARRAY[number.float * 1000000, number.float * 1000, number.float, number.float / 1000])
                              WITH ORDINALITY AS scaled (micros, place)) AS unit
                   WHERE unit.micros >= -377705023201000000 AND unit.micros < 253402300800000000
                   ORDER BY unit.place LIMIT 1)
             WHEN number.whole >= -377705023201 AND number.whole < 253402300800 THEN number.whole * 1000000
             WHEN number.whole >= -377705023201000 AND number.whole < 253402300800000 THEN number.whole * 1000
             WHEN number.whole >= -377705023201000000 AND number.whole < 253402300800000000 THEN number.whole
             ELSE number.whole / 1000 END
 FROM (SELECT CASE WHEN NOT $2 AND $1 ~ '^[+-]?0*[0-9]{1,19}$'
                   THEN canary_between($1::numeric, -9223372036854775809, 9223372036854775808)::int8 END AS whole,
              canary_read_real($1) AS float
       OFFSET 0) AS number
 -- A date without marks is no count.
 WHERE coalesce(number.whole, CASE WHEN abs(number.float) < 1e18 THEN trunc(number.float)::int8 END, 0)::text COLLATE "C"
       !~ '^(?:19|2[01])..(?:0[1-9]|1[0-2])(?:0[1-9]|[12].|3[01])(?:[01].|2[0-3])[0-5].[0-5].(?:...)?$')
