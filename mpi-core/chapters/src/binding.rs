//! All that a language binding needs, in one place. It is not to be used beside the safe API: its requests are bare
//! numbers, and a stale one could make an operation there fail.

pub use mpi_base::report::{abort, call_site, whereabouts};
pub use mpi_base::settings::{SETTINGS, Setting, initial_error_handler, misspelt_settings};
pub use mpi_base::system::{buffer_by_line, tick};
pub use mpi_base::{
    Attributes, CopyFn, DeleteFn, ErrorHandler, ErrorRegistry, Group, Guarded, HandlerFn, Info, Keyval, Kind, Label,
    Name, PROC_NULL, Reporter, Similarity, Value, rename,
};
pub use mpi_engine::{
    ANY_SOURCE, ANY_TAG, Completion, Ending, GeneralRequest, Outcome, OwnedRequest, Patience, Request, Requests,
    Status, Tally,
};
pub use mpi_fabric::bootstrap::Program;
#[cfg(feature = "survey")]
pub use mpi_fabric::survey::{NicSurvey, Survey, survey};
pub use mpi_memory::{
    Basic, Buffer, Builtin, Combiner, Contiguous, Datatype, Distribution, Kernel, Operands, Operation, Order, Recipe,
    Reducer, Representation, TypeClass, TypeMap, Unit, UserFn, gpu,
};
pub use mpi_site::{Abi, DropIn, Library, loaded_files};

pub use crate::allocation::{allocate_memory, free_memory};
pub use crate::collective::{Argument, Blocks, BlocksArgument, BufferArgument, Collective, Pace, ROOT};
pub use crate::communicator::Communicator;
pub use crate::construct::hardware::{Locality, hardware_resources};
pub use crate::file::*;
pub use crate::life::session::Session;
pub use crate::life::{finalize, initialize};
pub use crate::memory_kinds::AssertedKinds;
pub use crate::observe::deadlock::statement::Witness;
pub use crate::observe::tool::*;
pub use crate::observe::{self, Call};
pub use crate::point_to_point::buffered::{Attachment, BufferPool};
pub use crate::point_to_point::partitioned::Partitions;
pub use crate::point_to_point::probe::Message;
pub use crate::point_to_point::{Inbound, MAX_TAG, Outbound, SendMode};
pub use crate::predefined::{WorldAttribute, default_reporter};
pub use crate::process::names::{lookup_name, publish_name, unpublish_name};
pub use crate::process::port::{close_port, open_port};
pub use crate::process::spawn::take_parents;
pub use crate::recovery::{confine_abort, make_progress_after};
pub use crate::runtime::PROCESS_SETS;
pub use crate::runtime::{ThreadLevel, World, thread_level, world_if_any, world_model, world_model_if_any};
pub use crate::runtime::{environment, is_finalized, is_initialized, world};
pub use crate::topology::cartesian::{Axis, Grid, balance_dimensions};
pub use crate::topology::graph::{Graph, Neighborhood};
pub use crate::topology::{Neighbors, Topology};
pub use crate::window::access::Place;
pub use crate::window::lock::Lock;
pub use crate::window::regions::Regions;
pub use crate::window::{Exposure, Flavor, Window};
