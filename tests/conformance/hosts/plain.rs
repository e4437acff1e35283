//! The command's plain connection, as a program that runs one case: `conformance_plain DSN CASE`.
#![allow(dead_code, reason = "the rest of the command is left out")]

#[path = "../../../cli/src/db"]
mod db {
    mod extension_0_1;
    pub mod plain;
    pub mod postgres;
}
#[path = "../../../cli/src/dsn/mod.rs"]
mod dsn;
#[path = "../../../cli/src/failure.rs"]
mod failure;
#[path = "../../../cli/src/secrets.rs"]
mod secrets;
#[path = "../../../cli/src/stop.rs"]
mod stop;

use canary_core::{Database, Result, Session};
use db::plain::{Permission, Plain};
use db::postgres::Postgres;
use dsn::Dsn;

/// How many prepared statements and settings a pooler would hand on to its next client.
const LEFT_IN_SESSION: &str = "SELECT (SELECT count(*) FROM pg_prepared_statements) || ' ' ||
    (SELECT count(*) FROM pg_settings WHERE source = 'session')";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, dsn, case] = &arguments[..] else { panic!("expected a DSN and a case") };
    let Dsn::Postgres(settings) = Dsn::parse(dsn)? else { panic!("expected a Postgres DSN") };
    let connection = Postgres::connect(&settings, None)?;
    let call = &canary_conformance::CALLS[0];
    let invoke = |db: &dyn Database| call.invoke(db, &Session::default(), &[case.as_str().into()]);

    Plain::serve(&connection, Permission::Write, invoke)?;
    assert_eq!(connection.ask::<String>(LEFT_IN_SESSION)?, "0 0", "the call left something in the session");
    Ok(())
}
