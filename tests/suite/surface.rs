//! Both engines offer the same calls, and the reference names them all.

use canary_core::api::{Body, CALLS};
use canary_core::helpers::HELPERS;
use canary_tests::{Db, Engine, root};

#[test]
fn the_install_script_declares_exactly_the_cores_calls() {
    let mut expected: Vec<_> =
        HELPERS.iter().map(|helper| format!("{} {} ", helper.name, helper.arguments)).collect();
    for call in CALLS {
        let columns = if let Body::Table(columns, _) = call.body { columns } else { &[] };
        for count in call.required..=call.parameters.len() {
            expected.push(format!(
                "{} {count} {}",
                call.name,
                [&call.parameters[..count], columns].concat().join(",")
            ));
        }
    }
    expected.sort();
    let declared = Db::new(Engine::Postgres).connect().rows(
        "SELECT DISTINCT proname || ' ' || pronargs || ' ' ||
                CASE prosrc WHEN 'canary_call' THEN coalesce(array_to_string(proargnames, ','), '') ELSE '' END
         FROM pg_proc WHERE probin = '$libdir/canary' AND NOT prosecdef AND obj_description(oid, 'pg_proc') <> ''",
    );
    let mut declared = declared.concat();
    declared.sort();
    assert_eq!(declared, expected);
}

#[test]
fn the_reference_names_every_call() {
    let reference = std::fs::read_to_string(root().join("docs/reference.md")).unwrap();
    for name in CALLS.iter().map(|call| call.name).chain(HELPERS.iter().map(|helper| helper.name)) {
        assert!(reference.contains(&format!("`{name}")), "{name}");
    }
}
