-- The nanoseconds in the text $1, such as 12:59:00.5 or 1259; NULL if it is malformed. Any hour will do.
(SELECT (substr(clock.digits, 1, 2)::int8 * 3600 + substr(clock.digits, 3, 2)::int8 * 60 + least(substr(clock.digits, 5, 2)::int8, 59))
        * 1000000000 + substr(clock.digits, 7)::int8
 FROM (SELECT rpad(translate($1, ':.,', ''), 15, '0') AS digits
       WHERE $1 ~ ('^[0-9]{2}(?::[0-5][0-9](?::(?:[0-5][0-9]|60)(?:[.,][0-9]{1,9})?)?'
                   || '|[0-5][0-9](?:(?:[0-5][0-9]|60)(?:[.,][0-9]{1,9})?)?)?$')
       OFFSET 0) AS clock)
