//! A Postgres routine, constraint, policy, domain or view is probed by its definition: an edit is applied
//! as the bare script would apply it, and an unchanged script takes no lock.

use canary_tests::json;

use crate::migration_twins::{Twins, apply_in_turn};

/// Each of the `edits` in turn takes the place of `{}` in the script.
fn apply_edits(script: &str, edits: &[&str]) -> Twins {
    let mut twins = Twins::new("app");
    for edit in edits {
        twins.apply(&script.replace("{}", edit));
    }
    twins
}

#[test]
fn a_function_is_compared_in_its_body_and_attributes() {
    apply_edits(
        "CREATE OR REPLACE FUNCTION h(a int) RETURNS int {}",
        &[
            "LANGUAGE sql AS 'SELECT 1'",
            "LANGUAGE sql AS $body$SELECT 2$body$",
            "LANGUAGE sql AS 'SELECT  2'",
            "AS 'SELECT  2' LANGUAGE SQL IMMUTABLE",
            "AS 'SELECT  2' LANGUAGE 'sql' STABLE RETURNS NULL ON NULL INPUT",
            "AS 'SELECT  2' LANGUAGE sql STABLE SECURITY DEFINER",
            "AS 'SELECT  2' LANGUAGE sql PARALLEL SAFE COST 2.5",
            "AS 'SELECT  2' LANGUAGE sql SET search_path = public, \"Odd\", pg_temp",
            "AS 'SELECT  2' LANGUAGE sql SET search_path TO '' SET work_mem = '8MB'",
            "AS 'SELECT  2' LANGUAGE sql SET TimeZone = 'UTC'",
            "AS 'SELECT  2' LANGUAGE sql",
            "LANGUAGE plpgsql AS $$ BEGIN RETURN a; END $$",
            "LANGUAGE plpgsql AS E'BEGIN\\nRETURN length(\\'a;\\'); END'",
            "RETURN a + 1",
            "RETURN $1 + 2",
            "BEGIN ATOMIC SELECT max(k) FROM t WHERE k > a; END",
            "BEGIN ATOMIC SELECT max(k) FROM t WHERE k >= h.a; END",
        ],
    );
}

#[test]
fn a_routine_is_compared_in_its_arguments() {
    apply_in_turn(
        "app",
        &[
            "CREATE OR REPLACE FUNCTION h(int, varchar(3)) RETURNS int LANGUAGE sql AS 'SELECT 1'",
            "CREATE OR REPLACE FUNCTION h(a int, b varchar) RETURNS int LANGUAGE sql AS 'SELECT 1'",
            "CREATE OR REPLACE FUNCTION h(a int, b varchar = 'x') RETURNS int LANGUAGE sql AS 'SELECT 1'",
            "CREATE OR REPLACE FUNCTION h(a int, b varchar = 'y') RETURNS int LANGUAGE sql AS 'SELECT 1'",
            "CREATE OR REPLACE FUNCTION h(a int DEFAULT -1, b varchar DEFAULT NULL) RETURNS int LANGUAGE sql AS 'SELECT 1'",
            "CREATE OR REPLACE FUNCTION h(t.price%TYPE, VARIADIC mood[]) RETURNS SETOF t LANGUAGE sql AS 'TABLE t'",
            "CREATE OR REPLACE FUNCTION s.h(double precision) RETURNS TABLE (k int) ROWS 5 LANGUAGE sql AS 'SELECT 1'",
            "CREATE OR REPLACE PROCEDURE s.p(a int) LANGUAGE sql AS 'SELECT 2'",
            "CREATE OR REPLACE PROCEDURE s.r(INOUT a int, OUT b text) LANGUAGE plpgsql AS 'BEGIN END'",
            "DROP FUNCTION IF EXISTS s.f(text); CREATE FUNCTION s.f(text) RETURNS text LANGUAGE sql AS 'SELECT $1'",
            "DROP FUNCTION IF EXISTS s.f(int); DROP PROCEDURE IF EXISTS s.p",
        ],
    );
}

#[test]
fn the_last_word_on_a_routine_decides() {
    apply_edits(
        "CREATE OR REPLACE FUNCTION h() RETURNS int LANGUAGE sql AS 'SELECT 1'; {}",
        &[
            "CREATE OR REPLACE FUNCTION public.h() RETURNS int LANGUAGE sql AS 'SELECT 2'",
            "ALTER FUNCTION h() STABLE SET work_mem = '1MB'",
            "ALTER FUNCTION h STABLE",
            "COMMENT ON FUNCTION h() IS 'one'; REVOKE ALL ON FUNCTION h() FROM PUBLIC",
        ],
    );
    apply_edits(
        "DROP FUNCTION IF EXISTS g() CASCADE;
         CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN {}; END';
         COMMENT ON FUNCTION g() IS 'noted';
         CREATE TRIGGER g AFTER INSERT ON s.two EXECUTE FUNCTION g()",
        &["NULL", "OLD"],
    );
}

