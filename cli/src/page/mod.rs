//! `report`: one self-contained HTML page, for one database or many. `gather` reads each database into
//! the plain values of `view`, and the template escapes every one of them.

mod gather;
mod picture;
mod view;

use canary_core::base::time::Instant;
use canary_core::{Error, Result};
use minijinja::{Environment, UndefinedBehavior, Value};
use view::{DatabaseView, PageView};

use crate::args::Page;
use crate::db::Target;
use crate::exit::Exit;
use crate::facts::CallOptions;
use crate::output::{self, printable_lines};
use crate::sample::SampleLimit;
use crate::{stop, tenants};

/// A database that can't be read is on the page too, so that the page of an earlier run isn't left standing.
pub fn report(args: &Page) -> Result<Exit> {
    let databases = &args.judging.reading.databases;
    let options = CallOptions::for_judging(&args.judging)?;
    let limit = SampleLimit::of(&args.judging);
    let read = |target: &Target| gather::database(target, &args.judging, options.for_target(target));

    let mut views = Vec::new();
    let exit;
    if databases.each.is_asked() {
        let done =
            tenants::side_by_side(tenants::find(&databases.one, &databases.each)?, &databases.each, &read)?;
        exit = tenants::exit_of_all(&done, |view| view.status.into());
        for each in done {
            views.push(
                each.result.unwrap_or_else(|error| DatabaseView::unread(each.tenant.name, &error, limit)),
            );
        }
    } else {
        let target = Target::chosen(&databases.one)?;
        match read(&target) {
            Ok(view) => {
                exit = view.status.into();
                views.push(view);
            }
            Err(error) if Exit::of(&error) == Exit::Usage => return Err(error),
            Err(error) => {
                stop::check()?;
                output::warn(&error.to_string());
                exit = Exit::of(&error);
                views.push(DatabaseView::unread(target.name(), &error, limit));
            }
        }
    }
    let now = Instant::now();
    output::print(&render(&PageView::of(views, now)).map_err(Error::internal)?)?;
    Ok(exit)
}

fn render(page: &PageView) -> std::result::Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    // Escaping for HTML leaves in the characters that reorder the text around them.
    templates.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => minijinja::escape_formatter(out, state, &Value::from(printable_lines(text))),
        None => minijinja::escape_formatter(out, state, value),
    });
    templates.add_template("style.css", include_str!("style.css"))?;
    // It is by this ending that everything is escaped.
    templates.add_template("page.html", include_str!("page.html"))?;
    Ok(templates.get_template("page.html")?.render(page)? + "\n")
}
