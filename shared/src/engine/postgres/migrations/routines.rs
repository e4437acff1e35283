//! On Postgres: whether a function or a procedure is stored as a CREATE or an ALTER would leave it.

use serde::Deserialize;

use super::printed::{Server, text, text_array};
use super::routine_names::{routine_oid, type_oid, type_oids};
use crate::base::{Dialect, Error, Result};
use crate::engine::migrations::{Definition, Lookup, SchemaObject};
use crate::engine::postgres::stored::{self, StoredArgument};
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::ast::{
    ArgumentMode, CreateRoutine, RoutineArgument, RoutineAttribute, RoutineAttributes, RoutineBody,
    RoutineKind, RoutineSetting, RoutineSettingValue, RoutineStatement, Signature, Statement,
};
use crate::sql::{Rewriter, grammar, parameters, quote};

/// Postgres stores each item of these as a name, in quotes where it needs them.
const LISTS_OF_NAMES: [&str; 4] =
    ["search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries"];

/// The settings of the row `p` of [`stored::ROUTINES`].
const SETTINGS: &str = "pg_catalog.json_each_text(p.settings) setting(name, value)";

/// What the server must print before it can be compared.
#[derive(Deserialize)]
struct PrintedParts {
    arguments: Vec<StoredArgument>,
    standard_body: Option<String>,
}

pub struct WantedRoutine {
    signature: Signature,
    /// `None` for an ALTER.
    create: Option<CreateRoutine>,
    attributes: RoutineAttributes,
    /// The settings that later statements decide.
    left_settings: Vec<String>,
}

impl WantedRoutine {
    pub fn of(statement: RoutineStatement) -> Result<Self> {
        let left_settings = Vec::new();
        match statement {
            RoutineStatement::Create(mut create) => {
                let mut attributes = std::mem::take(&mut create.attributes);
                attributes.resets_all = true;
                for (attribute, value) in usual_attributes(&create) {
                    if attributes.values.iter().all(|(written, _)| *written != attribute) {
                        attributes.values.push((attribute, value.into()));
                    }
                }
                let signature = Signature::of(create.name.clone(), &create.arguments);
                Ok(Self { signature, create: Some(create), attributes, left_settings })
            }
            RoutineStatement::Alter { signature, attributes } => {
                Ok(Self { signature, create: None, attributes, left_settings })
            }
            RoutineStatement::Drop(_) => Err(Error::internal("a DROP defines nothing")),
        }
    }

    /// On the row `p` of [`stored::ROUTINES`].
    fn conditions(&self) -> Vec<String> {
        let lookup = if self.create.is_some() { Lookup::AsCreated } else { Lookup::AsUsed };
        let mut conditions = vec![format!("p.oid = {}", routine_oid(&self.signature, lookup))];
        for (attribute, value) in &self.attributes.values {
            conditions.push(has_attribute(*attribute, value));
        }
        let mut known = self.left_settings.clone();
        for setting in &self.attributes.settings {
            conditions.push(has_setting(setting));
            known.push(setting.name.clone());
        }
        if self.attributes.resets_all {
            let known = text_array(&known);
            conditions.push(format!("NOT EXISTS (SELECT FROM {SETTINGS} WHERE name <> ALL ({known}))"));
        }
        if let Some(create) = &self.create {
            conditions.extend([has_arguments(&create.arguments), has_result(create), has_source(create)]);
        }
        conditions
    }
}

