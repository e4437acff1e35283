-- Those of the names $1 whose result may depend on more than their arguments. Some of the server's own are called
-- stable only because they print values, by settings that the triggers fix.
SELECT proname FROM pg_proc
WHERE proname = ANY (ARRAY(SELECT jsonb_array_elements_text($1::jsonb))::name[])
GROUP BY proname
HAVING bool_or(provolatile = 'v' OR (provolatile = 's' AND pronamespace <> 'pg_catalog'::regnamespace))
    OR NOT (bool_or(provolatile = 'i')
            OR proname ~ '^(concat(_ws)?|format|to_(char|date|number|jsonb?)|array_to_(string|json)|jsonb?_(build_.*|.*agg))$')
