-- usual-time-text.sql, with a way around its patterns for the commonest spellings, which takes a third of the time.
-- It raises on a day or an hour that doesn't exist. In hex a digit is `3_`, as are only `:;<=>?`.
CASE WHEN encode(textsend($1), 'hex') ~~ ANY (string_to_array(replace(encode((
              '2000-00-00T00:00:00Z|2000-00-00T00:00:00.000Z|2000-00-00T00:00:00.000000Z|2000-00-00 00:00:00|'
              || '2000-00-00 00:00:00.000000|2000-00-00T00:00:00|2000-00-00T00:00:00.000000')::bytea, 'hex'), '30', '3_'), '7c'))
          AND ltrim(textsend($1), '0123456789-:TZ. '::bytea) = ''::bytea
          AND $1 !~~ ALL ('{%:%:%:%,___________24%,_________________6%}'::text[])
     THEN $1::timestamp
     ELSE canary_usual_time_text($1) END
