//! The machine's users.

use std::ffi::CString;
use std::mem::MaybeUninit;

/// Whether the machine knows a user by this name.
pub fn user_exists(name: &str) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    let (mut entry, mut texts, mut found) = (MaybeUninit::uninit(), [0; 4096], std::ptr::null_mut());
    // SAFETY: every pointer is valid for the call, `texts` is as long as is said, and no result is read through.
    let error = unsafe {
        libc::getpwnam_r(name.as_ptr(), entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &raw mut found)
    };
    error == libc::ERANGE || !found.is_null()
}