#[test]
fn a_plain_create_of_another_definition_fails_as_it_does_bare() {
    let mut twins = Twins::new("app");
    for script in [
        "CREATE FUNCTION s.f(text) RETURNS int LANGUAGE sql AS 'SELECT 2'",
        "CREATE POLICY mine ON t USING (false)",
        "CREATE DOMAIN code AS text",
    ] {
        let failure = twins.conn.try_apply(script, json!({})).unwrap_err();
        assert!(failure.message.contains("already exists"), "{failure}");
    }
    twins.finds_done(
        "CREATE FUNCTION s.f(text) RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE POLICY mine ON t USING (true);
         CREATE DOMAIN code AS text CONSTRAINT short CHECK (VALUE < 'z')",
    );
}

#[test]
fn a_constraint_that_is_dropped_and_added_is_compared() {
    apply_edits(
        "ALTER TABLE t DROP CONSTRAINT IF EXISTS own; ALTER TABLE t ADD CONSTRAINT own {}",
        &[
            "CHECK (k > -1)",
            "CHECK (k > -2)",
            "CHECK (v IN ('a', 'b') AND k BETWEEN 0 AND 9)",
            "CHECK (v IN ('a', 'b') AND k BETWEEN 0 AND 9) NOT VALID",
            "CHECK (k > -2) NO INHERIT",
            "UNIQUE (n)",
            "UNIQUE (n, v)",
            "UNIQUE (n, v) INCLUDE (m) WITH (fillfactor = 70)",
            "UNIQUE (n, v) DEFERRABLE INITIALLY DEFERRED",
            "FOREIGN KEY (k) REFERENCES t",
            "FOREIGN KEY (k) REFERENCES t (k) ON DELETE CASCADE",
            "FOREIGN KEY (k) REFERENCES public.t MATCH FULL ON UPDATE SET NULL DEFERRABLE",
        ],
    );
    apply_in_turn(
        "app",
        &[
            "ALTER TABLE t DROP CONSTRAINT positive, ADD CONSTRAINT positive CHECK (k >= 0)",
            "ALTER TABLE t DROP CONSTRAINT IF EXISTS t_pkey; ALTER TABLE t ADD PRIMARY KEY (k, m)",
            "ALTER TABLE t DROP CONSTRAINT IF EXISTS t_v_key; ALTER TABLE t ADD UNIQUE (v)",
            "ALTER TABLE t ADD CHECK (price > 0)",
            "ALTER TABLE t DROP CONSTRAINT positive; UPDATE t SET k = 2 WHERE k = 1;
             ALTER TABLE t ADD CONSTRAINT positive CHECK (k > 1) NOT VALID; ALTER TABLE t VALIDATE CONSTRAINT positive",
        ],
    );
}

#[test]
fn a_policy_that_is_dropped_and_made_is_compared() {
    apply_edits(
        "ALTER TABLE s.one ENABLE ROW LEVEL SECURITY; DROP POLICY IF EXISTS own ON s.one; CREATE POLICY own ON s.one {}",
        &[
            "",
            "USING (a = current_setting('app.tenant', true)::int)",
            "USING (a IN (SELECT k FROM t WHERE t.k = one.a))",
            "FOR SELECT USING (a > 0)",
            "FOR SELECT TO other USING (a > 0)",
            "FOR SELECT TO other, CURRENT_USER USING (a > 0)",
            "AS RESTRICTIVE FOR SELECT TO other, CURRENT_USER USING (a > 0)",
            "FOR UPDATE USING (a > 0) WITH CHECK (a > 1)",
            "FOR UPDATE USING (a > 0) WITH CHECK (a > 2)",
        ],
    );
}

#[test]
fn a_domain_is_compared() {
    apply_edits(
        "DROP DOMAIN IF EXISTS d; CREATE DOMAIN d {}",
        &[
            "AS varchar(3)",
            "varchar(4)",
            "AS varchar(4) NOT NULL",
            "AS varchar(4) NOT NULL DEFAULT 'a'",
            "AS varchar(4) COLLATE \"C\" DEFAULT 'a'",
            "AS int CHECK (VALUE > 0)",
            "AS int CHECK (VALUE > 0) CHECK (VALUE IN (1, 2))",
            "AS int CONSTRAINT named CHECK (VALUE > 0)",
        ],
    );
}

