//! Hints.

use std::fmt;

/// Hints, each a key with a value. A call ignores those that it does not know.
///
/// ```
/// let hints = mpi_core::Info::from_iter([("striping_factor", "8")]);
/// assert_eq!(hints.get("striping_factor"), Some("8"));
/// ```
#[doc(alias = "MPI_Info", alias = "MPI_Info_dup", alias = "MPI_Info_free")]
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Info(Vec<(String, String)>);

impl Info {
    /// No hints.
    #[doc(alias = "MPI_Info_create")]
    pub fn new() -> Self {
        Self::default()
    }

    /// How this process was started: `command`, `argv`, `maxprocs`, `host`, `wdir` and more.
    #[doc(alias = "MPI_Info_create_env")]
    pub fn of_environment() -> Self {
        Self::of(&mpi_chapters::runtime::environment(None))
    }

    /// For each kind of hardware that the host has, whether this process is bound within one piece of it.
    #[doc(alias = "MPI_Get_hw_resource_info")]
    pub fn of_hardware() -> Self {
        Self::of(&mpi_chapters::construct::hardware::hardware_resources())
    }

    /// Sets a key.
    #[doc(alias = "MPI_Info_set")]
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        let (key, value) = (key.into(), value.into());
        match self.0.iter_mut().find(|(each, _)| *each == key) {
            Some((_, old)) => *old = value,
            None => self.0.push((key, value)),
        }
    }

    /// The value of a key.
    #[doc(alias = "MPI_Info_get_string", alias = "MPI_Info_get", alias = "MPI_Info_get_valuelen")]
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|&(each, _)| each == key).map(|(_, value)| value)
    }

    /// Removes a key, and gives its value.
    #[doc(alias = "MPI_Info_delete")]
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.extract_if(.., |(each, _)| each == key).next().map(|(_, value)| value)
    }

    /// The keys and their values, in the order in which they were first set.
    #[doc(alias = "MPI_Info_get_nkeys", alias = "MPI_Info_get_nthkey")]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(crate) fn of(info: &mpi_base::Info) -> Self {
        let keys = (0..info.count()).filter_map(|index| info.nth_key(index as i32).ok());
        keys.map(|key| (String::from_utf8_lossy(key), String::from_utf8_lossy(info.get(key).unwrap_or_default())))
            .collect()
    }

    pub(crate) fn untyped(&self) -> mpi_base::Info {
        let mut info = mpi_base::Info::default();
        self.iter().for_each(|(key, value)| info.set(key, value));
        info
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(hints: I) -> Self {
        let mut info = Self::new();
        hints.into_iter().for_each(|(key, value)| info.set(key, value));
        info
    }
}

impl fmt::Debug for Info {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}
