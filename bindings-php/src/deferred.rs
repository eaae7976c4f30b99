//! Values that stand for work which has yet to run.

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ClassEntry;

/// An array is what `array_map` makes of a function that returns a promise.
pub fn is_unfinished_work(value: &Zval) -> bool {
    match value.dereference().array() {
        Some(members) => members.values().any(is_unfinished_object),
        None => is_unfinished_object(value),
    }
}

fn is_unfinished_object(value: &Zval) -> bool {
    let Some(object) = value.dereference().object() else { return false };
    let is_a = |name: &str| is_or_extends(object.get_class_entry(), name);
    let ask = |method| object.try_call_method(method, Vec::new()).unwrap_or_else(|_| Zval::null());
    if is_a("Fiber") {
        !ask("isTerminated").is_true()
    } else if is_a("Amp\\Future") {
        !ask("isComplete").is_true()
    } else if is_a("GuzzleHttp\\Promise\\PromiseInterface") {
        ask("getState").str() == Some("pending")
    } else {
        // ReactPHP's promise cannot be asked whether it has settled.
        is_a("Generator") || is_a("React\\Promise\\Promise")
    }
}

/// This goes by names, since to look a class up would call the autoloader.
fn is_or_extends(class: &ClassEntry, name: &str) -> bool {
    let is_named = |class: &ClassEntry| class.name() == Some(name);
    std::iter::successors(Some(class), |class| class.parent()).any(is_named)
        || class.interfaces().is_some_and(|mut all| all.any(is_named))
}
