//! Values, their conversion to and from Rust's types, and arrays of keyed values. Each may hold the other.

use std::ops::Deref;
use std::time::SystemTime;

use super::{
    AttributeSupport, DeviceDistance, DeviceType, Endpoint, EnvVar, Geometry, JobState, LinkState, Persistence, Proc,
    ProcInfo, ProcState, Range, Rank, Scope, Status, StorageAccessType, StorageAccessibility, StorageMedium,
    StoragePersistence,
};

/// A value of any type. `From` and `TryFrom` convert it, and a failed conversion gives the value back.
///
/// Launchers differ on the widths of numbers, so an integer converts to any integer type that can hold it.
///
/// ```
/// use pmix_safe::Value;
///
/// assert_eq!(u32::try_from(Value::from(7u16)), Ok(7));
/// assert_eq!(u8::try_from(Value::I32(-1)), Err(Value::I32(-1)));
/// ```
#[doc(alias = "pmix_value_t")]
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `PMIX_BOOL`.
    Bool(bool),
    /// `PMIX_UINT8`, or a received `PMIX_BYTE`.
    U8(u8),
    /// `PMIX_UINT16`.
    U16(u16),
    /// `PMIX_UINT32`, or a received `PMIX_UINT`.
    U32(u32),
    /// `PMIX_UINT64`.
    U64(u64),
    /// `PMIX_SIZE`.
    Size(usize),
    /// `PMIX_INT8`.
    I8(i8),
    /// `PMIX_INT16`.
    I16(i16),
    /// `PMIX_INT`, or a received `PMIX_INT32` or `PMIX_PID`.
    I32(i32),
    /// `PMIX_INT64`.
    I64(i64),
    /// `PMIX_FLOAT`. PMIx sends it as text with six decimals.
    F32(f32),
    /// `PMIX_DOUBLE`. PMIx sends it as text with six decimals: use `to_bits` where every digit counts.
    F64(f64),
    /// `PMIX_STRING`, which cannot hold a NUL. Received bytes that are not UTF-8 are replaced.
    String(String),
    /// `PMIX_BYTE_OBJECT`.
    Bytes(Vec<u8>),
    /// `PMIX_PROC_RANK`.
    Rank(u32),
    /// `PMIX_PROC`.
    Proc(Proc),
    /// `PMIX_STATUS`.
    Status(Status),
    /// `PMIX_DATA_RANGE`.
    Range(Range),
    /// `PMIX_PERSIST`.
    Persistence(Persistence),
    /// A `PMIX_DATA_ARRAY` of `PMIX_INFO`.
    Info(Info),
    /// A `PMIX_DATA_ARRAY` of values that all have one type, which is not itself an array.
    Array(Vec<Value>),
    /// A received value that this crate does not read, with its `pmix_data_type_t`. It cannot be sent.
    Unsupported(u16),
    /// `PMIX_TIME`, in whole seconds since 1970.
    Time(SystemTime),
    /// `PMIX_SCOPE`.
    Scope(Scope),
    /// `PMIX_ENVAR`.
    EnvVar(Box<EnvVar>),
    /// `PMIX_PROC_STATE`.
    ProcState(ProcState),
    /// `PMIX_JOB_STATE`.
    JobState(JobState),
    /// `PMIX_LINK_STATE`.
    LinkState(LinkState),
    /// `PMIX_DEVTYPE`.
    DeviceType(DeviceType),
    /// `PMIX_STOR_MEDIUM`.
    StorageMedium(StorageMedium),
    /// `PMIX_STOR_ACCESS`.
    StorageAccessibility(StorageAccessibility),
    /// `PMIX_STOR_PERSIST`.
    StoragePersistence(StoragePersistence),
    /// `PMIX_STOR_ACCESS_TYPE`.
    StorageAccessType(StorageAccessType),
    /// A received `PMIX_PROC_INFO`. It cannot be sent.
    ProcInfo(Box<ProcInfo>),
    /// A received `PMIX_ENDPOINT`. It cannot be sent.
    Endpoint(Box<Endpoint>),
    /// A received `PMIX_DEVICE_DIST`. It cannot be sent.
    DeviceDistance(Box<DeviceDistance>),
    /// A received `PMIX_GEOMETRY`. It cannot be sent.
    Geometry(Box<Geometry>),
    /// A received `PMIX_REGATTR`. It cannot be sent.
    AttributeSupport(Box<AttributeSupport>),
}

impl Value {
    fn integer(&self) -> Option<i128> {
        Some(match *self {
            Self::U8(number) => number.into(),
            Self::U16(number) => number.into(),
            Self::U32(number) | Self::Rank(number) => number.into(),
            Self::U64(number) => number.into(),
            Self::Size(number) => number.try_into().ok()?,
            Self::I8(number) => number.into(),
            Self::I16(number) => number.into(),
            Self::I32(number) => number.into(),
            Self::I64(number) => number.into(),
            _ => return None,
        })
    }
}

