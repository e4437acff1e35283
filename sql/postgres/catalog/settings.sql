-- What Postgres prints depends on these. They last until the caller's subtransaction is rolled back.
SELECT set_config(name, setting, true)
FROM (VALUES ('search_path', 'pg_catalog, pg_temp'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'),
             ('extra_float_digits', '1'), ('bytea_output', 'hex'), ('quote_all_identifiers', 'off'), ('lc_monetary', 'C'),
             ('standard_conforming_strings', 'on'), ('jit', 'off')) AS fixed (name, setting)
