-- The text $1 as a float; NULL if it is none, or far too great for a time. A cast would raise on overflow and underflow.
(SELECT CASE WHEN size.digits = 0 OR size.digits + size.shift < -30 THEN 0::float8
             WHEN size.digits + size.shift < 30 THEN $1::float8 END
 FROM (SELECT length(ltrim(replace(written.mantissa, '.', ''), '+-0')) AS digits,
              CASE WHEN written.exponent = '' THEN 0
                   WHEN length(ltrim(written.exponent, '+-0')) < 12 THEN written.exponent::int8
                   WHEN left(written.exponent, 1) = '-' THEN -1000000000000 ELSE 1000000000000 END
              - length(split_part(written.mantissa, '.', 2)) AS shift
       FROM (SELECT split_part(lower($1), 'e', 1) AS mantissa, split_part(lower($1), 'e', 2) AS exponent
             WHERE $1 ~ '^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$'
             OFFSET 0) AS written
       OFFSET 0) AS size)
