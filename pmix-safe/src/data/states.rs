//! States and sets of flags. Each is PMIx's number, since launchers add values of their own.

use pmix_sys as sys;

macro_rules! code {
    ($($(#[$doc:meta])* $type:ident($raw:ty) { $($value:ident = $name:ident),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(pub $raw);

        impl $type {$(
            #[doc = concat!("`", stringify!($name), "`.")]
            pub const $value: Self = Self(sys::$name as $raw);
        )*}
    )*};
}

code! {
    /// How far a process has got. From `TERMINATED` on it has ended, and from `ERROR` on it has failed.
    #[doc(alias = "pmix_proc_state_t")]
    ProcState(u8) {
        UNDEFINED = PMIX_PROC_STATE_UNDEF, LAUNCH_UNDERWAY = PMIX_PROC_STATE_LAUNCH_UNDERWAY,
        RUNNING = PMIX_PROC_STATE_RUNNING, CONNECTED = PMIX_PROC_STATE_CONNECTED,
        TERMINATED = PMIX_PROC_STATE_TERMINATED, ERROR = PMIX_PROC_STATE_ERROR
    }
    /// How far a job has got.
    #[doc(alias = "pmix_job_state_t")]
    JobState(u8) {
        UNDEFINED = PMIX_JOB_STATE_UNDEF, AWAITING_ALLOCATION = PMIX_JOB_STATE_AWAITING_ALLOC,
        LAUNCH_UNDERWAY = PMIX_JOB_STATE_LAUNCH_UNDERWAY, RUNNING = PMIX_JOB_STATE_RUNNING,
        SUSPENDED = PMIX_JOB_STATE_SUSPENDED, CONNECTED = PMIX_JOB_STATE_CONNECTED,
        TERMINATED = PMIX_JOB_STATE_TERMINATED, ERROR = PMIX_JOB_STATE_TERMINATED_WITH_ERROR
    }
    /// Whether a fabric's port works.
    #[doc(alias = "pmix_link_state_t")]
    LinkState(u8) { UNKNOWN = PMIX_LINK_STATE_UNKNOWN, DOWN = PMIX_LINK_DOWN, UP = PMIX_LINK_UP }
    /// Kinds of device, as bits.
    #[doc(alias = "pmix_device_type_t")]
    DeviceType(u64) {
        BLOCK = PMIX_DEVTYPE_BLOCK, GPU = PMIX_DEVTYPE_GPU, NETWORK = PMIX_DEVTYPE_NETWORK,
        OPENFABRICS = PMIX_DEVTYPE_OPENFABRICS, DMA = PMIX_DEVTYPE_DMA, COPROCESSOR = PMIX_DEVTYPE_COPROC
    }
    /// What a storage system is made of, as bits.
    #[doc(alias = "pmix_storage_medium_t")]
    StorageMedium(u64) {
        TAPE = PMIX_STORAGE_MEDIUM_TAPE, HDD = PMIX_STORAGE_MEDIUM_HDD, SSD = PMIX_STORAGE_MEDIUM_SSD,
        NVME = PMIX_STORAGE_MEDIUM_NVME, PMEM = PMIX_STORAGE_MEDIUM_PMEM, RAM = PMIX_STORAGE_MEDIUM_RAM
    }
    /// From where a storage system can be reached, as bits.
    #[doc(alias = "pmix_storage_accessibility_t")]
    StorageAccessibility(u64) {
        NODE = PMIX_STORAGE_ACCESSIBILITY_NODE, SESSION = PMIX_STORAGE_ACCESSIBILITY_SESSION,
        JOB = PMIX_STORAGE_ACCESSIBILITY_JOB, RACK = PMIX_STORAGE_ACCESSIBILITY_RACK,
        CLUSTER = PMIX_STORAGE_ACCESSIBILITY_CLUSTER, REMOTE = PMIX_STORAGE_ACCESSIBILITY_REMOTE
    }
    /// How long a storage system keeps its data, as bits.
    #[doc(alias = "pmix_storage_persistence_t")]
    StoragePersistence(u64) {
        TEMPORARY = PMIX_STORAGE_PERSISTENCE_TEMPORARY, NODE = PMIX_STORAGE_PERSISTENCE_NODE,
        SESSION = PMIX_STORAGE_PERSISTENCE_SESSION, JOB = PMIX_STORAGE_PERSISTENCE_JOB,
        SCRATCH = PMIX_STORAGE_PERSISTENCE_SCRATCH, PROJECT = PMIX_STORAGE_PERSISTENCE_PROJECT,
        ARCHIVE = PMIX_STORAGE_PERSISTENCE_ARCHIVE
    }
    /// Whether a figure of a storage system is for reading or writing, as bits.
    #[doc(alias = "pmix_storage_access_type_t")]
    StorageAccessType(u16) {
        READ = PMIX_STORAGE_ACCESS_RD, WRITE = PMIX_STORAGE_ACCESS_WR, READ_WRITE = PMIX_STORAGE_ACCESS_RDWR
    }
}