#[test]
fn a_view_is_compared_in_its_columns_and_options() {
    apply_edits(
        "DROP VIEW IF EXISTS x; CREATE VIEW x {}",
        &[
            "(a) AS SELECT k, n FROM t",
            "(a, b) AS SELECT k, n FROM t",
            "(a, b) AS SELECT k, v AS other FROM t UNION SELECT 1, 'a'",
            "(a, b) AS VALUES (1, 2)",
            "WITH (security_barrier) AS SELECT k FROM t",
            "WITH (security_barrier = false) AS SELECT k FROM t",
            "AS SELECT k FROM t WITH CHECK OPTION",
            "AS SELECT k FROM t WITH LOCAL CHECK OPTION",
            "AS SELECT k FROM t",
        ],
    );
}

/// Without the extension, plans are compared.
#[test]
fn an_edit_that_no_plan_shows_is_applied() {
    apply_edits(
        "DROP VIEW IF EXISTS x; CREATE VIEW x AS {}",
        &[
            "SELECT k FROM t",
            "SELECT k FROM w",
            "SELECT k AS other FROM w",
            "SELECT k FROM t ORDER BY k LIMIT 5",
            "SELECT k FROM t ORDER BY k LIMIT 6",
            "SELECT * FROM (VALUES (1, 'a'), (-2, 'b')) AS listed (k, n)",
            "SELECT * FROM (VALUES (1, 'a'), (-2, 'c')) AS listed (k, n)",
            "SELECT sum(k) OVER (ORDER BY k ROWS 1 PRECEDING) FROM t",
            "SELECT sum(k) OVER (ORDER BY k ROWS 2 PRECEDING) FROM t",
            "SELECT v NOT IN (SELECT n FROM t) AS is_new, m FROM t",
            "SELECT m NOT IN (SELECT n FROM t) AS is_new, m FROM t",
            "SELECT k FROM t WHERE k = current_setting('app.tenant')::int",
            "SELECT k FROM t WHERE k = current_setting('app.tenant', true)::int",
            "SELECT s.f(n) FROM t",
            "SELECT 1 AS f FROM t",
            "SELECT k FROM ONLY t",
            "SELECT k FROM t",
            "SELECT DISTINCT ON (k) k, n FROM t ORDER BY k, n",
            "SELECT DISTINCT ON (k, n) k, n FROM t ORDER BY k, n",
            "WITH RECURSIVE r AS (SELECT 1 AS i UNION ALL SELECT i FROM r) SELECT i FROM r",
            "WITH RECURSIVE r AS (SELECT 1 AS i UNION SELECT i FROM r) SELECT i FROM r",
            "SELECT a FROM s.one EXCEPT SELECT k FROM t",
        ],
    );
}

#[test]
fn an_edit_to_a_condition_on_a_table_that_can_have_no_rows_is_applied() {
    let edits = ["a > 1", "a > 2", "a IN (30, 31)", "a != 30"];
    let view = "CREATE OR REPLACE VIEW x AS SELECT a FROM whole WHERE {}";
    apply_edits(view, &edits);
    apply_edits(
        &format!("CREATE TABLE IF NOT EXISTS low PARTITION OF whole FOR VALUES FROM (0) TO (1); {view}"),
        &edits,
    );
}

#[test]
fn a_policy_that_binds_the_owner_may_read_a_setting_that_is_not_there() {
    apply_edits(
        "ALTER TABLE s.one ENABLE ROW LEVEL SECURITY; ALTER TABLE s.one FORCE ROW LEVEL SECURITY;
         DROP POLICY IF EXISTS own ON s.one; CREATE POLICY own ON s.one USING ({})",
        &["a = current_setting('app.tenant')::int", "a = current_setting('app.other')::int"],
    );
}

#[test]
fn a_materialized_view_is_compared_and_keeps_its_rows_while_it_is_the_same() {
    let script =
        "DROP MATERIALIZED VIEW IF EXISTS x; CREATE MATERIALIZED VIEW x {}; CREATE INDEX x_k ON x (k)";
    let mut twins = apply_edits(
        script,
        &[
            "AS SELECT k FROM t WITH NO DATA",
            "AS SELECT k FROM t",
            "(k, b) WITH (fillfactor = 80) AS SELECT k, n FROM t",
            "AS SELECT k, n FROM t",
        ],
    );
    twins.conn.exec("INSERT INTO t (k) VALUES (2)");
    twins.finds_done(&script.replace("{}", "AS SELECT k, n FROM t"));
    assert_eq!(twins.conn.text("SELECT count(*) FROM x"), "1");
}
