-- What a connection asks once. $1 names the schema of the state that is kept without the extension.
SELECT pg_catalog.current_setting('server_version_num') AS version,
       pg_catalog.current_database() AS database,
       pg_catalog.current_setting('server_encoding') AS encoding,
       CURRENT_USER AS role,
       pg_catalog.current_setting('search_path') AS search_path,
       pg_catalog.current_setting('standard_conforming_strings') AS standard_conforming_strings,
       pg_catalog.current_setting('array_nulls') AS array_nulls,
       pg_catalog.current_setting('DateStyle') AS date_style,
       pg_catalog.current_setting('extra_float_digits') AS extra_float_digits,
       pg_catalog.current_setting('lock_timeout') AS lock_timeout,
       pg_catalog.current_setting('statement_timeout') AS statement_timeout,
       pg_catalog.current_setting('default_transaction_isolation') AS default_isolation,
       pg_catalog.current_setting('transaction_isolation') AS isolation,
       (SELECT n.nspname
        FROM pg_catalog.pg_extension e
        JOIN pg_catalog.pg_namespace n ON n.oid = e.extnamespace
        WHERE e.extname = 'canary') AS extension_schema,
       own.has_state,
       own.has_migrations
FROM (SELECT COALESCE(pg_catalog.bool_or(c.relname = '_canary_state'
                                         AND pg_catalog.pg_get_userbyid(c.relowner) = CURRENT_USER), false),
             COALESCE(pg_catalog.bool_or(c.relname = '_canary_migrations'), false)
      FROM pg_catalog.pg_class c
      JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE n.nspname = $1::pg_catalog.name AND c.relname IN ('_canary_state', '_canary_migrations')
) AS own (has_state, has_migrations)
