-- Adds the text $2 to the list in the setting $1, and gives NULL. A full list is left as it is, for another round.
CASE WHEN $2 IS NULL OR length(current_setting($1)) > 65536 THEN NULL
     WHEN strpos(current_setting($1), to_json($2)::text || ',') > 0 THEN NULL
     WHEN set_config($1, current_setting($1) || to_json($2)::text || ',', true) IS NULL THEN '' END
