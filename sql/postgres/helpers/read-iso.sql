-- Instant::from_iso, in microseconds, for the text $1.
(SELECT canary_between(div((iso.day * 86400::numeric - iso.east) * 1000000000 + iso.nanos, 1000),
                       -377705023201000001, 253402207201000000)::int8
 FROM (SELECT canary_day(piece.year::int4, left(piece.month_and_day, 2)::int4, right(piece.month_and_day, 2)::int4) AS day,
              canary_between(canary_clock(piece.clock), -1, 86400000000000) AS nanos,
              CASE WHEN piece.zone IS NULL OR upper(piece.zone) = 'Z' THEN 0
                   WHEN piece.zone !~ '^...:?..:?60'
                   THEN canary_between((canary_clock(substr(piece.zone, 2)) + 500000000) / 1000000000, -1, 93600)
                        * (left(piece.zone, 1) || '1')::int4 END AS east
       FROM (SELECT found.part[1] AS year, replace(found.part[2], '-', '') AS month_and_day,
                    coalesce(found.part[3], '00') AS clock, found.part[4] AS zone
             FROM regexp_match($1, '^([0-9]{4}|[+-][0-9]{6})(-[0-9]{2}-[0-9]{2}|[0-9]{4})(?:[Tt ]([0-9:.,]+)([Zz]|[+-][0-9:.,]+)?)?(\[.*)?$')
                  AS found (part)
             WHERE found.part[1] <> '-000000'
               -- Annotations. A zone's name may come first, but only after an offset.
               AND (found.part[5] IS NULL
                    OR CASE WHEN found.part[4] IS NULL THEN found.part[5]
                            ELSE regexp_replace(found.part[5], '^\[!?(?:[+-](?:[01][0-9]|2[0-5])(?::?[0-5][0-9])?'
                                     || '|[A-Za-z_.][A-Za-z0-9_.+-]*(?:/[A-Za-z_.][A-Za-z0-9_.+-]*)*)\]', '') END
                       ~ '^(?:\[[a-z_][a-z0-9_-]*=[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*\])*$')
             OFFSET 0) AS piece
       OFFSET 0) AS iso)
