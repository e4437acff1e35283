-- The first undelivered alert of each check. It skips along the index from one check to the next.
(WITH RECURSIVE firsts (id) AS (
     SELECT (SELECT id FROM @alerts WHERE delivered_at IS NULL ORDER BY check_id, id LIMIT 1)
     UNION ALL
     SELECT (SELECT later.id FROM @alerts AS later
             WHERE later.delivered_at IS NULL AND later.check_id > alert.check_id
             ORDER BY later.check_id, later.id LIMIT 1)
     FROM firsts CROSS JOIN @alerts AS alert WHERE alert.id = firsts.id)
 SELECT alert.id AS id, alert.claimed_until AS claimed_until
 FROM firsts CROSS JOIN @alerts AS alert WHERE alert.id = firsts.id)
