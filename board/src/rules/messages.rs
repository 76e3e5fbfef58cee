//! Sending messages, acknowledging them, and letting them expire.

use super::actors::Actor;
use super::{agents, input};
use crate::store::{RecordQuery, Shelf};
use crate::text::{self, excerpt};
use crate::{
    Answer, Code, EventData, Message, MessageId, Name, Remedy, Result, Span, Standing, Tx, Unread, WriteTx,
    advice, limits,
};

const USUAL_TTL: Span = Span::hours(24);
/// A profile may never look at its notices, so they too must go.
const NOTICE_TTL: Span = Span::hours(30 * 24);

/// The newest of what `reader` has not acknowledged, and how much is left out. The flag marks one of
/// its own messages that expired unread. Those are the first to be left out.
pub(crate) fn unread_of(tx: &Tx, reader: &Name) -> Result<(Vec<(Message, bool)>, usize)> {
    let mut unread = tx.records::<Unread>(RecordQuery::Group(reader.as_str()))?;
    unread.sort_by_key(|unread| (!unread.notice, unread.message));
    newest_of(tx, &unread)
}

/// The newest messages that `reader` has not acknowledged, oldest first, and how many are left out.
pub fn messages_for(tx: &Tx, reader: &Name) -> Result<(Vec<Message>, usize)> {
    let mut unread = tx.records::<Unread>(RecordQuery::Group(reader.as_str()))?;
    unread.retain(|unread| !unread.notice);
    let (newest, older) = newest_of(tx, &unread)?;
    Ok((newest.into_iter().map(|(message, _)| message).collect(), older))
}

/// A broadcast is never refused, so there can be more than the limit.
fn newest_of(tx: &Tx, unread: &[Unread]) -> Result<(Vec<(Message, bool)>, usize)> {
    let older = unread.len().saturating_sub(limits::UNREAD.most);
    let newest = unread[older..].iter().map(|unread| Ok((tx.message(unread.message)?, unread.notice)));
    Ok((newest.collect::<Result<_>>()?, older))
}

pub(super) fn send(
    tx: &WriteTx,
    actor: &Actor,
    to: Option<&Name>,
    text: &str,
    ttl: Option<Span>,
) -> Result<Answer> {
    let (from, text) = (actor.name(), input::required(tx, limits::MESSAGE, "message", text)?);
    if ttl == Some(Span::ZERO) {
        return Code::InvalidInput
            .fail(advice!("a message's {} must be longer than zero", Remedy::Give { option: "ttl" }));
    }
    let readers: Vec<Name> = match to {
        Some(name) if *name == Name::operator() => vec![name.clone()],
        // One who merely opened a task is known by the locks that it holds, so it can be asked about them.
        Some(name) if tx.agent(name)?.is_some_and(|agent| agent.standing == Standing::Guest) => {
            vec![name.clone()]
        }
        Some(name) => agents::require_worker(tx, name).map(|()| vec![name.clone()])?,
        None => tx
            .agents()?
            .into_iter()
            .filter(|agent| agent.standing == Standing::Enrolled && agent.name != from)
            .map(|agent| agent.name)
            .collect(),
    };
    if let Some(name) = to {
        let unread = tx.records::<Unread>(RecordQuery::Group(name.as_str()))?;
        limits::UNREAD.check(unread.iter().filter(|unread| !unread.notice).count() + 1)?;
    }
    deliver(tx, from, to, readers, text, ttl.unwrap_or(USUAL_TTL))
}

/// A message from drover itself. These never fill more than half of the operator's inbox.
pub(crate) fn tell_the_operator(tx: &WriteTx, text: &str) -> Result<()> {
    let operator = Name::operator();
    if tx.records::<Unread>(RecordQuery::Group(operator.as_str()))?.len() < limits::UNREAD.most / 2 {
        deliver(tx, Name::drover(), Some(&operator), vec![operator.clone()], text.into(), NOTICE_TTL)?;
    }
    Ok(())
}

fn deliver(
    tx: &WriteTx,
    from: Name,
    to: Option<&Name>,
    readers: Vec<Name>,
    text: String,
    ttl: Span,
) -> Result<Answer> {
    let (id, expires_at) = (MessageId(tx.next_id(Shelf::Message)?), tx.now + ttl);
    for reader in &readers {
        tx.put(&Unread { message: id, reader: reader.clone(), notice: false, expires_at })?;
    }
    let worker = to.filter(|name| **name != Name::operator());
    tx.emit_fleet(
        &from,
        worker,
        EventData::MessageSent { message: id, to: to.cloned(), text: excerpt(&text) },
    )?;
    tx.put(&Message { id, from, to: readers, broadcast: to.is_none(), text, sent_at: tx.now, expires_at })?;
    Ok(Answer::Message(id))
}

/// Acknowledging twice, or too late, changes nothing.
pub(super) fn ack(tx: &WriteTx, actor: &Actor, id: MessageId) -> Result<Answer> {
    let (message, reader) = (tx.message(id)?, actor.name());
    match tx.record::<Unread>(&Unread::key_of(id, &reader))? {
        Some(unread) => {
            tx.remove(&unread)?;
            tx.emit_fleet(
                &reader,
                Some(&reader).filter(|name| **name != Name::operator()),
                EventData::MessageAcknowledged { message: id },
            )?;
        }
        None if message.to.contains(&reader) || (message.from == reader && message.expires_at <= tx.now) => {}
        None => {
            return actor.refuse(
                format!("its recipients ({})", text::list(&message.to, 10)),
                &format!("acknowledge message {id}"),
            );
        }
    }
    Ok(Answer::Message(id))
}

pub(super) fn expire_messages(tx: &WriteTx) -> Result<()> {
    for unread in tx.records::<Unread>(RecordQuery::Due(tx.now))? {
        tx.remove(&unread)?;
        if unread.notice {
            continue;
        }
        let message = tx.message(unread.message)?;
        tx.emit_fleet(
            &Name::drover(),
            None,
            EventData::MessageExpired { message: message.id, reader: unread.reader },
        )?;
        if !message.broadcast && message.from != Name::drover() {
            tx.put(&Unread {
                message: message.id,
                reader: message.from,
                notice: true,
                expires_at: tx.now + NOTICE_TTL,
            })?;
        }
    }
    Ok(())
}
