-- A row for each word of the printed time $1, with the parts that it gives. See Parts::add.
(SELECT valued.*,
        CASE WHEN valued.text ~ '^[0-9]' THEN coalesce(valued.year, valued.day) IS NOT NULL OR valued.timed IS NOT NULL
             WHEN valued.text ~ '^m='
             THEN valued.text ~* '^m=[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity|nan)$'
             ELSE true END
        AND (valued.timed IS NULL OR valued.nanos IS NOT NULL)
        AND (valued.name IS NULL OR valued.name ~ '^(?:[A-Z][A-Za-z/_]{2,}|Z|UT)$')
        AND (valued.digits IS NULL OR valued.is_vague OR valued.east IS NOT NULL) AS is_known
 FROM (SELECT zoned.*,
              CASE WHEN zoned.timed ~ '^[0-9]{1,2}:'
                   THEN canary_between(canary_clock(regexp_replace(substring(zoned.timed, '^[0-9:.,]*'), '^(?=.:)', '0')),
                                       -1, 86400000000000) END AS nanos,
              zoned.zone IS NOT NULL AS has_zone,
              coalesce(zoned.zone ~ '^[^+-]' AND octet_length(zoned.digits) < 5, false) AS is_vague,
              CASE WHEN (zoned.name IS NULL OR octet_length(zoned.digits) >= 5)
                        AND replace(zoned.digits, ':', '') ~ '^[+-](?:[01][0-9]|2[0-3])(?:[0-5][0-9]){0,2}$'
                   THEN canary_clock(translate(zoned.digits, '+-:', '')) / 1000000000 * (left(zoned.digits, 1) || '1')::int4 END AS east
       FROM (SELECT sorted.*, substring(sorted.zone, '^[^+-]+') AS name, substring(sorted.zone, '[+-].*') AS digits
             FROM (SELECT named.*,
                          CASE WHEN named.timed IS NOT NULL THEN nullif(ltrim(named.timed, '0123456789:.,'), '')
                               WHEN coalesce(named.month, named.weekday, named.half) IS NULL AND named.text !~ '^(?:[0-9]|m=)'
                               THEN named.text END AS zone
                   FROM (SELECT shaped.place, shaped.text,
                                CASE WHEN shaped.is_date OR shaped.text ~ '^[0-9]{4}$' THEN left(shaped.text, 4)::int4 END AS year,
                                CASE WHEN shaped.is_date THEN substr(shaped.text, 6, 2)::int4
                                     ELSE (array_position('{jan,january,feb,february,mar,march,apr,april,may,may,jun,june,jul,july,aug,august,
                                                            sep,september,oct,october,nov,november,dec,december}'::text[],
                                                          lower(shaped.text)) + 1) / 2 END AS month,
                                CASE WHEN shaped.is_date THEN substr(shaped.text, 9, 2)::int4
                                     WHEN shaped.text ~ '^[0-9]{1,2}$' THEN shaped.text::int4 END AS day,
                                (array_position('{mon,monday,tue,tuesday,wed,wednesday,thu,thursday,fri,friday,sat,saturday,sun,sunday}'::text[],
                                                lower(shaped.text)) + 1) / 2 AS weekday,
                                array_position('{am,pm}'::text[], lower(shaped.text)) - 1 AS half,
                                CASE WHEN shaped.is_date THEN nullif(substr(shaped.text, 12), '')
                                     WHEN shaped.text ~ '^[0-9]{1,2}:' THEN shaped.text END AS timed
                         FROM (SELECT split.place, rtrim(split.text, ',') AS text,
                                      split.text ~ '^[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:,*$|T[0-9])' AS is_date
                               FROM regexp_split_to_table($1, canary_space() || '+') WITH ORDINALITY AS split (text, place)
                               WHERE split.text <> ''
                               OFFSET 0) AS shaped
                         OFFSET 0) AS named
                   OFFSET 0) AS sorted
             OFFSET 0) AS zoned
       OFFSET 0) AS valued)
