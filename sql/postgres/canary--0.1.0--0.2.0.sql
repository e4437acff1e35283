\echo Use "ALTER EXTENSION canary UPDATE" to load this file. \quit

-- Only pg_catalog is searched, so that nothing planted in the target schema runs as a superuser.
SET LOCAL search_path = pg_catalog, pg_temp;

-- The outbox -------------------------------------------------------------------------------------

-- The views below read alerts.owner, so any change of its type must come before them.
CREATE INDEX queues ON canary.alerts (owner, check_id, id) WHERE delivered_at IS NULL;
CREATE INDEX leases ON canary.alerts (owner, claimed_until) WHERE delivered_at IS NULL AND claimed_until IS NOT NULL;

-- With >= in place of =, only the index queues has the order that the subquery asks for.
CREATE VIEW canary.own_queue WITH (security_barrier) AS
    SELECT id, claimed_until,
           id = (SELECT earliest.id FROM canary.alerts AS earliest
                 WHERE earliest.owner::oid = alert.owner::oid AND earliest.delivered_at IS NULL
                   AND earliest.check_id >= alert.check_id
                 ORDER BY earliest.check_id, earliest.id LIMIT 1) AS is_first
    FROM canary.alerts AS alert
    WHERE owner::oid = to_regrole(quote_ident(CURRENT_USER))::oid AND delivered_at IS NULL
    ORDER BY id;
COMMENT ON VIEW canary.own_queue IS 'The current role''s undelivered alerts, oldest first.';

-- It skips along the index from one check to the next.
CREATE VIEW canary.own_queue_firsts WITH (security_barrier) AS
    WITH RECURSIVE firsts AS (
        (SELECT owner, check_id, id, claimed_until FROM canary.alerts
         WHERE owner::oid = to_regrole(quote_ident(CURRENT_USER))::oid AND delivered_at IS NULL
         ORDER BY check_id, id LIMIT 1)
        UNION ALL
        SELECT later.* FROM firsts, LATERAL (
            SELECT owner, check_id, id, claimed_until FROM canary.alerts
            WHERE owner::oid = firsts.owner::oid AND delivered_at IS NULL AND check_id > firsts.check_id
            ORDER BY check_id, id LIMIT 1) AS later)
    SELECT id, claimed_until FROM firsts;
COMMENT ON VIEW canary.own_queue_firsts IS 'The first undelivered alert of each of the current role''s checks.';

GRANT SELECT ON canary.own_queue, canary.own_queue_firsts TO PUBLIC;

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
