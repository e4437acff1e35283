-- Whether the text $1 is JSON. Each string becomes U+0001, and each other scalar U+0002. Then so does each list or
-- object that holds only those, until nothing changes.
(WITH RECURSIVE reduced (text) AS (
     SELECT translate(regexp_replace(
                regexp_replace($1, '"(?:[^"\\\u0001-\u001f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"', chr(1), 'g'),
                '-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null', chr(2), 'g'), E' \t\n\r', '')
     WHERE strpos($1, chr(1)) = 0 AND strpos($1, chr(2)) = 0
     UNION ALL
     SELECT shorter.text
     FROM reduced,
          regexp_replace(reduced.text, '\[(?:[\u0001\u0002](?:,[\u0001\u0002])*)?\]'
                                       || '|\{(?:\u0001:[\u0001\u0002](?:,\u0001:[\u0001\u0002])*)?\}', chr(2), 'g') AS shorter (text)
     WHERE shorter.text <> reduced.text)
 SELECT EXISTS (SELECT FROM reduced WHERE reduced.text = chr(1) OR reduced.text = chr(2)))
