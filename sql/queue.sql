-- The undelivered alerts, oldest first, and whether each is the first of its check.
(SELECT id, claimed_until,
        id = (SELECT earliest.id FROM @alerts AS earliest
              WHERE earliest.delivered_at IS NULL AND earliest.check_id >= alert.check_id
              ORDER BY earliest.check_id, earliest.id LIMIT 1) AS is_first
 FROM @alerts AS alert WHERE delivered_at IS NULL ORDER BY id)
