//! Calling a library that may panic at a damaged file.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::error::{Result, invalid};

/// What the libraries, and the code beside them, return.
pub(super) type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

/// Calls a library that reads `what`. It may meet a damaged file with a panic, which is an error here.
pub(super) fn decode<T>(what: &str, call: impl FnOnce() -> Decoded<T>) -> Result<T> {
    thread_local!(static IS_DECODING: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                usual(panic);
            }
        }));
    });
    IS_DECODING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_DECODING.set(false);
    let result = result.unwrap_or_else(|_| Err("its parts do not fit together".into()));
    result.map_err(|cause| invalid!("it is {what}, but is damaged or cut short ({cause})"))
}
