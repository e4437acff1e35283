//! libpq's connection settings: those that were written, over those of the environment.

use std::path::{Path, PathBuf};

use canary_core::{Error, Result};

use super::libpq_syntax::Written;
use super::names::{DRIVER, OURS, REFUSED, Setting, is_supported};
use super::pgpass::{self, Address};
use crate::failure::with_causes;
use crate::secrets;

pub struct Settings(Written);

/// Looks up an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

fn refuse_unsupported(written: &Written) -> Result<()> {
    let Some(name) = written.keys().find(|name| !is_supported(name)) else { return Ok(()) };
    if REFUSED.contains(&name.as_str()) {
        return Err(Error::input(format!("the setting {name} is not supported")));
    }
    // An unknown name may be the second half of a password, so it is not shown.
    let supported = DRIVER.iter().chain(&OURS).map(|setting| setting.name);
    Err(Error::input("a setting has an unknown name").suggest(name, supported))
}

/// After a slip in the syntax a password can be part of another value, which messages would show.
fn refuse_swallowed_password(written: &Written) -> Result<()> {
    for (name, value) in written {
        let value = value.to_lowercase().replace(' ', "");
        if name != "password" && ["password=", "pwd=", "://"].iter().any(|sign| value.contains(sign)) {
            return Err(Error::input(format!("the value of {name} runs on into another setting")));
        }
    }
    Ok(())
}

fn usual_socket_folder() -> &'static str {
    if Path::new("/var/run/postgresql").is_dir() { "/var/run/postgresql" } else { "/tmp" }
}

impl Settings {
    pub fn new(written: Written) -> Result<Self> {
        Self::within(written, &|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn within(mut written: Written, environment: Environment) -> Result<Self> {
        // Going without GSS encryption meets every `gssencmode` but `require`.
        written.retain(|name, value| !value.is_empty() && (name != "gssencmode" || value == "require"));
        refuse_unsupported(&written)?;
        refuse_swallowed_password(&written)?;
        let names_database = written.contains_key("host") && written.contains_key("dbname");
        if environment("PGSERVICE").is_some() && !names_database {
            return Err(Error::input("PGSERVICE is set, and service files are not read")
                .hint("Name the host and the database."));
        }
        let mut settings = Self(written);
        settings.fill_in(environment);
        settings.rename_session_attrs();
        secrets::keep(settings.get("password").unwrap_or_default());
        // The driver checks the values.
        settings.config()?;
        Ok(settings)
    }

    fn fill_in(&mut self, environment: Environment) {
        for setting in DRIVER.iter().chain(&OURS) {
            if let Some(value) = setting.variable.and_then(environment) {
                self.default_to(setting.name, &value);
            }
        }
        if let Some(user) = environment("USER").or_else(|| environment("LOGNAME")) {
            self.default_to("user", &user);
        }
        let host = self.get("hostaddr").unwrap_or(usual_socket_folder()).to_owned();
        self.default_to("host", &host);
        self.default_to("port", "5432");
        self.default_to("application_name", "canary");
        self.default_to("connect_timeout", "10");
        self.default_to("keepalives_idle", "60");
    }

    fn default_to(&mut self, name: &str, value: &str) {
        self.0.entry(name.into()).or_insert(value.into());
    }

    /// The driver has only libpq's older names for these.
    fn rename_session_attrs(&mut self) {
        let older = match self.get("target_session_attrs") {
            Some("prefer-standby") => "any",
            Some("standby") => "read-only",
            Some("primary") => "read-write",
            _ => return,
        };
        self.0.insert("target_session_attrs".into(), older.into());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn address(&self) -> Address<'_> {
        let user = self.get("user").unwrap_or_default();
        Address {
            host: self.get("host").unwrap_or_default(),
            port: self.get("port").unwrap_or_default(),
            database: self.get("dbname").unwrap_or(user),
            user,
        }
    }

    pub fn name(&self) -> String {
        let Address { host, port, database, user } = self.address();
        format!("{database} on {host}:{port} as {user}")
    }

    fn password_from_file(&self) -> Option<String> {
        let file = match self.get("passfile") {
            Some(file) => PathBuf::from(file),
            None => std::env::home_dir()?.join(".pgpass"),
        };
        pgpass::password(&file, &self.address())
    }

    /// Without TLS, which is set for each attempt. The password file is read anew, since passwords rotate.
    pub fn config(&self) -> Result<tokio_postgres::Config> {
        let mut keywords = String::new();
        for Setting { name, .. } in DRIVER {
            let value = match self.get(name) {
                Some(value) => Some(value.to_owned()),
                None if name == "password" => self.password_from_file(),
                None => None,
            };
            if let Some(value) = value {
                keywords += &format!("{name}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"));
            }
        }
        keywords.parse().map_err(|error| Error::input(with_causes(&error)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsn::libpq_syntax::read_keywords;

    fn settings(keywords: &str, variables: &[(&str, &str)]) -> Result<Settings> {
        let environment = |wanted: &str| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
            Some(value.to_string())
        };
        Settings::within(read_keywords(keywords)?, &environment)
    }

    fn refusal(keywords: &str, variables: &[(&str, &str)]) -> String {
        settings(keywords, variables).err().expect("a refusal").message
    }

    #[test]
    fn what_is_written_beats_the_environment_which_beats_the_defaults() {
        let variables = [("PGHOST", "other"), ("PGUSER", "app"), ("USER", "me"), ("PGPASSWORD", "from-env")];
        assert_eq!(settings("host=db", &variables).unwrap().name(), "app on db:5432 as app");
    }

    #[test]
    fn the_driver_gets_a_password_with_any_marks() {
        let config = settings(r"host=db password='q\' \\'", &[]).unwrap().config().unwrap();
        assert_eq!(config.get_password().unwrap(), br"q' \");
    }

    #[test]
    fn a_setting_that_would_change_the_target_or_its_safety_is_never_ignored() {
        assert_eq!(refusal("host=db sslcrl=x", &[]), "the setting sslcrl is not supported");
        assert_eq!(refusal("host=db gssencmode=require", &[]), "the setting gssencmode is not supported");
        assert!(refusal("host=db", &[("PGSERVICE", "shop")]).starts_with("PGSERVICE is set"));
    }

    #[test]
    fn a_password_that_ran_into_another_value_is_refused() {
        assert_eq!(refusal("dbname= password=hush", &[]), "the value of dbname runs on into another setting");
    }
}
