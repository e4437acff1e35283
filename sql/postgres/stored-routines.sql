-- Each row of pg_proc, with the parts of its definition that its own columns don't give as text. The catalog
-- and the migration probes both read a routine here. A probe runs under its script's search_path.
SELECT p.*,
       (SELECT lanname FROM pg_catalog.pg_language WHERE oid = p.prolang) AS language,
       pg_catalog.pg_get_function_sqlbody(p.oid) AS standard_body,
       -- The server spells a setting's name in its own letter case.
       (SELECT pg_catalog.json_object_agg(pg_catalog.lower(pg_catalog.split_part(entry, '=', 1)),
                                          pg_catalog.substr(entry, pg_catalog.strpos(entry, '=') + 1))
        FROM pg_catalog.unnest(p.proconfig) AS entry) AS settings,
       -- The catalog has NULL for the modes and the types if all are IN, and for the names if there is none.
       (SELECT COALESCE(pg_catalog.json_agg(pg_catalog.json_build_object(
                   'mode', COALESCE(p.proargmodes[a.place], 'i'),
                   'name', NULLIF(p.proargnames[a.place], ''),
                   'type_name', pg_catalog.format_type(a.type, -1),
                   'default', pg_catalog.pg_get_function_arg_default(p.oid, a.place::pg_catalog.int4)
               ) ORDER BY a.place), '[]')
        FROM pg_catalog.unnest(COALESCE(p.proallargtypes, p.proargtypes::pg_catalog.oid[]))
             WITH ORDINALITY AS a (type, place)) AS arguments
FROM pg_catalog.pg_proc AS p
