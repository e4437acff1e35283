//! Both engines offer the same calls, the reference names them all, and nothing public goes away.

use std::collections::BTreeSet;

use canary_core::api::{Body, CALLS, SqlType};
use canary_core::engine::helpers::HELPERS;
use canary_tests::{Db, Engine, Json, TOUR, Webhook, root};

#[test]
fn the_install_script_declares_exactly_the_cores_calls() {
    let mut expected: Vec<_> =
        HELPERS.iter().map(|helper| format!("{} {} ", helper.name, helper.arguments)).collect();
    for call in CALLS {
        let columns = if let Body::Table(columns, _) = call.body { columns } else { &[] };
        for count in call.required..=call.parameters.len() {
            expected.push(format!(
                "{} {count} {}",
                call.name,
                [&call.parameters[..count], columns].concat().join(",")
            ));
        }
    }
    expected.sort();
    let declared = Db::new(Engine::Postgres).connect().rows(
        "SELECT DISTINCT proname || ' ' || pronargs || ' ' ||
                CASE prosrc WHEN 'canary_call' THEN coalesce(array_to_string(proargnames, ','), '') ELSE '' END
         FROM pg_proc WHERE probin = '$libdir/canary' AND NOT prosecdef AND obj_description(oid, 'pg_proc') <> ''",
    );
    let mut declared = declared.concat();
    declared.sort();
    assert_eq!(declared, expected);
}

#[test]
fn every_call_returns_the_types_that_the_install_script_declares() {
    let db = Db::new(Engine::Postgres);
    let mut connection = db.connect();
    let name = |kind: &SqlType| match kind {
        SqlType::Text => "text",
        SqlType::Int => "bigint",
        SqlType::Bool => "boolean",
        SqlType::Json => "jsonb",
    };
    for call in CALLS {
        let declared = connection.rows(&format!(
            "SELECT DISTINCT array_to_string(
                 coalesce(proallargtypes[pronargs + 1:], ARRAY[prorettype])::regtype[], ' ')
             FROM pg_proc WHERE proname = '{}'",
            call.name
        ));
        let types: Vec<_> = call.returns.iter().map(name).collect();
        assert_eq!(declared.concat(), [types.join(" ")], "{}", call.name);
    }
}

#[test]
fn the_reference_names_every_call() {
    let page = |name: &str| std::fs::read_to_string(root().join("docs/reference").join(name)).unwrap();
    let reference = page("sql.md") + &page("helpers.md");
    for name in CALLS.iter().map(|call| call.name).chain(HELPERS.iter().map(|helper| helper.name)) {
        assert!(['(', '`'].iter().any(|end| reference.contains(&format!("`{name}{end}"))), "{name}");
    }
}

/// The path and the type of every value. Users' own names, in evidence and the like, are left out.
fn fields(path: String, json: &Json, into: &mut BTreeSet<String>) {
    let is_opaque = ["evidence", "ledger", "declared", "observed"].iter().any(|name| path.ends_with(name));
    let kind = match json {
        _ if is_opaque => "",
        Json::Object(object) => {
            return object.iter().for_each(|(name, value)| fields(format!("{path}.{name}"), value, into));
        }
        Json::Array(values) => {
            values.iter().for_each(|value| fields(format!("{path}[]"), value, into));
            " list"
        }
        Json::Null => "",
        Json::Bool(_) => " boolean",
        Json::Number(_) => " number",
        Json::String(_) => " text",
    };
    into.insert(path + kind);
}

fn sql_surface(surface: &mut BTreeSet<String>) {
    let signatures = "SELECT 'sql ' || proname || '(' || pg_get_function_arguments(oid) || ') ' || pg_get_function_result(oid)
                      FROM pg_proc WHERE probin = '$libdir/canary' AND prosrc IN ('canary_call', 'canary_helper')
                      UNION SELECT 'view ' || viewname FROM pg_views WHERE viewname LIKE 'canary%'";
    surface.extend(Db::new(Engine::Postgres).connect().rows(signatures).concat());
    let toured = [Engine::Sqlite, Engine::Postgres].map(|engine| {
        let db = Db::new(engine);
        let mut found = BTreeSet::new();
        let mut conn = db.connect();
        for line in TOUR.lines() {
            let (rows, call) =
                (conn.rows(line), line.strip_prefix("SELECT ").and_then(|rest| rest.split_once('(')));
            if let Some((call, _)) =
                call.filter(|_| !line.contains("FROM canary_") && rows[0][0].starts_with('{'))
            {
                fields(format!("json {call} "), &rows[0][0].parse().unwrap(), &mut found);
            }
        }
        found
    });
    let differing =
        toured[0].symmetric_difference(&toured[1]).filter(|line| !line.contains("canary_catalog_export"));
    assert_eq!(differing.collect::<Vec<_>>(), [""; 0]);
    surface.extend(toured.into_iter().flatten());
}

