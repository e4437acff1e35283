-- The functions, procedures and aggregates of the schemas $1, without extensions' members and those that the
-- server makes with a type, such as a range's constructors.
SELECT n.nspname AS schema,
       p.proname AS name,
       to_json(ARRAY(SELECT format_type(type, NULL)
                     FROM unnest(p.proargtypes::oid[]) WITH ORDINALITY AS input (type, place)
                     ORDER BY place)) AS input_types,
       CASE p.prokind WHEN 'f' THEN 'function' WHEN 'p' THEN 'procedure'
                      WHEN 'a' THEN 'aggregate' WHEN 'w' THEN 'window' END AS kind,
       p.arguments,
       p.pronargdefaults::int AS default_count,
       CASE WHEN p.prokind <> 'p' THEN format_type(p.prorettype, NULL) END AS result_type,
       p.proretset AS returns_set,
       p.language,
       p.prosrc AS source,
       p.prosqlbody IS NOT NULL AS has_standard_body,
       p.standard_body,
       p.probin AS library,
       (SELECT concat_ws(', ',
                   'sfunc = ' || aggtransfn::text,
                   'stype = ' || format_type(aggtranstype, NULL),
                   'sspace = ' || nullif(aggtransspace, 0),
                   'initcond = ' || quote_literal(agginitval),
                   'finalfunc = ' || nullif(aggfinalfn::text, '-'),
                   CASE WHEN aggfinalextra THEN 'finalfunc_extra' END,
                   'finalfunc_modify = ' || nullif(aggfinalmodify::text, 'r'),
                   'combinefunc = ' || nullif(aggcombinefn::text, '-'),
                   'serialfunc = ' || nullif(aggserialfn::text, '-'),
                   'deserialfunc = ' || nullif(aggdeserialfn::text, '-'),
                   'msfunc = ' || nullif(aggmtransfn::text, '-'),
                   'minvfunc = ' || nullif(aggminvtransfn::text, '-'),
                   'mstype = ' || format_type(nullif(aggmtranstype, 0), NULL),
                   'msspace = ' || nullif(aggmtransspace, 0),
                   'minitcond = ' || quote_literal(aggminitval),
                   'mfinalfunc = ' || nullif(aggmfinalfn::text, '-'),
                   CASE WHEN aggmfinalextra THEN 'mfinalfunc_extra' END,
                   'mfinalfunc_modify = ' || nullif(aggmfinalmodify::text, 'r'),
                   'sortop = ' || quote_literal(nullif(aggsortop, 0)::regoperator::text),
                   CASE WHEN aggkind <> 'n' THEN 'direct_arguments = ' || aggnumdirectargs END,
                   CASE WHEN aggkind = 'h' THEN 'hypothetical' END)
        FROM pg_aggregate WHERE aggfnoid = p.oid) AS aggregate,
       CASE p.provolatile WHEN 'i' THEN 'immutable' WHEN 's' THEN 'stable' WHEN 'v' THEN 'volatile' END AS volatility,
       p.proisstrict AS is_strict,
       p.prosecdef AS is_security_definer,
       p.proleakproof AS is_leakproof,
       CASE p.proparallel WHEN 's' THEN 'safe' WHEN 'r' THEN 'restricted' WHEN 'u' THEN 'unsafe' END AS parallel,
       p.procost::text AS cost,
       nullif(p.prorows, 0)::text AS rows,
       nullif(p.prosupport::text, '-') AS support,
       p.settings
FROM (@stored) AS p
JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE n.nspname IN (SELECT jsonb_array_elements_text($1::jsonb))
  AND p.proname !~ '^_canary_.+_[0-9a-f]{8}_'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype IN ('e', 'i'))
