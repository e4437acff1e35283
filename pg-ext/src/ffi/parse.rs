//! Postgres's own parser: binding a user's parameters, and printing a query as a view would be.

use std::ffi::c_void;

use canary_core::{Error, Kind, Result, Value};
use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum, Node, Oid, ParseState};

use super::datum;

/// Each `$n` becomes a constant in the parse tree. A string has no type yet, as with a driver, so it
/// takes the one that its place calls for.
///
/// # Safety
/// `params` points to a `&[Value]` that outlives the parse.
#[pg_guard]
pub unsafe extern "C-unwind" fn bind_constants(state: *mut ParseState, params: *mut c_void) {
    // SAFETY: the parser passes its own state.
    unsafe {
        (*state).p_paramref_hook = Some(constant);
        (*state).p_ref_hook_state = params;
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn constant(state: *mut ParseState, reference: *mut pg_sys::ParamRef) -> *mut Node {
    // SAFETY: the state is the one that `bind_constants` set up. For null, the parser raises its own error.
    unsafe {
        let params = *(*state).p_ref_hook_state.cast::<&[Value]>();
        let Some(value) = params.get(((*reference).number as usize).wrapping_sub(1)) else {
            return std::ptr::null_mut();
        };
        let kind = match value {
            Value::Int(n) if i32::try_from(*n).is_ok() => pg_sys::INT4OID,
            Value::Null | Value::Text(_) | Value::Json(_) => pg_sys::UNKNOWNOID,
            _ => datum::natural_type(value),
        };
        let made = datum::make_exact(value, kind);
        let mut length = 0;
        let mut by_value = false;
        pg_sys::get_typlenbyval(kind, &mut length, &mut by_value);
        pg_sys::makeConst(
            kind,
            -1,
            Oid::INVALID,
            length.into(),
            made.unwrap_or(Datum::null()),
            made.is_none(),
            by_value,
        )
        .cast()
    }
}

/// # Safety
/// `list` is null or a list of `T`, and outlives the iterator.
unsafe fn elements<T>(list: *mut pg_sys::List) -> impl Iterator<Item = *mut T> {
    // SAFETY: the caller's promise.
    unsafe {
        let length = list.as_ref().map_or(0, |list| list.length as usize);
        (0..length).map(move |index| (*(*list).elements.add(index)).ptr_value.cast())
    }
}

/// A view prints every arm of a UNION with the first arm's names.
///
/// # Safety
/// `query` is an analyzed set operation.
unsafe fn name_arms_alike(query: *mut pg_sys::Query) {
    // SAFETY: the caller's promise; each list holds the nodes that it is read as.
    unsafe {
        for entry in elements::<pg_sys::RangeTblEntry>((*query).rtable) {
            let Some(arm) = (*entry).subquery.as_ref() else { continue };
            let first_columns = elements::<pg_sys::TargetEntry>((*query).targetList);
            for (column, first) in elements::<pg_sys::TargetEntry>(arm.targetList).zip(first_columns) {
                (*column).resname = (*first).resname;
            }
        }
    }
}

/// Analyzes a SELECT and prints it again. Nothing is planned, run or stored.
pub fn deparse(sql: &str) -> Result<String> {
    let not_one_select = || Err(Error::new(Kind::BadSql, "expected one SELECT"));
    // SAFETY: the list is checked to hold one SELECT. Every node is in the current memory context.
    unsafe {
        let text = datum::c_string(sql);
        let statements: Vec<_> = elements::<pg_sys::RawStmt>(pg_sys::pg_parse_query(text)).collect();
        let [raw] = statements[..] else { return not_one_select() };
        if (*(*raw).stmt).type_ != pg_sys::NodeTag::T_SelectStmt {
            return not_one_select();
        }
        let state = pg_sys::make_parsestate(std::ptr::null_mut());
        (*state).p_sourcetext = text;
        let query = pg_sys::transformTopLevelStmt(state, raw);
        if (*query).commandType != pg_sys::CmdType::CMD_SELECT {
            return not_one_select();
        }
        if !(*query).setOperations.is_null() {
            name_arms_alike(query);
        }
        // Postgres 14 can print a query only as a subquery of an expression.
        let mut link = pg_sys::SubLink {
            subLinkType: pg_sys::SubLinkType::EXPR_SUBLINK,
            subselect: query.cast(),
            ..Default::default()
        };
        link.xpr.type_ = pg_sys::NodeTag::T_SubLink;
        Ok(datum::string(pg_sys::deparse_expression(
            (&raw mut link).cast(),
            std::ptr::null_mut(),
            false,
            false,
        )))
    }
}
