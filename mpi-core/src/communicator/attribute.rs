//! Values that a library keeps on its caller's communicator. The type of each is its key.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;

use mpi_base::Guarded;

use super::Communicator;

pub(super) type Attributes = Guarded<BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>>;

impl Communicator<'_> {
    /// Keeps a value until the communicator is freed, and gives the one of that type that it had. A duplicate does not
    /// get it.
    ///
    /// ```
    /// struct Private(mpi_core::World);
    ///
    /// let world = mpi_core::world()?;
    /// world.set_attribute(Private(world.duplicate()?));
    /// assert_eq!(world.attribute::<Private>().unwrap().0.size(), world.size());
    /// # Ok::<(), mpi_core::Error>(())
    /// ```
    #[doc(alias = "MPI_Comm_set_attr", alias = "MPI_Comm_create_keyval")]
    pub fn set_attribute<V: Any + Send + Sync>(&self, value: V) -> Option<Arc<V>> {
        self.shared.attributes.lock().insert(TypeId::of::<V>(), Arc::new(value))?.downcast().ok()
    }

    /// The value of a type that it keeps.
    #[doc(alias = "MPI_Comm_get_attr")]
    pub fn attribute<V: Any + Send + Sync>(&self) -> Option<Arc<V>> {
        self.shared.attributes.lock().get(&TypeId::of::<V>())?.clone().downcast().ok()
    }

    /// Takes that away.
    #[doc(alias = "MPI_Comm_delete_attr")]
    pub fn remove_attribute<V: Any + Send + Sync>(&self) -> Option<Arc<V>> {
        self.shared.attributes.lock().remove(&TypeId::of::<V>())?.downcast().ok()
    }
}
