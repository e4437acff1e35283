SELECT pg_catalog.current_setting('server_version_num') AS version,
       pg_catalog.current_database() AS database,
       pg_catalog.current_setting('server_encoding') AS encoding,
       CURRENT_USER AS role,
       pg_catalog.current_setting('search_path') AS search_path,
       pg_catalog.current_setting('standard_conforming_strings') AS standard_conforming_strings,
       pg_catalog.current_setting('default_transaction_isolation') AS default_isolation,
       (SELECT n.nspname
        FROM pg_catalog.pg_extension e
        JOIN pg_catalog.pg_namespace n ON n.oid = e.extnamespace
        WHERE e.extname = 'canary') AS extension_schema
