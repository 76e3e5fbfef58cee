//! SQLite's usual way to its files, but for how it syncs the write-ahead log.
//!
//! As its crate builds it, SQLite syncs the log's times with each commit, and the folder once in every process. Neither
//! makes a commit safer, since the store syncs the folder itself when the log is new. Flags for the C compiler would
//! stop both, but a crate cannot set those for a dependency, so `cargo install` would go without.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

const NAME: &CStr = c"drover";
const USUAL: &CStr = c"unix";

/// What the methods of an open log point to.
#[repr(C)]
struct Log {
    methods: sqlite3_io_methods,
    usual: *const sqlite3_io_methods,
    /// SQLite holds no lock on the log, so closing this drops none.
    file: File,
}

/// The name of the VFS to open a board with.
pub(super) fn vfs() -> &'static CStr {
    static CHOSEN: OnceLock<&CStr> = OnceLock::new();
    CHOSEN.get_or_init(|| {
        // SAFETY: SQLite's own VFS lives for ever, and so does the copy, which is leaked. The option takes one `int`,
        // and is refused if SQLite is in use already. It spares each allocation a lock.
        unsafe {
            ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0 as c_int);
            let Some(usual) = ffi::sqlite3_vfs_find(USUAL.as_ptr()).as_ref() else { return USUAL };
            let own = Box::leak(Box::new(sqlite3_vfs { zName: NAME.as_ptr(), xOpen: Some(open), ..*usual }));
            if ffi::sqlite3_vfs_register(own, 0) == ffi::SQLITE_OK { NAME } else { USUAL }
        }
    })
}

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    // SAFETY: the arguments are SQLite's, and go unchanged to the VFS that this one copies. A log always has a name,
    // and a file that has been opened has methods.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(USUAL.as_ptr());
        let code = (*vfs).xOpen.map_or(ffi::SQLITE_CANTOPEN, |open| open(vfs, name, file, flags, granted));
        if code == ffi::SQLITE_OK
            && flags & ffi::SQLITE_OPEN_WAL != 0
            && let Ok(own) = File::open(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()))
        {
            let usual = (*file).pMethods;
            let methods = sqlite3_io_methods { xSync: Some(sync), xClose: Some(close), ..*usual };
            (*file).pMethods = Box::into_raw(Box::new(Log { methods, usual, file: own })).cast();
        }
        code
    }
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, _: c_int) -> c_int {
    // SAFETY: only a `Log` has this method, and its methods are its first field.
    let log = unsafe { &*(*file).pMethods.cast::<Log>() };
    // On macOS this empties the drive's cache too.
    log.file.sync_data().map_or(ffi::SQLITE_IOERR_FSYNC, |()| ffi::SQLITE_OK)
}

unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    // SAFETY: as in `sync`. The `Log` came from a box, and nothing points to it once the usual methods are back.
    unsafe {
        let log = Box::from_raw((*file).pMethods.cast::<Log>().cast_mut());
        (*file).pMethods = log.usual;
        (*log.usual).xClose.map_or(ffi::SQLITE_OK, |close| close(file))
    }
}
