//! Keeps a statically linked glibc from loading the host's name service modules.
//!
//! They belong to another glibc, and may crash this one. Helm's resolver, too, knows only
//! `/etc/hosts` and DNS.

#![expect(unsafe_code, reason = "glibc has no other way to choose its modules")]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Call it before any thread starts.
pub fn use_built_in_modules() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that outlive the call, and no lookup is under way.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
