//! How values become parameters and columns, given that PostgreSQL's text holds no NUL and its index
//! entries are short.

use std::borrow::Cow;

use board::store::{Shelf, damaged, encode};
use board::{HostId, Result};
use sha2::{Digest as _, Sha256};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, ToSql, Type};

/// A value whose type on the server is known, so that no round trip is spent on asking.
pub(super) trait Param: ToSql + Sync {
    const TYPE: Type;
}

/// One that can be in an array.
pub(super) trait Element: Param {
    const ARRAY: Type;
}

macro_rules! params {
    ($($rust:ty => $one:ident, $many:ident;)*) => {$(
        impl Param for $rust {
            const TYPE: Type = Type::$one;
        }
        impl Element for $rust {
            const ARRAY: Type = Type::$many;
        }
    )*};
}

params! {
    bool => BOOL, BOOL_ARRAY;
    i16 => INT2, INT2_ARRAY;
    i32 => INT4, INT4_ARRAY;
    i64 => INT8, INT8_ARRAY;
    &str => TEXT, TEXT_ARRAY;
    String => TEXT, TEXT_ARRAY;
    &[u8] => BYTEA, BYTEA_ARRAY;
    Vec<u8> => BYTEA, BYTEA_ARRAY;
}

impl<T: Param> Param for Option<T> {
    const TYPE: Type = T::TYPE;
}

impl<T: Element> Element for Option<T> {
    const ARRAY: Type = T::ARRAY;
}

impl<T: Element> Param for Vec<T> {
    const TYPE: Type = T::ARRAY;
}

pub(super) fn param<'a, T: Param + 'a>(value: T) -> (Box<dyn ToSql + Sync + 'a>, Type) {
    (Box::new(value), T::TYPE)
}

/// A statement with its parameters.
macro_rules! query {
    ($sql:expr $(, $param:expr)* $(,)?) => {
        $crate::postgres::connection::Step::Query($crate::postgres::connection::Query {
            sql: $sql,
            params: vec![$($crate::postgres::columns::param($param)),*],
        })
    };
}
pub(super) use query;

/// One field of every row, as an array.
pub(super) fn column<R: Iterator + Clone, T>(rows: &R, field: impl FnMut(R::Item) -> T) -> Vec<T> {
    rows.clone().map(field).collect()
}

pub(super) fn get<'r, T: FromSql<'r>>(row: &'r Row, column: usize) -> Result<T> {
    row.try_get(column).map_err(damaged)
}

/// The row of a query that always has one.
pub(super) fn only(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(|| damaged("a row is missing"))
}

pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(super) fn host_column(host: Option<HostId>) -> String {
    host.map(|id| id.to_string()).unwrap_or_default()
}

/// What stands in an index for a text of any length. It is empty for an empty text.
pub(super) type Digest = Vec<u8>;

pub(super) fn digest(bytes: &[u8]) -> Digest {
    if bytes.is_empty() { Vec::new() } else { Sha256::digest(bytes)[..16].to_vec() }
}

pub(super) fn group_digest(shelf: Shelf, group: &str) -> Digest {
    digest(format!("{} {group}", <&str>::from(shelf)).as_bytes())
}

/// The part of a key that is indexed, and the rest.
pub(super) fn split_key(key: &str) -> (&[u8], &[u8]) {
    key.as_bytes().split_at(key.len().min(512))
}

pub(super) fn label_lines(labels: &[String]) -> Result<Vec<String>> {
    labels.iter().map(encode).collect()
}

/// What U+0000 to U+0003 become. U+0001 only ever starts one of these, and the other two appear nowhere
/// else, so one escaped text contains another exactly if the plain ones do.
const ESCAPES: [&str; 4] = ["\x01\x02\x02", "\x01\x02\x03", "\x01\x03\x02", "\x01\x03\x03"];

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte > 3) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match ESCAPES.get(c as usize) {
            Some(code) => escaped.push_str(code),
            None => escaped.push(c),
        }
    }
    escaped.into()
}

pub(super) fn unescape(mut escaped: &str) -> Result<String> {
    let mut text = String::with_capacity(escaped.len());
    while let Some(at) = escaped.find('\x01') {
        let (plain, rest) = escaped.split_at(at);
        let found = ('\0'..).zip(ESCAPES).find_map(|(c, code)| Some((c, rest.strip_prefix(code)?)));
        let (c, rest) = found.ok_or_else(|| damaged("a task's body has a broken escape"))?;
        text.push_str(plain);
        text.push(c);
        escaped = rest;
    }
    Ok(text + escaped)
}
