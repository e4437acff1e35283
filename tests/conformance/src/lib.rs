//! The cases that hold every implementation of `Database` to its contract.
//!
//! A case is a function over `&dyn Database` that panics if the contract is broken. Each program or
//! library in `hosts/` is one implementation, built around [`CALLS`]. `driver.rs` makes a test out
//! of each case for each host, and gives it a fresh database with `item` and `rival` in it.

mod errors;
mod fixture;
mod results;
mod sandbox;
mod scopes;
mod values;

use canary_core::api::{Body, Call, Needs, Request, SqlType};
use canary_core::{Database, Error, Result, Value};

/// Hands the list of cases to the macro `$receiver`.
#[macro_export]
macro_rules! with_cases {
    ($receiver:ident) => {
        $receiver! {
            everywhere: [
                results::columns_are_named_once_before_any_row,
                results::columns_are_named_even_without_a_row,
                results::a_column_past_the_last_is_an_error,
                results::changed_rows_are_counted,
                results::a_statement_that_changes_no_row_counts_none,
                results::a_sinks_error_ends_a_query_without_end,
                values::numbers_are_exact,
                values::text_and_bytes_are_exact,
                values::every_kind_of_value_can_be_bound,
                values::a_parameter_may_be_unused_or_used_twice,
                scopes::a_write_keeps_what_it_wrote,
                scopes::a_failed_write_is_undone,
                scopes::a_failed_inner_write_leaves_the_outer_one,
                scopes::a_failed_outer_write_undoes_the_inner_one,
                scopes::a_snapshot_sees_one_instant,
                scopes::a_snapshot_inside_a_write_sees_what_was_written,
                scopes::a_wait_for_a_lock_is_limited,
                scopes::the_caller_has_no_transaction_open,
                sandbox::a_sandbox_refuses_a_write,
                sandbox::a_sandbox_still_refuses_a_write_after_an_inner_one,
                sandbox::an_error_in_a_sandbox_spoils_nothing_outside,
                sandbox::a_time_limit_stops_a_query,
                sandbox::a_time_limit_is_for_all_statements_together,
                sandbox::a_time_limit_ends_with_its_sandbox,
                errors::an_engines_error_has_its_kind,
                errors::a_second_statement_is_refused,
                errors::the_error_of_a_body_comes_out_as_it_is,
            ],
            postgres: [
                values::decimals_and_reals_keep_their_digits,
                values::times_are_iso_in_utc,
                values::any_other_type_is_its_text,
                values::a_users_string_takes_the_type_of_its_place,
                scopes::only_a_users_statement_has_the_users_search_path,
                scopes::a_change_of_schema_is_never_denied,
                scopes::a_renewed_snapshot_sees_what_was_committed_before_it,
                scopes::a_statement_cannot_end_the_transaction,
                sandbox::a_sandbox_notices_a_write_that_the_server_allows,
                sandbox::a_sandbox_undoes_settings,
                sandbox::a_sandbox_refuses_rows_that_a_policy_would_hide,
                errors::an_ignored_error_still_fails_its_scope,
                errors::an_error_keeps_its_sqlstate_and_hint,
                errors::only_the_extension_prints_a_query,
            ],
            postgres_extension: [
                scopes::every_snapshot_is_that_of_the_calling_statement,
                errors::one_call_inside_another_is_refused,
            ],
        }
    };
}

type Case = fn(&dyn Database);

macro_rules! define_lookup {
    ($($group:ident: [$($module:ident::$case:ident,)*],)*) => {
        fn case_named(name: &str) -> Option<Case> {
            match name {
                $($(stringify!($case) => Some($module::$case),)*)*
                _ => None,
            }
        }
    };
}
with_cases!(define_lookup);

/// `canary_conformance(name)` runs one case.
pub static CALLS: &[Call] = &[Call {
    name: "canary_conformance",
    parameters: &["name"],
    required: 1,
    returns: &[SqlType::Text],
    needs: Needs::Connection,
    body: Body::Scalar(run),
}];

fn run(request: &Request) -> Result<Value> {
    let case = request.args[0].as_str().and_then(case_named);
    let case = case.ok_or_else(|| Error::input("there is no such case"))?;
    case(request.db);
    Ok("passed".into())
}
