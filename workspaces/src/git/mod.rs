//! Running git, and reading what it keeps.

pub(crate) mod command;
pub(crate) mod stale_locks;
pub(crate) mod status;
pub(crate) mod submodules;
pub(crate) mod working_tree;

pub(crate) use command::{Git, worktree_lock};
pub use command::{PACK_IN_THE_FOREGROUND, PARAMETERS, check_repository, join_run, user_settings};
pub use working_tree::{WorkingTree, staged_files};
