//! Running git, and reading what it keeps.

pub(crate) mod bases;
pub(crate) mod command;
mod committed;
pub(crate) mod guards;
pub(crate) mod link;
pub(crate) mod local_files;
pub(crate) mod merging;
pub(crate) mod remote;
pub(crate) mod stale_locks;
pub(crate) mod status;
pub(crate) mod submodules;
pub(crate) mod working_tree;
pub(crate) mod worktrees;

pub use bases::{Bases, check_repository, revision_of};
pub(crate) use command::{Git, worktree_lock};
pub use command::{PACK_IN_THE_FOREGROUND, PARAMETERS, SYNC_EVERYTHING, join_queue, join_run, user_settings};
pub use committed::CommittedFiles;
pub use merging::require_merge_tree;
pub use remote::remote_url;
pub use working_tree::{WorkingTree, staged_files};
