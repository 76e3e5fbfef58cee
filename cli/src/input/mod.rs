//! Reading what users give: files of tasks, crontabs, options and free text.

pub mod crontab;
pub mod each;
pub mod selection;
pub mod task_file;
pub mod task_options;
pub mod text_input;
