//! Schedules in the storm, where their tasks meet every other fault. The slots' times are judged in `year`.

use std::collections::BTreeMap;

use board::schedule::{Cadence, CatchUp, Order, Overlap};
use board::{After, Caller, Draft, EventData, Name, Request, Span, TaskId};

use crate::world::{World, name};

const NAMES: [&str; 2] = ["hourly", "often"];

/// What the operator has scheduled.
#[derive(Default)]
pub struct Plans(BTreeMap<Name, Vec<Draft>>);

impl Plans {
    /// The drafts and the ids of the tasks that an event says were published for a slot.
    pub fn published_by(&self, what: &EventData) -> Option<(Vec<Draft>, Vec<TaskId>)> {
        let EventData::SlotFired { schedule, tasks, .. } = what else { return None };
        Some((self.0[schedule].clone(), tasks.clone()))
    }
}

impl World {
    pub fn operator_schedules(&mut self) {
        let name = name(NAMES[self.rng.usize(..NAMES.len())]);
        let order = match self.rng.u32(..8) {
            _ if !self.oracle.plans.0.contains_key(&name) => self.new_schedule(),
            0 => Order::Pause,
            1 => Order::Edit {
                cadence: None,
                overlap: None,
                catch_up: Some(board::schedule::CatchUp::Latest),
                tasks: None,
                origin: None,
            },
            2 | 3 => Order::Resume,
            4 => Order::Remove,
            _ => Order::Trigger { force: self.rng.bool() },
        };
        self.order_schedule(name, order);
    }

    fn new_schedule(&mut self) -> Order {
        let mut drafts: Vec<Draft> = (0..self.rng.usize(1..3)).map(|row| self.draft(row)).collect();
        // A prerequisite on the board would mostly end up cancelled, and fail every slot.
        let afters = drafts.iter_mut().filter_map(|draft| draft.after.as_mut());
        afters.for_each(|after| after.retain(|after| matches!(after, After::Row(_))));
        let catch_up = [CatchUp::None, CatchUp::Latest, CatchUp::All][self.rng.usize(..3)];
        // Catching up on every minute of a night's sleep would crowd out all other work.
        let minutes = if catch_up == CatchUp::All { 120 } else { self.rng.i64(2..10) };
        let overlap = [Overlap::Skip, Overlap::Queue, Overlap::Replace][self.rng.usize(..3)];
        Order::Add {
            cadence: Cadence::Every(Span::minutes(minutes)),
            overlap,
            catch_up,
            drafts,
            origin: None,
        }
    }

    fn order_schedule(&mut self, name: Name, order: Order) {
        if self
            .send(&Caller::Operator, &Request::Schedule { name: name.clone(), order: order.clone() })
            .is_err()
        {
            return;
        }
        match order {
            Order::Add { drafts, .. } => drop(self.oracle.plans.0.insert(name, drafts)),
            Order::Remove => drop(self.oracle.plans.0.remove(&name)),
            Order::Edit { .. } | Order::Pause | Order::Resume | Order::Trigger { .. } => {}
        }
    }

    /// A fleet with a schedule never comes to rest.
    pub fn remove_schedules(&mut self) {
        NAMES.into_iter().for_each(|schedule| self.order_schedule(name(schedule), Order::Remove));
    }
}
