-- printed::read, in microseconds, for the text $1.
(SELECT canary_between(
            div(parts.day * 86400000000000::numeric
                + CASE WHEN parts.half IS NULL THEN parts.nanos
                       WHEN parts.nanos >= 3600000000000 AND parts.nanos < 13 * 3600000000000
                       THEN parts.nanos % 43200000000000 + parts.half * 43200000000000 END, 1000)
            - 1000000::int8 * CASE WHEN parts.east IS NOT NULL THEN parts.east
                                   WHEN parts.name IS NOT NULL THEN (canary_zone_offsets() ->> parts.name)::int4
                                   WHEN $1 !~ '[(\[].*[)\]]$' THEN 0 END,
            -377705023201000001, 253402300800000000)::int8
 FROM (SELECT canary_day(min(word.year), min(word.month), min(word.day)) AS day, min(word.weekday) AS weekday,
              coalesce(min(word.nanos), 0) AS nanos, min(word.half) AS half, min(word.east) AS east, min(word.name) AS name
       FROM canary_printed_words(regexp_replace($1, '[(\[].*[)\]]$', '')) AS word
       HAVING bool_and(word.is_known)
          AND greatest(count(word.year), count(word.month), count(word.day), count(word.weekday), count(word.nanos),
                       count(word.half), count(word.name)) = 1
          AND coalesce(min(word.east) = max(word.east), true)
          -- A zone follows the time, and one such as GMT+1 follows an offset.
          AND coalesce(min(word.place) FILTER (WHERE word.has_zone) >= min(word.place) FILTER (WHERE word.nanos IS NOT NULL),
                       NOT bool_or(word.has_zone))
          AND coalesce(min(word.place) FILTER (WHERE word.is_vague) > min(word.place) FILTER (WHERE word.east IS NOT NULL),
                       NOT bool_or(word.is_vague))) AS parts
 WHERE coalesce(parts.weekday = (parts.day % 7 + 10) % 7 + 1, true))
