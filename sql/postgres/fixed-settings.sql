-- The settings under which rules, orphans and left/right checks are judged. They last until the
-- sandbox is rolled back. Setting one can read a file, so those that are already right are left alone.
SELECT set_config(name, setting, true)
FROM (VALUES ('TimeZone', 'UTC'), ('timezone_abbreviations', 'Default'), ('DateStyle', 'ISO, MDY'),
             ('IntervalStyle', 'postgres'), ('extra_float_digits', '1'), ('bytea_output', 'hex'),
             ('xmlbinary', 'base64'), ('quote_all_identifiers', 'off'), ('transform_null_equals', 'off'),
             ('gin_fuzzy_search_limit', '0')) AS fixed (name, setting)
WHERE current_setting(name) <> setting