impl Definition for WantedRoutine {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, _: &SchemaObject) -> Result<bool> {
        let server = Server { sandbox, origin };
        let sql = format!(
            "SELECT p.arguments, p.standard_body FROM ({}) p WHERE {}",
            stored::ROUTINES,
            self.conditions().join(" AND ")
        );
        let Some(PrintedParts { arguments, standard_body }) = sandbox.db.query_by(origin, &sql, &[])?.pop()
        else {
            return Ok(false);
        };
        let Some(create) = &self.create else { return Ok(true) };
        for (wanted, stored) in create.arguments.iter().zip(&arguments) {
            let is_same = match (&wanted.default, &stored.default) {
                (Some(wanted), Some(default)) => server.is_same_value(&stored.type_name, wanted, default)?,
                (wanted, stored) => wanted == stored,
            };
            if !is_same {
                return Ok(false);
            }
        }
        let Some(body) = standard_body else { return Ok(true) };
        let Ok(stored) = grammar::standard_body(Dialect::Postgres, &body) else { return Ok(false) };
        if std::mem::discriminant(&stored) != std::mem::discriminant(&create.body) {
            return Ok(false);
        }
        let query = |body| body_as_query(create, &arguments, body);
        server.is_same_query(&query(&create.body)?, &query(&stored)?)
    }

    fn leave_to(&mut self, later: &str) {
        let Ok(Statement::Routine(later)) = grammar::statement(Dialect::Postgres, later) else { return };
        let RoutineStatement::Alter { attributes: later, .. } = *later else { return };
        let own = &mut self.attributes;
        own.values.retain(|(attribute, _)| later.values.iter().all(|(other, _)| other != attribute));
        self.left_settings.extend(later.settings.into_iter().map(|setting| setting.name));
        own.settings.retain(|setting| !later.resets_all && !self.left_settings.contains(&setting.name));
        own.resets_all &= !later.resets_all;
    }
}

