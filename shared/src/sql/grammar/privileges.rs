//! Postgres's GRANT and REVOKE of privileges on objects.

use super::{Parsed, Parser};
use crate::sql::ast::*;

const PRIVILEGES: [&str; 13] = [
    "SELECT",
    "INSERT",
    "UPDATE",
    "REFERENCES",
    "DELETE",
    "TRUNCATE",
    "TRIGGER",
    "MAINTAIN",
    "USAGE",
    "CREATE",
    "CONNECT",
    "TEMPORARY",
    "EXECUTE",
];

const PLURALS: [(&str, Plural); 5] = [
    ("all tables in schema", Plural::Tables),
    ("all sequences in schema", Plural::Sequences),
    ("all functions in schema", Plural::Functions),
    ("all procedures in schema", Plural::Procedures),
    ("all routines in schema", Plural::Routines),
];

struct ListedPrivilege {
    /// `None` for ALL.
    name: Option<&'static str>,
    /// Empty if it is on the whole object.
    columns: Vec<Name>,
}

impl Parser<'_> {
    /// A setting for each object, and for each column.
    pub fn grant_or_revoke(&mut self) -> Parsed<Vec<Setting>> {
        let mut verb = if self.eat("grant") {
            PrivilegeVerb::Grant
        } else if self.eat("revoke grant option for") {
            PrivilegeVerb::RevokeOption
        } else {
            self.expect("revoke")?;
            PrivilegeVerb::Revoke
        };
        let listed = self.list(Self::privilege)?;
        self.expect("on")?;
        let objects = self.privileged_objects()?;
        self.expect(if verb.grants() { "to" } else { "from" })?;
        let grantees = self.list(|parser| {
            parser.eat("group");
            parser.grantee()
        })?;
        if !verb.grants() {
            self.eat_any(&["cascade", "restrict"]);
        } else if self.eat("with grant option") {
            verb = PrivilegeVerb::GrantWithOption;
        }

        let setting = |target, names| {
            Setting::new(target, Property::Privileges(Privileges { verb, names, grantees: grantees.clone() }))
        };
        let on_whole: Vec<_> = listed.iter().filter(|privilege| privilege.columns.is_empty()).collect();
        let mut settings = Vec::new();
        for object in objects {
            for privilege in &listed {
                for column in &privilege.columns {
                    let Target::Relation(table) = &object else { return self.expected("a table") };
                    let names = privilege.name.map(|name| vec![name]);
                    settings.push(setting(Target::column(table, &column.folded), names));
                }
            }
            if !on_whole.is_empty() {
                settings.push(setting(object, on_whole.iter().map(|privilege| privilege.name).collect()));
            }
        }
        Ok(settings)
    }

    fn privilege(&mut self) -> Parsed<ListedPrivilege> {
        let name = if self.eat_any(&["all privileges", "all"]) {
            None
        } else if self.eat("temp") {
            Some("TEMPORARY")
        } else if let Some(name) = self.eat_choice(&PRIVILEGES, |name| name) {
            Some(name)
        } else {
            return self.expected("a privilege");
        };
        Ok(ListedPrivilege { name, columns: self.optional_names()? })
    }

    fn privileged_objects(&mut self) -> Parsed<Vec<Target>> {
        if let Some((_, kind)) = PLURALS.iter().find(|(words, _)| self.eat(words)) {
            let schemas = self.list(Self::name)?;
            return Ok(schemas
                .into_iter()
                .map(|name| Target::All { kind: *kind, schema: name.folded })
                .collect());
        }
        // A table needs no word before it, and most of these words can be its name.
        let has_kind = ![".", ",", "to", "from"].iter().any(|word| self.at_offset(1, word));
        if has_kind && self.eat_any(&["function", "procedure", "routine"]) {
            self.list(|parser| parser.routine_signature().map(Target::Routine))
        } else if has_kind && self.eat_any(&["type", "domain"]) {
            self.list(|parser| Ok(Target::Type(parser.path()?.relation())))
        } else if has_kind && self.eat("schema") {
            self.list(|parser| Ok(Target::Schema(parser.name()?.folded)))
        } else if has_kind && self.eat("database") {
            self.list(|parser| Ok(Target::Database(parser.name()?.folded)))
        } else {
            if has_kind {
                self.eat_any(&["table", "sequence"]);
            }
            self.list(|parser| Ok(Target::Relation(parser.path()?.relation())))
        }
    }

    pub fn grantee(&mut self) -> Parsed<Grantee> {
        if self.eat_any(&["current_user", "current_role"]) {
            return Ok(Grantee::CurrentUser);
        }
        if self.eat("session_user") {
            return Ok(Grantee::SessionUser);
        }
        let name = self.label()?.folded;
        Ok(if name == "public" { Grantee::Public } else { Grantee::Named(name) })
    }
}
