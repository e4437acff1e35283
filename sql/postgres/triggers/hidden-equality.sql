-- Those of the types in $1 whose own `=` the search_path doesn't find.
SELECT listed.name
FROM pg_catalog.unnest($1::pg_catalog.text::pg_catalog.text[]) AS listed (name)
JOIN pg_catalog.pg_opclass c ON c.opcintype = listed.name::pg_catalog.regtype AND c.opcdefault
JOIN pg_catalog.pg_am am ON am.oid = c.opcmethod AND am.amname = 'btree'
JOIN pg_catalog.pg_amop o ON (o.amopfamily, o.amoplefttype, o.amoprighttype) = (c.opcfamily, c.opcintype, c.opcintype)
WHERE o.amopstrategy = 3 AND NOT pg_catalog.pg_operator_is_visible(o.amopopr)