/// What a CREATE gives where it says nothing.
fn usual_attributes(create: &CreateRoutine) -> [(RoutineAttribute, &'static str); 8] {
    let is_compiled = matches!(&*create.language, "c" | "internal");
    [
        (RoutineAttribute::Volatility, "v"),
        (RoutineAttribute::Strict, "false"),
        (RoutineAttribute::SecurityDefiner, "false"),
        (RoutineAttribute::Leakproof, "false"),
        (RoutineAttribute::Parallel, "u"),
        (RoutineAttribute::Cost, if is_compiled { "1" } else { "100" }),
        (RoutineAttribute::Rows, if create.returns_set { "1000" } else { "0" }),
        (RoutineAttribute::Support, ""),
    ]
}

fn has_attribute(attribute: RoutineAttribute, value: &str) -> String {
    let column = match attribute {
        RoutineAttribute::Volatility => "provolatile",
        RoutineAttribute::Strict => "proisstrict",
        RoutineAttribute::SecurityDefiner => "prosecdef",
        RoutineAttribute::Leakproof => "proleakproof",
        RoutineAttribute::Parallel => "proparallel",
        RoutineAttribute::Cost => "procost",
        RoutineAttribute::Rows => "prorows",
        RoutineAttribute::Support if value.is_empty() => return "p.prosupport::pg_catalog.oid = 0".into(),
        RoutineAttribute::Support => {
            let function = text(&format!("{value}(pg_catalog.internal)"));
            return format!("p.prosupport::pg_catalog.oid = pg_catalog.to_regprocedure({function})");
        }
    };
    format!("p.{column} = {}", text(value))
}

fn has_setting(setting: &RoutineSetting) -> String {
    let name = text(&setting.name);
    let named = format!("SELECT FROM {SETTINGS} WHERE name = {name}");
    let value = match &setting.value {
        RoutineSettingValue::Unset => return format!("NOT EXISTS ({named})"),
        RoutineSettingValue::FromCurrent => format!("pg_catalog.current_setting({name})"),
        RoutineSettingValue::Items(items) if LISTS_OF_NAMES.contains(&&*setting.name) => {
            let quoted = items.iter().map(|item| format!("pg_catalog.quote_ident({})", text(item)));
            quoted.collect::<Vec<_>>().join(" || ', ' || ")
        }
        RoutineSettingValue::Items(items) => text(&items.join(", ")),
    };
    format!("EXISTS ({named} AND value = {value})")
}

/// The catalog has NULL for the modes and the types if all are IN, and for the names if there is none.
fn has_arguments(arguments: &[RoutineArgument]) -> String {
    let mut modes = String::new();
    let mut names = Vec::new();
    for argument in arguments {
        modes.push(match argument.mode.unwrap_or(ArgumentMode::In) {
            ArgumentMode::In => 'i',
            ArgumentMode::Out => 'o',
            ArgumentMode::InOut => 'b',
            ArgumentMode::Variadic => 'v',
            ArgumentMode::Table => 't',
        });
        names.push(argument.name.clone().unwrap_or_default());
    }
    if names.iter().all(String::is_empty) {
        names.clear();
    }
    format!(
        "COALESCE(pg_catalog.array_to_string(p.proargmodes, ''), pg_catalog.repeat('i', p.pronargs)) = '{modes}' \
         AND COALESCE(p.proargnames, '{{}}') = {} AND (p.proallargtypes IS NULL OR p.proallargtypes = {}) \
         AND p.pronargdefaults = {}",
        text_array(&names),
        type_oids(arguments.iter().map(|argument| &argument.of_type)),
        arguments.iter().filter(|argument| argument.default.is_some()).count()
    )
}

fn has_result(create: &CreateRoutine) -> String {
    let kind = match create.kind {
        RoutineKind::Function => 'f',
        RoutineKind::Window => 'w',
        RoutineKind::Procedure => 'p',
    };
    let is_output =
        |argument: &RoutineArgument| !argument.is_input() || argument.mode == Some(ArgumentMode::InOut);
    let has_type = match &create.result {
        Some(result) => format!("p.prorettype = {}", type_oid(result)),
        None => (kind == 'p' || create.arguments.iter().any(is_output)).to_string(),
    };
    format!("p.prokind = '{kind}' AND p.proretset = {} AND {has_type}", create.returns_set)
}

fn has_source(create: &CreateRoutine) -> String {
    let own_name = &create.name.name;
    let source = |source: &str| format!("p.prosqlbody IS NULL AND p.prosrc = {}", text(source));
    let in_library =
        |library: &str, symbol: &str| format!("p.probin = {} AND {}", text(library), source(symbol));
    let has_body = match &create.body {
        RoutineBody::Strings(strings) => match (&*create.language, &strings[..]) {
            ("c", [library]) => in_library(library, own_name),
            ("c", [library, symbol]) => in_library(library, symbol),
            ("internal", [symbol]) if symbol.is_empty() => source(own_name),
            (_, [body]) => source(body),
            _ => "false".into(),
        },
        RoutineBody::Return(_) | RoutineBody::Atomic(_) => "p.prosqlbody IS NOT NULL".into(),
    };
    let language = text(&create.language);
    format!("p.language = {language} AND {has_body}")
}

/// The arguments become the columns of an outer query that has the routine's name. There they are
/// found as in the routine: by either name, and only where no column of the body's own has it.
/// The OFFSET keeps the planner from putting NULL for them.
fn body_as_query(create: &CreateRoutine, stored: &[StoredArgument], body: &RoutineBody) -> Result<String> {
    let routine = quote(Dialect::Postgres, &create.name.name);
    let mut columns = Vec::new();
    let mut references = Vec::new();
    for (argument, stored) in create.arguments.iter().zip(stored) {
        if argument.is_input() || create.kind == RoutineKind::Procedure {
            let by_number = format!("${}", columns.len() + 1);
            let name = quote(Dialect::Postgres, argument.name.as_ref().unwrap_or(&by_number));
            columns.push(format!("CAST(NULL AS {}) AS {name}", stored.type_name));
            references.push(format!("({routine}.{name})"));
        }
    }
    let parts = match body {
        RoutineBody::Return(value) => format!("({value}) AS v"),
        RoutineBody::Atomic(queries) => queries
            .iter()
            .map(|query| format!("ARRAY(SELECT CAST(own AS pg_catalog.text) FROM ({query}) AS own)"))
            .collect::<Vec<_>>()
            .join(", "),
        RoutineBody::Strings(_) => return Err(Error::internal("a body in a string is no query")),
    };
    let mut rewriter = Rewriter::new(&parts);
    for parameter in parameters::find(Dialect::Postgres, &parts)? {
        let place = parameter.name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        if let Some(reference) = place.and_then(|place| references.get(place)) {
            rewriter.replace(parameter.span, reference.clone());
        }
    }
    Ok(format!("SELECT {} FROM (SELECT {} OFFSET 0) AS {routine}", rewriter.finish()?, columns.join(", ")))
}
