//! Running a command on the one database that is named, or on many side by side. Whatever goes wrong
//! in one of many is its own result, and stops no other.

mod find;
mod summary;

use std::sync::Mutex;

use canary_core::{Error, Result};
pub use find::{Tenant, find};
pub use summary::{exit_of_all, print_answers, print_reports};

use crate::args::{Databases, Each, Listing};
use crate::db::Target;
use crate::exit::Exit;
use crate::output::{self, Answer, Printing, ProgressBar, Report};
use crate::stop;

/// Deep JSON and SQL need as much as the main thread has.
const STACK_BYTES: usize = 8 << 20;

pub type Work<'a, T> = &'a (dyn Fn(&Target) -> Result<T> + Sync);

/// What became of one of many databases.
pub struct Done<T> {
    pub tenant: Tenant,
    pub result: Result<T>,
}

/// For a command whose result has a status for each check.
pub fn report(databases: &Databases, printing: Printing, work: Work<Report>) -> Result<Exit> {
    let dsn = databases.one.db.as_deref();
    if !databases.each.is_asked() {
        return Report::print(Target::chosen(&databases.one).and_then(|target| work(&target)), printing, dsn);
    }
    match find(&databases.one, &databases.each) {
        Ok(tenants) => print_reports(side_by_side(tenants, &databases.each, work)?, printing),
        Err(error) => summary::print_failure(error, printing),
    }
}

/// For any other command.
pub fn answer(databases: &Databases, format: Listing, work: Work<Answer>) -> Result<Exit> {
    if !databases.each.is_asked() {
        return work(&Target::chosen(&databases.one)?)?.print(format);
    }
    print_answers(side_by_side(find(&databases.one, &databases.each)?, &databases.each, work)?, format)
}

/// The results are in the order of the tenants. It fails only for a signal.
pub fn side_by_side<T: Send>(tenants: Vec<Tenant>, each: &Each, work: Work<T>) -> Result<Vec<Done<T>>> {
    in_parallel(tenants, each, &|tenant| {
        let result = as_tenant(&tenant.name, || work(tenant.target.as_ref().map_err(Error::clone)?));
        Done { tenant, result }
    })
}

pub fn in_parallel<I: Send, T: Send>(
    items: Vec<I>,
    each: &Each,
    work: &(dyn Fn(I) -> T + Sync),
) -> Result<Vec<T>> {
    let workers = each.jobs.get().min(items.len());
    let bar = ProgressBar::start(items.len());
    let waiting = Mutex::new(items.into_iter().enumerate());
    let finished = Mutex::new(Vec::new());
    let next = || waiting.lock().ok()?.next().filter(|_| stop::check().is_ok());
    std::thread::scope(|scope| {
        for _ in 0..workers {
            let take_turns = || {
                while let Some((place, item)) = next() {
                    let result = work(item);
                    if let Ok(mut finished) = finished.lock() {
                        finished.push((place, result));
                    }
                    bar.advance();
                }
            };
            worker().spawn_scoped(scope, take_turns).map_err(Error::internal)?;
        }
        Ok::<_, Error>(())
    })?;
    stop::check()?;
    let mut finished: Vec<(usize, T)> = finished.into_inner().map_err(Error::internal)?;
    finished.sort_by_key(|(place, _)| *place);
    Ok(finished.into_iter().map(|(_, result)| result).collect())
}

pub fn worker() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(STACK_BYTES)
}

/// Warnings meanwhile name the tenant, and a panic is its error alone.
pub fn as_tenant<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let caught = output::speaking_of(name, || std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)));
    caught.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}
