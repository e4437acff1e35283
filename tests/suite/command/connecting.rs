//! Naming a database, and reaching it with a password and TLS.

use std::os::unix::fs::PermissionsExt;

use canary_tests::{Cluster, Db, Engine, Ran, assert_fields, canary, output};

fn check(db: &Db, dsn: &str) -> Ran {
    db.canary(&["--db", dsn, "check", "B-01"])
}

#[test]
fn a_sqlite_file_is_found_in_every_spelling_and_never_made() {
    let db = Db::new(Engine::Sqlite);
    db.fleet();
    let path = &db.name;
    for dsn in [
        "app.db".into(),
        "sqlite:///app.db".into(),
        "sqlite:app.db".into(),
        format!("sqlite:///{path}"),
        format!("sqlite+pysqlite:///{path}?timeout=5"),
        format!("sqlite:///file:{path}?mode=ro&uri=true"),
        "file:app.db?immutable=1".into(),
        format!("file://{}", path.replace("app.db", "app%2Edb")),
    ] {
        check(&db, &dsn).gave(0, path);
    }
    db.write("script.sql", "CREATE TABLE t (a)");
    for dsn in ["new.db", "sqlite:///new.db", "file:new.db?mode=rwc"] {
        for args in
            [&["check", "B-01"][..], &["install", "fleet"], &["migrate", "--apply", "script.sql"], &["run"]]
        {
            db.canary(&[args, &["--db", dsn]].concat()).gave(3, "No such file");
        }
    }
    db.canary(&["install", "fleet", "--attach", "canary=new.db"]).gave(3, "No such file");
    assert!(!db.beside("new.db").exists());
    for dsn in ["", " ", ":memory:", "sqlite://", "sqlite:///:memory:", "file:a?mode=memory"] {
        check(&db, dsn).gave(2, "nothing to observe");
    }
    Ran::of(&mut canary(&db.beside(""), &["check"])).gave(2, "no database is named");
    check(&db, "script.sql").gave(3, "not a database");
}

#[test]
fn state_can_be_kept_in_an_attached_file() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.fleet();
    db.write("state.db", "");
    db.canary(&["install", "fleet", "--attach", "canary=state.db"]).gave(0, "installed");
    let ran = db.canary(&["run", "B-01", "--attach", "canary=state.db", "--format=json"]);
    assert_fields!(ran.json(), { "recorded": true, "status": "pass" });
    db.canary(&["status"]).gave(3, "none is installed");
    assert_eq!(conn.text("SELECT count(*) FROM sqlite_master WHERE name GLOB '_canary_*'"), "0");
}

#[test]
fn a_postgres_before_14_is_unsupported() {
    let db = Db::new(Engine::Postgres);
    db.connect_as("postgres").exec(
        "ALTER FUNCTION pg_catalog.current_setting(text) RENAME TO true_setting;
         CREATE FUNCTION pg_catalog.current_setting(text) RETURNS text LANGUAGE sql
         RETURN CASE $1 WHEN 'server_version_num' THEN '130020' ELSE true_setting($1) END",
    );
    db.canary(&["export"]).gave(5, "Postgres 14 or later");
}

#[test]
fn no_mistake_prints_a_password() {
    let db = Db::new(Engine::Sqlite);
    let nowhere = db.beside("").display().to_string();
    for (args, code) in [
        (vec!["check", "--db", &format!("postgres://u:hush@/d?host={nowhere}")], 3),
        (vec!["check", "--db", &format!("postgres://u:a/hush?x@b@/d?host={nowhere}")], 3),
        (vec!["check", "--db", &format!("host={nowhere} password='a hush'")], 3),
        (vec!["check", "--db", &format!("host={nowhere} password=a hush")], 2),
        (vec!["check", "--db", &format!("host={nowhere} password=a hush=b")], 2),
        (vec!["check", "--db", &format!("host={nowhere} dbname= password=hush")], 2),
        (vec!["check", "--db", &format!("host={nowhere};password=hush")], 2),
        (vec!["check", "--db", &format!("postgres:///d?host={nowhere}?password=hush")], 2),
        (vec!["check", "--db", "postgres://u:hush/d"], 2),
        (vec!["check", "--db", "postgres:/u:hush@h/d"], 2),
        (vec!["check", "--db", "u:hush@h/d"], 3),
        (vec!["check", "--db", "mysql+pymysql://u:hush@h/d"], 5),
        (vec!["check", "postgres://u:hush@h/d"], 2),
        (vec!["status", "postgres://u:hush@h/d"], 2),
        (vec!["install", "postgres://u:hush@h/d"], 2),
        (vec!["run", "--format=https://h/hush"], 2),
        (vec!["run", "--webhook", "hooks/hush"], 2),
        (vec!["run", "--help"], 0),
    ] {
        let ran = Ran::of(db.command(&args).envs((code == 0).then_some(("CANARY_WEBHOOK", "https://hush"))));
        assert_eq!(ran.code, code, "{args:?}: {ran:?}");
        assert!(!format!("{ran:?}").contains("hush"), "{args:?}: {ran:?}");
    }
}

