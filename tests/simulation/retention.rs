//! The end of a life: all that may be forgotten is, and everything else must still be there.

use board::rules::retention;
use board::{Caller, Draft, Name, Purge, PurgeCursor, Request};

use crate::world::World;

impl World {
    pub fn forget_the_past(&mut self) {
        let purge = Purge {
            by: Name::operator(),
            before: self.now() - board::Span::seconds(1),
            spared: Default::default(),
        };
        let mut progress = PurgeCursor::START;
        while progress != PurgeCursor::Finished {
            progress = self.board.write(|tx| retention::purge(tx, &purge, &progress)).unwrap().1;
        }
        let events = self.board.read(|tx| {
            tx.events(&board::store::EventQuery { after: self.oracle.seq, task: None, limit: usize::MAX })
        });
        self.oracle.kinds.extend(events.unwrap().iter().map(|event| event.data.kind()));
        let unfinished = self.oracle.tasks.values().filter(|task| !task.state.is_final());
        for needed in
            unfinished.flat_map(|task| self.oracle.prerequisites_of(task.id).iter().chain([&task.id]))
        {
            let kept = self.board.read(|tx| tx.task(*needed)).map(|task| task.state);
            assert_eq!(
                kept,
                Ok(self.oracle.tasks[needed].state),
                "retention: task {needed} was still needed"
            );
        }
        let drafts = vec![Draft { title: Some("afterwards".into()), ..Draft::default() }];
        let next = self.send(&Caller::Operator, &Request::Publish { drafts, origin: None }).unwrap();
        assert!(next.tasks().first() > self.oracle.tasks.keys().last(), "ids: {next:?} was given out before");
    }
}
