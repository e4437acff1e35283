-- The object `item.value`, with $2 applied to each member whose key matches $1; NULL if nothing changes.
-- $2 gives '' to remove the member, and NULL to keep it.
(SELECT '{' || coalesce(string_agg('"' || edit.key || '":' || coalesce(edit.text, edit.value::text), ',' ORDER BY edit.place)
                        FILTER (WHERE coalesce(edit.text <> '', true)), '') || '}'
 FROM (SELECT item.*, CASE WHEN item.key COLLATE "C" ~ $1 THEN $2 END AS text
       FROM json_each(CASE WHEN json_typeof(item.value) = 'object' THEN item.value END) WITH ORDINALITY AS item (key, value, place)
       OFFSET 0) AS edit
 HAVING count(edit.text) > 0)
