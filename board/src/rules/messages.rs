//! Sending messages, acknowledging them, and letting them expire.

use super::Actor;
use crate::message::Unread;
use crate::store::{RecordQuery, Shelf, id_key};
use crate::text::excerpt;
use crate::{Answer, Code, Message, MessageId, Name, Result, Span, Standing, Tx, What, limits, text};

const USUAL_TTL: Span = Span::hours(24);
/// A profile may never look at its notices, so they too must go.
const NOTICE_TTL: Span = Span::hours(30 * 24);

impl Tx<'_> {
    pub fn message(&self, id: MessageId) -> Result<Message> {
        self.record(&id_key(id.0))?.ok_or_else(|| {
            Code::NoSuchMessage.error(format!("there is no message {id}; `drover inbox` lists yours"))
        })
    }

    /// The newest of what `reader` has not acknowledged, and how much is left out. The flag marks one of
    /// its own messages that expired unread. Those are the first to be left out.
    pub(crate) fn unread(&self, reader: &Name) -> Result<(Vec<(Message, bool)>, usize)> {
        let mut unread = self.records::<Unread>(RecordQuery::Group(reader.as_str()))?;
        unread.sort_by_key(|unread| (!unread.notice, unread.message));
        self.newest_of(&unread)
    }

    /// The newest messages that `reader` has not acknowledged, oldest first, and how many are left out.
    pub fn messages_for(&self, reader: &Name) -> Result<(Vec<Message>, usize)> {
        let mut unread = self.records::<Unread>(RecordQuery::Group(reader.as_str()))?;
        unread.retain(|unread| !unread.notice);
        let (newest, older) = self.newest_of(&unread)?;
        Ok((newest.into_iter().map(|(message, _)| message).collect(), older))
    }

    /// A broadcast is never refused, so there can be more than the limit.
    fn newest_of(&self, unread: &[Unread]) -> Result<(Vec<(Message, bool)>, usize)> {
        let older = unread.len().saturating_sub(limits::UNREAD.most);
        let newest = unread[older..].iter().map(|unread| Ok((self.message(unread.message)?, unread.notice)));
        Ok((newest.collect::<Result<_>>()?, older))
    }

    pub(super) fn send(
        &self,
        actor: &Actor,
        to: Option<&Name>,
        text: &str,
        ttl: Option<Span>,
    ) -> Result<Answer> {
        let (from, text) = (actor.name(), self.required(limits::NOTE, "message", text)?);
        if ttl == Some(Span::ZERO) {
            return Code::InvalidInput.fail("a message's --ttl must be longer than zero");
        }
        let readers: Vec<Name> = match to {
            Some(name) if *name == Name::operator() => vec![name.clone()],
            // One who merely opened a task is known by the locks that it holds, so it can be asked about them.
            Some(name) if self.agent(name)?.is_some_and(|agent| agent.standing == Standing::Guest) => {
                vec![name.clone()]
            }
            Some(name) => self.require_worker(name).map(|()| vec![name.clone()])?,
            None => self
                .agents()?
                .into_iter()
                .filter(|agent| agent.standing == Standing::Enrolled && agent.name != from)
                .map(|agent| agent.name)
                .collect(),
        };
        if let Some(name) = to {
            let unread = self.records::<Unread>(RecordQuery::Group(name.as_str()))?;
            limits::UNREAD.check(unread.iter().filter(|unread| !unread.notice).count() + 1)?;
        }
        let (id, expires_at) =
            (MessageId(self.next_id(Shelf::Message)?), self.now + ttl.unwrap_or(USUAL_TTL));
        for reader in &readers {
            self.put(&Unread { message: id, reader: reader.clone(), notice: false, expires_at })?;
        }
        let worker = to.filter(|name| **name != Name::operator());
        self.tell_fleet(
            &from,
            worker,
            What::MessageSent { message: id, to: to.cloned(), text: excerpt(&text) },
        )?;
        self.put(&Message {
            id,
            from,
            to: readers,
            broadcast: to.is_none(),
            text,
            sent_at: self.now,
            expires_at,
        })?;
        Ok(Answer::Message(id))
    }

    /// Acknowledging twice, or too late, changes nothing.
    pub(super) fn ack(&self, actor: &Actor, id: MessageId) -> Result<Answer> {
        let (message, reader) = (self.message(id)?, actor.name());
        match self.record::<Unread>(&Unread::key_of(id, &reader))? {
            Some(unread) => {
                self.remove(&unread)?;
                self.tell_fleet(
                    &reader,
                    Some(&reader).filter(|name| **name != Name::operator()),
                    What::MessageAcknowledged { message: id },
                )?;
            }
            None if message.to.contains(&reader)
                || (message.from == reader && message.expires_at <= self.now) => {}
            None => {
                return actor.refuse(
                    &format!("its recipients ({})", text::list(&message.to, 10)),
                    &format!("acknowledge message {id}"),
                );
            }
        }
        Ok(Answer::Message(id))
    }

    pub(super) fn expire_messages(&self) -> Result<()> {
        for unread in self.records::<Unread>(RecordQuery::Due(self.now))? {
            self.remove(&unread)?;
            if unread.notice {
                continue;
            }
            let message = self.message(unread.message)?;
            self.tell_fleet(
                &Name::drover(),
                None,
                What::MessageExpired { message: message.id, reader: unread.reader },
            )?;
            if !message.broadcast {
                self.put(&Unread {
                    message: message.id,
                    reader: message.from,
                    notice: true,
                    expires_at: self.now + NOTICE_TTL,
                })?;
            }
        }
        Ok(())
    }
}
