-- The list `item.value`, with $2 applied to the element at the index $1, or to each if that is NULL.
-- See without-member.sql.
(SELECT '[' || coalesce(string_agg(coalesce(edit.text, edit.value::text), ',' ORDER BY edit.place)
                        FILTER (WHERE coalesce(edit.text <> '', true)), '') || ']'
 FROM (SELECT item.*, CASE WHEN coalesce(item.place - 1 = $1::numeric, true) THEN $2 END AS text
       FROM json_array_elements(CASE WHEN json_typeof(item.value) = 'array' THEN item.value END) WITH ORDINALITY AS item (value, place)
       OFFSET 0) AS edit
 HAVING count(edit.text) > 0)