/// `dsn` verifies the server's certificate, which is its own authority.
fn honours_or_refuses_each_security_setting(db: &Db, dsn: &str) {
    let dir = &db.cluster().dir;
    let authority = "[ca]\ndefault_ca = own\n[own]\ndatabase = issued\ndefault_md = sha256\ndefault_crl_days = 9\n\
                     certificate = data/server.crt\nprivate_key = data/server.key\n";
    std::fs::write(dir.join("ca.cnf"), authority).unwrap();
    let revoke = "touch issued && openssl ca -config ca.cnf -revoke data/server.crt \
                  && openssl ca -config ca.cnf -gencrl -out revoked.crl";
    output(Cluster::command_in(dir, "sh").args(["-c", revoke]));
    let revoked = dir.join("revoked.crl").display().to_string();
    for (variable, value, code, text) in [
        ("PGSSLCRL", revoked.as_str(), 3, "certificate"),
        ("PGREQUIREAUTH", "md5", 3, "authentication method requirement"),
        ("PGREQUIREAUTH", "scram-sha-256", 0, "pass"),
        ("PGGSSENCMODE", "require", 2, "GSSAPI"),
        ("PGSSLCERT", "/nonexistent/client.crt", 0, "pass"),
    ] {
        Ran::of(db.command(&["check", "B-01", "--db", dsn]).env(variable, value)).gave(code, text);
    }
    std::fs::create_dir(db.beside(".postgresql")).unwrap();
    std::fs::copy(&revoked, db.beside(".postgresql/root.crl")).unwrap();
    check(db, dsn).gave(3, "certificate");
    check(db, &format!("{dsn}&sslrootcert=system")).gave(2, "revocation list");
    std::fs::remove_dir_all(db.beside(".postgresql")).unwrap();
}

#[test]
fn a_standby_is_preferred_when_asked_and_options_are_read_as_sqlalchemy_writes_them() {
    let cluster = Cluster::start("");
    let db = Db::create(&cluster);
    db.with("CREATE SCHEMA x; CREATE TABLE x.t (a int)");
    let standby = cluster.standby();
    db.write(
        "where.toml",
        "name = 'p'\n[[check]]\nid = 'T'\nquery = 'SELECT count(*) FROM t HAVING NOT pg_is_in_recovery()'",
    );
    let dsn = format!(
        "postgresql+psycopg://app@/{}?host={}&host={}&options=-c+search_path%3Dx",
        db.name,
        cluster.dir.display(),
        standby.dir.display()
    );
    let check = |dsn: &str| db.canary(&["check", "--pack", "where.toml", "--db", dsn]);
    check(&dsn).gave(4, "fail");
    check(&format!("{dsn}&target_session_attrs=prefer-standby")).gave(0, "pass");
}

