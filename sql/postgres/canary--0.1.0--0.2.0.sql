\echo Use "ALTER EXTENSION canary UPDATE" to load this file. \quit

-- Only pg_catalog is searched, so that nothing planted in the target schema runs as a superuser.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Calls ------------------------------------------------------------------------------------------

DO $$
DECLARE
    home CONSTANT regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'canary');
    signature text;
BEGIN
    FOREACH signature IN ARRAY ARRAY['text', 'text, text', 'text, jsonb'] LOOP
        EXECUTE format(
            'COMMENT ON FUNCTION %s.canary_assert(%s) IS %L', home, signature,
            'Raises unless the check passes. It sees this transaction''s writes, but not those that '
            'another has yet to commit, so it doesn''t stop a race.');
    END LOOP;
END
$$;