macro_rules! convert {
    ($reading:ident: $($variant:ident($type:ty)),*) => {$(
        impl From<$type> for Value {
            fn from(inner: $type) -> Self {
                Self::$variant(inner.into())
            }
        }

        impl TryFrom<Value> for $type {
            type Error = Value;

            fn try_from(value: Value) -> Result<Self, Value> {
                convert!(@$reading value $variant)
            }
        }
    )*};
    (@integer $value:ident $variant:ident) => {
        $value.integer().and_then(|number| number.try_into().ok()).ok_or($value)
    };
    (@boxed $value:ident $variant:ident) => {
        convert!(@exact $value $variant).map(|inner| *inner)
    };
    (@exact $value:ident $variant:ident) => {
        match $value {
            Value::$variant(inner) => Ok(inner),
            other => Err(other),
        }
    };
}

convert!(integer: U8(u8), U16(u16), U32(u32), U64(u64), Size(usize), I8(i8), I16(i16), I32(i32), I64(i64));
convert!(exact: Bool(bool), F32(f32), F64(f64), String(String), Bytes(Vec<u8>), Proc(Proc), Status(Status));
convert!(exact: Range(Range), Persistence(Persistence), Info(Info), Array(Vec<Value>));
convert!(exact: Time(SystemTime), Scope(Scope), ProcState(ProcState), JobState(JobState), LinkState(LinkState));
convert!(exact: DeviceType(DeviceType), StorageMedium(StorageMedium), StorageAccessType(StorageAccessType));
convert!(exact: StorageAccessibility(StorageAccessibility), StoragePersistence(StoragePersistence));
convert!(boxed: EnvVar(EnvVar), ProcInfo(ProcInfo), Endpoint(Endpoint), Geometry(Geometry));
convert!(boxed: DeviceDistance(DeviceDistance), AttributeSupport(AttributeSupport));

impl From<Rank> for Value {
    fn from(rank: Rank) -> Self {
        Self::Rank(rank.0)
    }
}

impl TryFrom<Value> for Rank {
    type Error = Value;

    fn try_from(value: Value) -> Result<Self, Value> {
        value.try_into().map(Self)
    }
}

/// An array whose items have one type. It is sent as a [`Value::Array`].
///
/// Launchers differ on the form of a list. So it is also read from a string with commas between the items, and from
/// an [`Info`] whose values are the items.
///
/// ```
/// use pmix_safe::{List, Value};
///
/// assert_eq!(*List::<String>::try_from(Value::String("a,b".into())).unwrap(), ["a", "b"]);
/// assert_eq!(Value::from(List::from([7u32])), Value::Array(vec![Value::U32(7)]));
/// ```
#[doc(alias = "pmix_data_array_t")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List<T>(pub Vec<T>);

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T, const N: usize> From<[T; N]> for List<T> {
    fn from(items: [T; N]) -> Self {
        Self(items.into())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> IntoIterator for List<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: Into<Value>> From<List<T>> for Value {
    fn from(list: List<T>) -> Self {
        Self::Array(list.into_iter().map(Into::into).collect())
    }
}

impl<T: TryFrom<Value>> TryFrom<Value> for List<T> {
    type Error = Value;

    fn try_from(value: Value) -> Result<Self, Value> {
        let items = match &value {
            Value::Array(items) => items.clone(),
            Value::Info(info) => info.iter().map(|(_, item)| item.clone()).collect(),
            Value::String(text) => text.split_terminator(',').map(|item| Value::String(item.into())).collect(),
            _ => return Err(value),
        };
        items.into_iter().map(T::try_from).collect::<Result<_, _>>().map(Self).map_err(|_| value)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) value: Value,
    pub(crate) required: bool,
    /// Whether the key vouches for the type, so that the name may be a reserved one.
    pub(crate) attribute: bool,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.value, self.required) == (&other.name, &other.value, other.required)
    }
}

/// An array of keyed values: the directives of a call, or data.
///
/// ```
/// use pmix_safe::{Info, keys};
///
/// let info = Info::new().with(keys::COLLECT_DATA, true).require(keys::TIMEOUT, 30);
/// assert_eq!(info.get(keys::TIMEOUT)?, Some(30));
/// assert_eq!(info.get(keys::WAIT)?, None);
/// # Ok::<(), pmix_safe::Error>(())
/// ```
///
/// A directive cannot have the wrong type, which PMIx might follow as a pointer:
///
/// ```compile_fail,E0277
/// pmix_safe::Info::new().with(pmix_safe::keys::HOST, 7u64);
/// ```
#[doc(alias = "pmix_info_t")]
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Info {
    pub(crate) entries: Vec<Entry>,
}

impl Info {
    /// An empty array.
    pub const fn new() -> Self {
        Self { entries: Vec::new() }
    }

    /// The names and values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries.iter().map(|entry| (entry.name.as_str(), &entry.value))
    }
}
