-- canary_json_remove of the text $1. $2 is the path's first step, applied to `item.value`.
-- Postgres would respell the escapes of a key, and raises on some. So it sees none: `~b` stands for a backslash,
-- `~q` for a quote after one, and `~t` for a tilde.
coalesce(
    (SELECT replace(replace(replace($2, '~q', '"'), '~b', '\'), '~t', '~')
     FROM (SELECT replace(replace(replace(replace($1, '~', '~t'), '\\', '~b~b'), '\"', '~b~q'), '\', '~b')::json AS value
           WHERE canary_json_valid($1)
           OFFSET 0) AS item),
    $1)
