//! What passes between a client and PMIx, as plain Rust values.

mod codes;
mod process;
mod records;
mod states;
mod value;

pub use codes::{Persistence, Range, Scope, Status};
pub use process::{Proc, Rank};
pub use records::{AttributeSupport, Coordinates, DeviceDistance, Endpoint, EnvVar, Geometry, ProcInfo};
pub use states::{
    DeviceType, JobState, LinkState, ProcState, StorageAccessType, StorageAccessibility, StorageMedium,
    StoragePersistence,
};
pub(crate) use value::Entry;
pub use value::{Info, List, Value};
