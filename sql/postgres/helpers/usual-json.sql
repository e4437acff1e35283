-- True if the text $1 is an object or a list in JSON, and otherwise $2. It raises if it only looks like one.
CASE WHEN $1 ~~ ANY ('{"{%}","[%]"}'::text[]) THEN $1::json IS NOT NULL ELSE $2 END
