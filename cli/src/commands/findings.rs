//! `findings` and `explain`: the rows and the query behind one check.

use std::cell::RefCell;

use canary_core::api::calls;
use canary_core::api::results::{self, EnforcementPlan, Explanation, Received, Slice};
use canary_core::{Error, Result};
use serde_json::Map;

use super::ids::refuse_misplaced_secrets;
use crate::args::{Explain, Findings, Reading};
use crate::db::{Db, Target};
use crate::exit::Exit;
use crate::facts::CallOptions;
use crate::output::{self, Answer, RowWriter, printable_lines};
use crate::tenants::{self, Done};

pub fn findings(args: &Findings) -> Result<Exit> {
    let Reading { databases, .. } = &args.reading;
    let options = CallOptions::new(&args.reading)?;
    let writer = RefCell::new(RowWriter::new(args.format));
    let write = |target: &Target| {
        let before = writer.borrow().count;
        about_check(target, &args.id, &args.reading, options.for_target(target), &|db, json| {
            db.each_row(&calls::FINDINGS, &[args.id.as_str().into(), json.into()], &mut |fields| {
                let mut row =
                    Map::from_iter(target.tenant.clone().map(|name| ("tenant".into(), name.into())));
                row.extend(fields);
                writer.borrow_mut().add(row)
            })
        })?;
        Ok(Exit::violated_if(writer.borrow().count > before))
    };
    let exit = if databases.each.is_asked() {
        // One after another, so that each tenant's rows stay together.
        let mut done = Vec::new();
        for tenant in tenants::find(&databases.one, &databases.each)? {
            let result =
                tenants::as_tenant(&tenant.name, || write(tenant.target.as_ref().map_err(Error::clone)?));
            crate::stop::check()?;
            if let Err(error) = &result {
                output::warn(&format!("{}: {error}", tenant.name));
            }
            done.push(Done { tenant, result });
        }
        tenants::exit_of_all(&done, |exit| *exit)
    } else {
        write(&Target::chosen(&databases.one)?)?
    };
    writer.borrow_mut().finish()?;
    Ok(exit)
}

/// `call` gets the call's options as JSON.
fn about_check<T>(
    target: &Target,
    id: &str,
    args: &Reading,
    mut options: CallOptions,
    call: &dyn Fn(&Db, &str) -> Result<T>,
) -> Result<T> {
    options.collect(args)?;
    target.with_retries(|db, _| {
        refuse_misplaced_secrets(db, &[id.into()], options.pack.as_deref())?;
        options.pass_to(|json| call(db, json))
    })
}

pub fn explain(args: &Explain) -> Result<Exit> {
    let options = CallOptions::new(&args.reading)?;
    tenants::answer(&args.reading.databases, args.format, &|target| {
        let call = |db: &Db, json: &str| db.text(&calls::EXPLAIN, &[args.id.as_str().into(), json.into()]);
        let explained = about_check(target, &args.id, &args.reading, options.for_target(target), &call)?;
        let Received { value, json } = results::read(&explained)?;
        Ok(Answer::new(json, as_script(&value)))
    })
}

/// It can be pasted into a client as it is.
fn as_script(explanation: &Explanation) -> String {
    let comment = |text: String| format!("-- {}\n", output::printable(&text));
    let reads =
        explanation.reads.as_ref().map_or("what only running it can tell".into(), |reads| reads.join(", "));
    let mut script = comment(format!("{} reads {reads}", explanation.id));
    match (&explanation.sql, &explanation.why_no_sql) {
        (Some(sql), _) => script += &format!("{};\n", printable_lines(sql)),
        (None, why) => {
            script += &comment(format!("No query stands for it: {}", output::or_blank(why.as_ref())))
        }
    }
    let EnforcementPlan { slices, why_not, missing_indexes, .. } = &explanation.enforcement;
    if let Some(why_not) = why_not {
        script += &comment(format!("It can't be enforced or tracked: {why_not}"));
    }
    if let Some(slices) = slices {
        script += &comment("Its triggers go by these slices (--format json has the triggers):".into());
        for Slice { table, columns, via, equals } in slices {
            let other = via.as_deref().unwrap_or("the key");
            script +=
                &comment(format!("  {table} ({}) = {other} ({})", columns.join(", "), equals.join(", ")));
        }
    }
    for statement in missing_indexes {
        script += &comment(format!("That needs: {statement};"));
    }
    script
}
