-- The settings under which rules, orphans and left/right checks are judged, until the sandbox is rolled
-- back. They decide how a value is printed, and how many rows an index may leave out. What decides the
-- meaning of the user's own SQL stays: the time zone, and the order of day and month, which 'ISO' keeps.
SELECT set_config(name, setting, true)
FROM (VALUES ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '1'),
             ('bytea_output', 'hex'), ('xmlbinary', 'base64'), ('quote_all_identifiers', 'off'),
             ('gin_fuzzy_search_limit', '0')) AS fixed (name, setting)
WHERE current_setting(name) <> setting
