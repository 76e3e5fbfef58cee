//! Having the daemon store a plain task, so that the command need not open the board.

use board::store::{decode, encode};
use board::{Answer, Caller, Draft, Error, Request, Result, Spec, TaskId};
use home::handover::{self, Announcement, Handover, Outcome};

use super::connection::{Client, Reach};
use super::receipt::Receipt;
use crate::input::origin;

impl Client {
    /// Returns `None` if the task is yet to be stored, the usual way.
    pub(crate) fn hand_over(&mut self, draft: &Draft) -> Result<Option<TaskId>> {
        let Some(json) = self.as_handover(draft) else { return Ok(None) };
        let stored = match handover::send(&self.home, &json) {
            Outcome::Stored(task) => Some(task),
            Outcome::InDoubt(announced) => self.was_stored(&announced)?.then_some(announced.task),
            Outcome::NotTaken => None,
        };
        if let Some(task) = stored {
            let request = Request::Publish { drafts: Vec::new(), origin: None };
            self.receipt = Receipt::of(&request, &Answer::Task(task));
        }
        Ok(stored)
    }

    /// Only a task that this process would store just as it is, with nothing to check, mask or warn of.
    fn as_handover(&self, draft: &Draft) -> Option<String> {
        let Draft { key: None, like: None, dir: None, base: None, files: None, .. } = draft else {
            return None;
        };
        let is_plain =
            self.reach == Reach::Machine && self.has_done_nothing() && self.caller() == Ok(Caller::Operator);
        let config = is_plain.then(|| self.home.config())?;
        let is_usual = self.home.shared_address(&config).is_ok_and(|shared| shared.is_none())
            && self.home.file_system_warning() == Ok(None)
            && config.fleet().takers(&draft.route(&Spec::default())).is_ok();
        let origin = is_usual.then(|| origin(std::slice::from_ref(draft)).ok())??;
        let handover = Handover { draft: draft.clone(), origin };
        let json = encode(&handover).ok()?;
        let has_no_secret = self.mask(&config, &json) == json;
        (has_no_secret && decode(&json) == Ok(handover)).then_some(json)
    }

    /// Having the lock proves that the daemon's transaction is over, so that the answer cannot change.
    fn was_stored(&mut self, Announcement { task, idempotency_key }: &Announcement) -> Result<bool> {
        let found =
            self.open().and_then(|opened| opened.board.write(|tx| tx.find_task(*task))).map_err(|error| {
                let error = self.home.name_lock_holder(error);
                error.code.error(format!(
                    "{error}; the daemon may have stored this as task {task}, so look before you repeat it"
                ))
            })?;
        if found.is_none_or(|found| found.spec.idempotency_key != *idempotency_key) {
            return Ok(false);
        }
        // The daemon may have died between writing its commit and syncing it.
        sys::sync_file_system(self.home.path())
            .map(|()| true)
            .map_err(|error| Error::io(format_args!("sync task {task}"), error))
    }
}
