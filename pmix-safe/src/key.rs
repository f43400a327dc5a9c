//! Typed keys, and reading and writing an array by them.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use crate::data::Entry;
use crate::{Error, Info, Result, Value};

/// The name of a value, of 1 to 511 bytes, and its type. [`keys`](crate::keys) has those of the standard.
///
/// ```
/// const ADDRESS: pmix_safe::Key<Vec<u8>> = pmix_safe::Key::new("demo.address");
/// assert_eq!(ADDRESS.name(), "demo.address");
/// ```
#[doc(alias = "pmix_key_t")]
pub struct Key<'a, T = Value> {
    name: &'a str,
    attribute: bool,
    value: PhantomData<fn(T) -> T>,
}

impl<'a, T> Key<'a, T> {
    /// A key of the application's own. Names that start with `pmix` are reserved: such a key reads, but cannot write.
    pub const fn new(name: &'a str) -> Self {
        Self { name, attribute: false, value: PhantomData }
    }

    /// A reserved key that can be written in an [`Info`], for attributes that [`keys`](crate::keys) leaves out.
    ///
    /// # Safety
    /// PMIx reads attributes without checking their type, so every value used must have the type that the standard
    /// gives. The attribute must not change who owns a call's arguments or results, as `PMIX_GET_POINTER_VALUES`,
    /// `PMIX_GET_STATIC_VALUES` and `PMIX_SETUP_APP_ENVARS` do.
    pub const unsafe fn attribute(name: &'a str) -> Self {
        Self { name, attribute: true, value: PhantomData }
    }

    /// The name.
    pub const fn name(self) -> &'a str {
        self.name
    }
}

impl<T: TryFrom<Value>> Key<'_, T> {
    pub(crate) fn read(self, found: Value) -> Result<T> {
        T::try_from(found.clone()).map_err(|_| Error::WrongType {
            key: self.name.into(),
            expected: type_name::<T>(),
            found,
        })
    }
}

impl<T> Clone for Key<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<'_, T> {}

impl<T> fmt::Debug for Key<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key<{}>({:?})", type_name::<T>(), self.name)
    }
}

impl Info {
    /// Adds an entry. A launcher ignores a directive that it does not know.
    #[doc(alias = "PMIx_Info_load")]
    pub fn with<T: Into<Value>>(self, key: Key<'_, T>, value: impl Into<T>) -> Self {
        self.push(key, value.into(), false)
    }

    /// Adds a directive that the launcher must follow, or else fail the call.
    #[doc(alias = "PMIX_INFO_REQUIRED")]
    pub fn require<T: Into<Value>>(self, key: Key<'_, T>, value: impl Into<T>) -> Self {
        self.push(key, value.into(), true)
    }

    /// The first value that has this key. It is an error if that has another type.
    pub fn get<T: TryFrom<Value>>(&self, key: Key<'_, T>) -> Result<Option<T>> {
        self.iter().find(|&(name, _)| name == key.name).map(|(_, value)| key.read(value.clone())).transpose()
    }

    fn push<T: Into<Value>>(mut self, key: Key<'_, T>, value: T, required: bool) -> Self {
        self.entries.push(Entry { name: key.name.into(), value: value.into(), required, attribute: key.attribute });
        self
    }
}