fn command_surface(surface: &mut BTreeSet<String>) {
    let db = Db::new(Engine::Sqlite);
    let hook = Webhook::answering(&[]);
    let help = db.canary(&["--help"]).out;
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    for command in commands {
        let help = db.canary(&[command, "--help"]).out;
        let flags = help
            .lines()
            .filter_map(|line| line.split_whitespace().next().filter(|word| word.starts_with("--")));
        surface.extend(flags.chain([""]).map(|flag| format!("flag {command} {flag}").trim_end().into()));
    }
    db.with("CREATE TABLE t AS SELECT 1 AS a; SELECT canary_define('T', 'SELECT a FROM t')");
    db.write("a.json", db.canary(&["export"]).out);
    db.write("up.sql", "ALTER TABLE t ADD COLUMN b");
    for line in [
        "check --format=json",
        "check B-01 --format=json",
        "check --pack=health --format=json",
        "check NOPE --format=json",
        "check --db=mysql://h/d --format=json",
        "run --format=json",
        "status --format=json",
        "list --format=json",
        "history --format=json",
        "alerts --format=json",
        "explain T --format=json",
        "check --each-db=app.db --format=json",
        "accept --why=old --format=json",
        "unaccept T --format=json",
        "mute T 1h --why=known --format=json",
        "prove --format=json",
        "install health --format=json",
        "journal-mode --format=json",
        "migrate up.sql --format=json",
        "migrate up.sql --apply --format=json",
        "attest --compare=a.json --only=sqlite --sqlite=app.db",
        "attest --compare=a.json --only=sqlite --sqlite=app.db --ignore=position",
        "diff app.db app.db --format=json",
        "diff app.db app.db --format=json --ignore=position",
    ] {
        let args: Vec<_> = line.split(' ').collect();
        let ran = canary_tests::Ran::of(db.command(&args).env("CANARY_WEBHOOK", &hook.url));
        surface.insert(format!("exit {line} {}", ran.code));
        fields(format!("output {} ", args[0]), &ran.json(), surface);
    }
    fields("webhook ".into(), &hook.posts()[0].body, surface);
    for command in ["check", "status"] {
        let metrics = db.canary(&[command, "--format=prometheus"]).out;
        surface.extend(
            metrics
                .lines()
                .filter_map(|line| line.strip_prefix("# TYPE "))
                .map(|metric| format!("metric {metric}")),
        );
    }
}

/// Add new lines to the fixture. Never take one away.
#[test]
fn the_public_surface_only_grows() {
    let mut surface = BTreeSet::new();
    sql_surface(&mut surface);
    command_surface(&mut surface);
    surface.retain(|line| !line.contains(".facts.") || line.contains("seen"));
    let pinned: BTreeSet<_> = include_str!("../fixtures/surface.txt").lines().map(String::from).collect();
    assert_eq!(pinned.difference(&surface).collect::<Vec<_>>(), [""; 0], "these have gone");
    let new: Vec<_> = surface.difference(&pinned).map(String::as_str).collect();
    assert!(new.is_empty(), "pin these in tests/fixtures/surface.txt:\n{}\n", new.join("\n"));
}

/// `make test-matrix` says which versions it means.
#[test]
fn the_engines_are_the_versions_that_were_asked_for() {
    let sqlite = Db::new(Engine::Sqlite);
    let postgres = Db::new(Engine::Postgres);
    let versions = [
        sqlite.connect().text("SELECT sqlite_version()"),
        canary_tests::output(&mut sqlite.shell("SELECT sqlite_version()")),
        postgres.connect().text("SELECT current_setting('server_version_num')::int / 10000"),
    ];
    assert_eq!(versions[2], canary_tests::Cluster::major().to_string());
    if let Ok(wanted) = std::env::var("CANARY_TEST_SQLITE") {
        assert_eq!([&versions[0], &versions[1]], [&wanted; 2]);
    }
}
