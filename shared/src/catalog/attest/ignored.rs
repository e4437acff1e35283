//! The fields that the option `ignore` leaves out of a comparison.

use crate::base::{Error, Result};
use crate::catalog::fields::{Annotation, Artifact};

/// Each is a field of every artifact that has it, as `default`, or of one, as `column.default`.
pub struct Ignored(Vec<String>);

impl Ignored {
    pub fn read(names: &[String]) -> Result<Self> {
        for name in names {
            refuse_unknown(name)?;
        }
        let mut names = names.to_vec();
        names.sort();
        names.dedup();
        Ok(Self(names))
    }

    /// `field` is `None` for a whole artifact, which is never ignored.
    pub fn has(&self, artifact: &str, field: Option<&str>) -> bool {
        let Some(field) = field else { return false };
        self.0.iter().any(|name| name == field || name.split_once('.') == Some((artifact, field)))
    }

    pub fn fields_of(&self, artifact: Artifact) -> Vec<&'static str> {
        let names = artifact.fields().iter().map(|field| field.name);
        names.filter(|name| self.has(artifact.name(), Some(name))).collect()
    }

    pub fn into_names(self) -> Vec<String> {
        self.0
    }
}

/// A misspelt name would ignore nothing, and the report would say that it had.
fn refuse_unknown(name: &str) -> Result<()> {
    let mut known = Vec::new();
    for artifact in Artifact::TOP.into_iter().chain(Artifact::NESTED) {
        for field in comparable_fields(artifact) {
            known.push(field.to_owned());
            known.push(format!("{}.{field}", artifact.name()));
        }
    }
    if known.iter().any(|field| field == name) {
        return Ok(());
    }
    let error = Error::input(format!("there is no field {name:?} to ignore"));
    Err(error.suggest(name, known.iter().map(String::as_str)))
}

/// A table's `unparsed` is not among them: it says that the rest could not be compared.
fn comparable_fields(artifact: Artifact) -> Vec<&'static str> {
    let mut names: Vec<_> = artifact.fields().iter().map(|field| field.name).collect();
    if artifact == Artifact::Table {
        names.extend(Annotation::ALL.map(Annotation::name));
        names.push("ddl_sha256");
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_with_its_artifact_is_ignored_in_no_other() {
        let ignored = Ignored::read(&["column.default".into(), "validated".into()]).unwrap();
        assert_eq!(ignored.fields_of(Artifact::Column), ["default", "validated"]);
        assert_eq!(ignored.fields_of(Artifact::Check), ["validated"]);
        assert_eq!(ignored.fields_of(Artifact::Type), [""; 0]);
    }
}
