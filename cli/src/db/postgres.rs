//! Making canary's calls on Postgres: through the extension, or here, over the ordinary connection.

use std::borrow::Cow;
use std::time::Duration;

use canary_core::api::results::{self, Verdict};
use canary_core::api::{Call, Needs, calls};
use canary_core::base::escapes;
use canary_core::engine::Row;
use canary_core::sql::quote;
use canary_core::{Database, Dialect, Error, Kind, Result, Value};
use canary_pg_client::{Connection, Home, Parameter, Patience, Plain, Settings};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Attempt, Receiver, collect, only_text, select};
use crate::{args, stop};

const NO_SUCH_FUNCTION: &str = "42883";

/// What the user has said about where state is kept.
#[derive(Clone)]
pub struct Choice {
    /// `None` is the extension, if that is installed.
    home: Option<Home>,
    state_schema: String,
    /// That schema is a tenant, with the application's tables.
    is_tenants: bool,
}

impl Default for Choice {
    fn default() -> Self {
        Self { home: None, state_schema: args::STATE_SCHEMA.into(), is_tenants: false }
    }
}

impl Choice {
    pub fn of(args: &args::Database) -> Self {
        let home = match (args.extension, args.no_extension) {
            (true, _) => Some(Home::Extension),
            (false, true) => Some(Home::StateSchema),
            (false, false) => None,
        };
        Self { home, state_schema: args.state_schema.clone(), is_tenants: false }
    }

    /// A tenant's state is in its own schema, so it is dumped, copied and dropped with its tables.
    pub fn of_tenant(schema: String) -> Self {
        Self { home: Some(Home::StateSchema), state_schema: schema, is_tenants: true }
    }

    pub fn tenants_schema(&self) -> Option<&str> {
        self.is_tenants.then_some(&self.state_schema)
    }
}

pub struct Postgres {
    connection: Connection,
    home: Home,
    /// The schema that has state from without the extension, if the user has yet to choose between the two.
    rival_schema: Option<String>,
}

/// The extension's results are `jsonb`, which has its own order of keys. Reports print the same either way.
fn in_jsonb_order(value: Value) -> Value {
    fn sort(json: &mut Json) {
        match json {
            Json::Array(elements) => elements.iter_mut().for_each(sort),
            Json::Object(members) => {
                let mut sorted: Vec<_> = std::mem::take(members).into_iter().collect();
                sorted.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
                members.extend(sorted);
                members.values_mut().for_each(sort);
            }
            _ => {}
        }
    }
    let Value::Json(text) = &value else { return value };
    let Ok(mut json) = serde_json::from_str(text) else { return value };
    sort(&mut json);
    Value::Json(json.to_string())
}

impl Postgres {
    pub fn connect(settings: &Settings, choice: &Choice, limit: Option<Duration>) -> Result<Self> {
        let connection =
            Connection::open(settings, &choice.state_schema, Patience { limit, check: stop::check })?;
        let connection = if choice.is_tenants { connection.into_tenants() } else { connection };
        let has_extension = connection.about.extension_schema.is_some();
        let home = choice.home.unwrap_or(if has_extension { Home::Extension } else { Home::StateSchema });
        let rival_schema = (has_extension && choice.home.is_none()).then(|| choice.state_schema.clone());
        Ok(Self { connection, home, rival_schema })
    }

    pub fn serve<T>(&self, body: impl FnOnce(&dyn Database) -> Result<T>) -> Result<T> {
        Plain::serve(&self.connection, self.home, body)
    }

    pub fn can_have_checks(&self) -> bool {
        self.home == Home::Extension || self.connection.about.has_state
    }

    pub fn has_extension(&self) -> bool {
        self.connection.about.extension_schema.is_some()
    }

    pub fn is_first_release(&self) -> Result<bool> {
        let (Home::Extension, Some(schema)) = (self.home, &self.connection.about.extension_schema) else {
            return Ok(false);
        };
        let sql = format!("SELECT {}.canary_version()", quote(Dialect::Postgres, schema));
        Ok(only_text(collect(|receive| self.query(&sql, &[], receive))?)?.starts_with("0.1."))
    }

