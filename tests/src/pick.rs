//! Picking several values out of JSON, to compare them as one line.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Once;

use crate::Json;

/// One assertion may compare a few picks at once.
const REMEMBERED: usize = 3;

thread_local! {
    /// This thread's latest picks, with the path of each value.
    static LATEST: RefCell<VecDeque<String>> = const { RefCell::new(VecDeque::new()) };
}

/// The values at the space-separated, dotted `paths`, joined by spaces. Objects have sorted keys.
/// If the test then fails, its output says which value belongs to which path.
pub fn pick(json: &Json, paths: &str) -> String {
    let mut values = Vec::new();
    let mut named = Vec::new();
    for path in paths.split_whitespace() {
        let value = value_at(json, path);
        named.push(format!("{path} = {value:.200}"));
        values.push(value);
    }
    remember(named.join(", "));
    values.join(" ")
}

fn value_at(json: &Json, path: &str) -> String {
    match json.pointer(&format!("/{}", path.replace('.', "/"))).cloned() {
        None => "absent".into(),
        Some(Json::String(text)) => text,
        Some(mut other) => {
            other.sort_all_objects();
            other.to_string()
        }
    }
}

fn remember(named: String) {
    static HOOK: Once = Once::new();
    // The hook can't be changed while this thread unwinds.
    if !std::thread::panicking() {
        HOOK.call_once(show_picks_after_a_panic);
    }
    LATEST.with_borrow_mut(|latest| {
        if latest.len() == REMEMBERED {
            latest.pop_front();
        }
        latest.push_back(named);
    });
}

fn show_picks_after_a_panic() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        usual(panic);
        let latest = LATEST.try_with(RefCell::take).unwrap_or_default();
        if !latest.is_empty() {
            eprintln!("the latest picks, newest last:");
        }
        for named in latest {
            eprintln!("    {named}");
        }
    }));
}
