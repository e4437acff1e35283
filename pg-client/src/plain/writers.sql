-- How many of this transaction's open levels have written. Each that has holds a lock on an id of
-- its own. The lock table is costly to read, and needs no reading while nothing has been written.
SELECT CASE
    WHEN pg_catalog.pg_current_xact_id_if_assigned() IS NULL THEN 0
    ELSE (SELECT pg_catalog.count(*)
          FROM pg_catalog.pg_lock_status()
          WHERE locktype OPERATOR(pg_catalog.=) 'transactionid'
            AND pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid())
END