#[test]
fn postgres_is_reached_as_libpq_would_reach_it() {
    let cluster = Cluster::start("");
    let db = Db::create(&cluster);
    db.fleet();
    let dir = cluster.dir.display();
    let name = &db.name;
    check(&db, &format!("host = {dir}  dbname='{name}' user=app")).gave(0, name);
    check(&db, &format!("postgresql+psycopg2://app@{}/{name}", dir.to_string().replace('/', "%2F")))
        .gave(0, name);
    check(&db, &format!("postgres://app@/nope?host={dir}")).gave(3, "does not exist");
    check(&db, &format!("postgres://app@/postgres?host={dir}")).gave(3, "does not exist");
    let without_extension = format!("postgres://app@/postgres?host={dir}");
    db.canary(&["check", "B-01", "--extension", "--db", &without_extension])
        .gave(5, "CREATE EXTENSION canary");

    for (file, subject) in [("data/server", "localhost"), ("stranger", "localhost"), ("app", "app")] {
        let request = format!(
            "req -new -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={subject} -keyout {file}.key -out {file}.crt"
        );
        output(Cluster::command_in(&cluster.dir, "openssl").args(request.split(' ')));
    }
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = [
        "ssl = on".into(),
        "ssl_ca_file = '../app.crt'".into(),
        "listen_addresses = '127.0.0.1'".into(),
        format!("port = {port}"),
    ];
    let mut admin = db.connect_as("postgres");
    settings.iter().for_each(|setting| admin.exec(&format!("ALTER SYSTEM SET {setting}")));
    admin.exec("ALTER ROLE app PASSWORD 'p@ss/w:rd'");
    std::fs::write(cluster.dir.join("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256\n")
        .unwrap();
    cluster.stop("fast");
    cluster.resume();

    let url = |host: &str, query: &str| {
        format!("postgres://app:p%40ss%2Fw%3Ard@{host}:{port}/{name}?hostaddr=127.0.0.1&{query}")
    };
    let trusted = format!("sslrootcert={dir}/data/server.crt");
    let stranger = format!("sslrootcert={dir}/stranger.crt");
    for (host, query, code, text) in [
        ("localhost", "".into(), 0, "pass"),
        ("localhost", "sslmode=allow".into(), 0, "pass"),
        ("localhost", "sslmode=require".into(), 0, "pass"),
        ("localhost", "sslmode=disable".into(), 3, "pg_hba.conf"),
        ("localhost", format!("sslmode=verify-full&{trusted}"), 0, "pass"),
        ("127.0.0.1", format!("sslmode=verify-ca&{trusted}"), 0, "pass"),
        ("127.0.0.1", format!("sslmode=verify-full&{trusted}"), 3, "does not match host name"),
        ("localhost", format!("sslmode=require&{stranger}"), 3, "certificate verify failed"),
        ("localhost", "sslmode=verify-full".into(), 3, "certificate verify failed"),
        ("localhost", "sslmode=verify-ca".into(), 2, "needs sslrootcert"),
        ("localhost", "sslmod=require".into(), 2, "did you mean \"sslmode\""),
        ("localhost", "password=wrong".into(), 3, "password authentication failed"),
    ] {
        check(&db, &url(host, &query)).gave(code, text);
    }
    let verified = url("localhost", &format!("sslmode=verify-full&{trusted}"));
    honours_or_refuses_each_security_setting(&db, &verified);
    let system_roots = ("SSL_CERT_FILE", format!("{dir}/data/server.crt"));
    let by_system = url("localhost", "sslmode=verify-full");
    Ran::of(db.command(&["check", "B-01", "--db", &by_system]).envs([system_roots])).gave(0, "pass");

    let bare = format!("postgres://app@127.0.0.1:{port}/{name}");
    check(&db, &bare.replace("app@", "app:p@ss/w:rd@")).gave(0, "pass");
    check(&db, &bare).gave(3, "password");
    Ran::of(db.command(&["check", "B-01", "--db", &bare]).env("PGPASSWORD", "p@ss/w:rd")).gave(0, "pass");
    db.write(".pgpass", format!("*:1:*:*:wrong\n127.0.0.1:{port}:*:app:p@ss/w\\:rd\n"));
    std::fs::set_permissions(db.beside(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    check(&db, &bare).gave(0, "pass");

    // The first host takes the connection and never answers, and only the second has a password.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = format!("app@127.0.0.1:{},", silent.local_addr().unwrap().port());
    check(&db, &format!("{}?connect_timeout=5", bare.replace("app@", &hosts))).gave(0, "pass");

    db.write(".pg_service.conf", format!("[shop]\nhost=127.0.0.1\nport={port}\ndbname={name}\nuser=app\n"));
    check(&db, "service=shop").gave(0, "pass");
    Ran::of(db.command(&["check", "B-01", "--db", "postgres://"]).env("PGSERVICE", "shop")).gave(0, "pass");
    check(&db, "service=nope").gave(2, "nope");

    std::fs::write(cluster.dir.join("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 cert\n").unwrap();
    cluster.stop("fast");
    cluster.resume();
    for (query, code, text) in [
        (format!("sslcert={dir}/app.crt&sslkey={dir}/app.key"), 0, "pass"),
        (format!("sslcert={dir}/app.crt&sslkey={dir}/stranger.key"), 2, "sslkey can't be used"),
        ("".into(), 3, "client certificate"),
    ] {
        check(&db, &format!("{bare}?sslmode=require&{query}")).gave(code, text);
    }
}