    pub fn stream(&self, call: &'static Call, args: &[Value], receive: Receiver) -> Result<()> {
        if call.needs == Needs::Connection {
            return Plain::invoke(&self.connection, self.home, call, args)?
                .rows()
                .try_for_each(|row| receive(row?));
        }
        if self.home == Home::StateSchema {
            let table = Plain::invoke(&self.connection, self.home, call, args)?;
            return table.rows().try_for_each(|row| receive(row?.into_iter().map(in_jsonb_order).collect()));
        }
        // Under a stricter default a call could neither start again behind a migration, nor apply one.
        if self.connection.about.default_isolation != "read committed" {
            return self.connection.read_committed(|| self.call_extension(call, args, receive));
        }
        self.call_extension(call, args, receive)
    }

    pub fn cycle(&self, args: &[Value], attempt: Attempt) -> Result<String> {
        #[derive(Deserialize)]
        struct Judged {
            checks: Vec<Verdict>,
            recorded: bool,
        }

        let run = |rows: Vec<Vec<Value>>, can_undo: bool| {
            let cycle = only_text(rows)?;
            let Judged { checks, recorded } = results::read(&cycle)?;
            if can_undo || !recorded {
                attempt.accept(&checks)?;
            }
            Ok(cycle)
        };
        match self.home {
            Home::Extension => self.connection.read_committed(|| {
                run(collect(|receive| self.call_extension(&calls::RUN, args, receive))?, true)
            }),
            Home::StateSchema => run(collect(|receive| self.stream(&calls::RUN, args, receive))?, false),
        }
    }

    fn call_extension(&self, call: &Call, args: &[Value], receive: Receiver) -> Result<()> {
        let about = &self.connection.about;
        let Some(schema) = &about.extension_schema else {
            let message = format!("the extension canary is not installed in {}", about.database);
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Install its package on the server, and run CREATE EXTENSION canary as a superuser."));
        };
        self.refuse_two_homes(call)?;
        let sql = select(call, &format!("{}.", quote(Dialect::Postgres, schema)), args);
        let args = self.with_ascii_options(call, args);
        self.query(&sql, &args, receive).map_err(|error| {
            if error.sqlstate() != NO_SUCH_FUNCTION || !error.message.contains(&format!(".{}(", call.name)) {
                return error;
            }
            Error::new(Kind::Unsupported, format!("the extension in {} has no {}", about.database, call.name))
                .hint("Install its new package on the server, and run ALTER EXTENSION canary UPDATE.")
        })
    }

    fn query(&self, sql: &str, args: &[Value], receive: Receiver) -> Result<()> {
        let params: Vec<_> = args.iter().map(Parameter::typed).collect();
        self.connection.run(sql, &params, &mut |row: &dyn Row| receive(row.values()?)).map(drop)
    }

    /// The extension knows nothing of the state schema. It would judge other checks, and run a recorded
    /// statement again. Only a first `install` there shows that the user means it.
    fn refuse_two_homes(&self, call: &Call) -> Result<()> {
        let about = &self.connection.about;
        let Some(schema) = &self.rival_schema else { return Ok(()) };
        let is_at_stake = match call.name {
            name if name == calls::MIGRATE_IF_NEEDED.name => about.has_migrations,
            name if name == calls::INSTALL.name => {
                about.has_state
                    && !collect(|receive| self.query("SELECT 1 FROM canary.own_state", &[], receive))?
                        .is_empty()
            }
            _ => about.has_state,
        };
        if !is_at_stake {
            return Ok(());
        }
        let message = format!(
            "{} has both the extension and state that was kept without it, in the schema {schema}",
            about.database
        );
        Err(Error::input(message).hint("Say which to use: --extension or --no-extension."))
    }

    /// The server would refuse the whole call for one character of one fact that its encoding lacks.
    fn with_ascii_options<'a>(&self, call: &Call, args: &'a [Value]) -> Cow<'a, [Value]> {
        let mut args = Cow::Borrowed(args);
        if !self.connection.about.has_every_character()
            && let Some(place) = call.parameters.iter().position(|name| *name == "options")
            && let Some(options) = args.get(place).and_then(Value::as_str)
        {
            let ascii = escapes::escape(options, &|_| false).into_owned();
            args.to_mut()[place] = Value::Json(ascii);
        }
        args
    }
}
