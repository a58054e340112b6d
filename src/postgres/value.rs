//! A parameter of a statement with its SQL type, and a time in an answer.
//!
//! Stating the type saves preparing the statement first, which a pooler in transaction mode cannot follow.

use bytes::BytesMut;
use jiff::Timestamp;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

/// In Unix seconds: PostgreSQL's epoch, 1 January 2000, and its earliest year, 4713 BC.
const EPOCH: i64 = 946_684_800;
const EARLIEST: i64 = -210_863_520_000;

type Failure = Box<dyn std::error::Error + Sync + Send>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Flag(Option<bool>),
    Number(Option<i64>),
    Real(Option<f64>),
    /// Microseconds since [`EPOCH`].
    Time(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    /// A `tsvector` in its binary form.
    Words(Option<Vec<u8>>),
    /// The array's type, and its items.
    List(Type, Vec<Value>),
}

/// The parameters of a statement.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::postgres::value::Value::from($value)),*] };
}
pub(super) use params;

macro_rules! conversions {
    ($($source:ty => $variant:ident $convert:expr;)*) => {$(
        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.and_then($convert))
            }
        }

        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }
    )*};
}

conversions! {
    bool => Flag Some;
    i64 => Number Some;
    u64 => Number |number| number.try_into().ok();
    u32 => Number |number| Some(number.into());
    f64 => Real Some;
    Timestamp => Time |at| (at.as_second() >= EARLIEST).then(|| (at.as_millisecond() - EPOCH * 1000) * 1000);
    String => Text |text| Some(if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text });
    &str => Text |text| Some(text.replace('\0', "\u{fffd}"));
    Vec<u8> => Bytes Some;
}

impl Value {
    pub fn list<T>(items: impl IntoIterator<Item = T>) -> Self
    where
        Self: From<Option<T>>,
    {
        Self::List(Self::from(None).list_type(), items.into_iter().map(|item| Some(item).into()).collect())
    }

    pub fn sql_type(&self) -> Type {
        self.types().0
    }

    /// The type of an array of such values.
    pub fn list_type(&self) -> Type {
        self.types().1
    }

    fn types(&self) -> (Type, Type) {
        match self {
            Self::Flag(_) => (Type::BOOL, Type::BOOL_ARRAY),
            Self::Number(_) => (Type::INT8, Type::INT8_ARRAY),
            Self::Real(_) => (Type::FLOAT8, Type::FLOAT8_ARRAY),
            Self::Time(_) => (Type::TIMESTAMPTZ, Type::TIMESTAMPTZ_ARRAY),
            Self::Text(_) => (Type::TEXT, Type::TEXT_ARRAY),
            Self::Bytes(_) => (Type::BYTEA, Type::BYTEA_ARRAY),
            Self::Words(_) => (Type::TS_VECTOR, Type::TS_VECTOR_ARRAY),
            Self::List(array, _) => (array.clone(), array.clone()),
        }
    }

    /// About what it takes in memory.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(Some(text)) => text.len(),
                Self::Words(Some(bytes)) => bytes.len(),
                Self::List(_, items) => items.iter().map(Self::size).sum(),
                _ => 0,
            }
    }
}

impl ToSql for Value {
    fn to_sql(&self, sql_type: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::Flag(flag) => flag.to_sql(sql_type, out),
            Self::Number(number) | Self::Time(number) => number.to_sql(sql_type, out),
            Self::Real(number) => number.to_sql(sql_type, out),
            Self::Text(text) => text.to_sql(sql_type, out),
            Self::Bytes(bytes) | Self::Words(bytes) => bytes.to_sql(sql_type, out),
            Self::List(_, items) => items.to_sql(sql_type, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// A `timestamptz`. It is `None` if it is infinite or out of range.
pub(super) struct Time(pub Option<Timestamp>);

impl FromSql<'_> for Time {
    fn from_sql(sql_type: &Type, raw: &[u8]) -> Result<Self, Failure> {
        let millis = i64::from_sql(sql_type, raw)? / 1000 + EPOCH * 1000;
        Ok(Self(Timestamp::from_millisecond(millis).ok()))
    }

    fn accepts(sql_type: &Type) -> bool {
        *sql_type == Type::TIMESTAMPTZ
    }
}
