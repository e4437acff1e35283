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

use super::{Attempt, only_text, select};
use crate::{args, stop};

/// What the user has said about where state is kept.
pub struct Choice {
    /// `None` is the extension, if that is installed.
    home: Option<Home>,
    state_schema: String,
}

impl Default for Choice {
    fn default() -> Self {
        Self { home: None, state_schema: args::STATE_SCHEMA.into() }
    }
}

impl Choice {
    pub fn of(args: &args::Database) -> Self {
        let home = match (args.extension, args.no_extension) {
            (true, _) => Some(Home::Extension),
            (false, true) => Some(Home::StateSchema),
            (false, false) => None,
        };
        Self { home, state_schema: args.state_schema.clone() }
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

    pub fn rows(&self, call: &'static Call, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        if call.needs == Needs::Connection {
            return Plain::invoke(&self.connection, self.home, call, args)?.rows().collect();
        }
        if self.home == Home::StateSchema {
            let table = Plain::invoke(&self.connection, self.home, call, args)?;
            return table.rows().map(|row| Ok(row?.into_iter().map(in_jsonb_order).collect())).collect();
        }
        // Under a stricter default a call could neither start again behind a migration, nor apply one.
        if self.connection.about.default_isolation != "read committed" {
            return self.connection.read_committed(|| self.call_extension(call, args));
        }
        self.call_extension(call, args)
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
            Home::Extension => {
                self.connection.read_committed(|| run(self.call_extension(&calls::RUN, args)?, true))
            }
            Home::StateSchema => run(self.rows(&calls::RUN, args)?, false),
        }
    }

    fn call_extension(&self, call: &Call, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        let about = &self.connection.about;
        let Some(schema) = &about.extension_schema else {
            let message = format!("the extension canary is not installed in {}", about.database);
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Install its package on the server, and run CREATE EXTENSION canary as a superuser."));
        };
        self.refuse_two_homes(call)?;
        let sql = select(call, &format!("{}.", quote(Dialect::Postgres, schema)), args);
        let args = self.with_ascii_options(call, args);
        self.query(&sql, &args)
    }

    fn query(&self, sql: &str, args: &[Value]) -> Result<Vec<Vec<Value>>> {
        let params: Vec<_> = args.iter().map(Parameter::typed).collect();
        let mut rows = Vec::new();
        self.connection.run(sql, &params, &mut |row: &dyn Row| {
            rows.push(row.values()?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The extension knows nothing of the state schema. It would judge other checks, and run a recorded
    /// statement again. Only a first `install` there shows that the user means it.
    fn refuse_two_homes(&self, call: &Call) -> Result<()> {
        let about = &self.connection.about;
        let Some(schema) = &self.rival_schema else { return Ok(()) };
        let is_at_stake = match call.name {
            name if name == calls::MIGRATE_IF_NEEDED.name => about.has_migrations,
            name if name == calls::INSTALL.name => {
                about.has_state && !self.query("SELECT 1 FROM canary.own_state", &[])?.is_empty()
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
        if !["UTF8", "SQL_ASCII"].contains(&self.connection.about.encoding.as_str())
            && let Some(place) = call.parameters.iter().position(|name| *name == "options")
            && let Some(options) = args.get(place).and_then(Value::as_str)
        {
            let ascii = escapes::escape(options, &|_| false).into_owned();
            args.to_mut()[place] = Value::Json(ascii);
        }
        args
    }
}
