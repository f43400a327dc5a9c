//! What the launcher tells of sessions, jobs, nodes and processes.

use crate::{Info, Key, List, Proc, Rank, Value};

keys! {
    HOMOGENEOUS_SYSTEM: bool = PMIX_HOMOGENEOUS_SYSTEM;
    USERID: u32 = PMIX_USERID;
    GRPID: u32 = PMIX_GRPID;
    VERSION_INFO: String = PMIX_VERSION_INFO;
    REINCARNATION: u32 = PMIX_REINCARNATION;
    PROGRAMMING_MODEL: String = PMIX_PROGRAMMING_MODEL;
    MODEL_LIBRARY_NAME: String = PMIX_MODEL_LIBRARY_NAME;
    MODEL_LIBRARY_VERSION: String = PMIX_MODEL_LIBRARY_VERSION;
    THREADING_MODEL: String = PMIX_THREADING_MODEL;
    MODEL_NUM_THREADS: u64 = PMIX_MODEL_NUM_THREADS;
    MODEL_NUM_CPUS: u64 = PMIX_MODEL_NUM_CPUS;
    MODEL_CPU_TYPE: String = PMIX_MODEL_CPU_TYPE;
    MODEL_PHASE_NAME: String = PMIX_MODEL_PHASE_NAME;
    MODEL_PHASE_TYPE: String = PMIX_MODEL_PHASE_TYPE;
    MODEL_AFFINITY_POLICY: String = PMIX_MODEL_AFFINITY_POLICY;
    CPUSET: String = PMIX_CPUSET;
    CREDENTIAL: String = PMIX_CREDENTIAL;
    SPAWNED: bool = PMIX_SPAWNED;
    NODE_OVERSUBSCRIBED: bool = PMIX_NODE_OVERSUBSCRIBED;
    TMPDIR: String = PMIX_TMPDIR;
    /// Of a job: a folder on this node that the launcher removes when the job ends.
    NSDIR: String = PMIX_NSDIR;
    PROCDIR: String = PMIX_PROCDIR;
    TDIR_RMCLEAN: bool = PMIX_TDIR_RMCLEAN;
    CLUSTER_ID: String = PMIX_CLUSTER_ID;
    PROCID: Proc = PMIX_PROCID;
    /// The name of a job.
    NSPACE: String = PMIX_NSPACE;
    JOBID: String = PMIX_JOBID;
    /// Of a process: which of the job's programs it runs.
    APPNUM: u32 = PMIX_APPNUM;
    RANK: Rank = PMIX_RANK;
    GLOBAL_RANK: Rank = PMIX_GLOBAL_RANK;
    APP_RANK: Rank = PMIX_APP_RANK;
    NPROC_OFFSET: Rank = PMIX_NPROC_OFFSET;
    /// Of a process: its position among those of its job on its node.
    LOCAL_RANK: u16 = PMIX_LOCAL_RANK;
    /// Of a process: its position among those of all jobs on its node.
    NODE_RANK: u16 = PMIX_NODE_RANK;
    PACKAGE_RANK: u16 = PMIX_PACKAGE_RANK;
    LOCALLDR: Rank = PMIX_LOCALLDR;
    APPLDR: Rank = PMIX_APPLDR;
    PROC_PID: i32 = PMIX_PROC_PID;
    SESSION_ID: u32 = PMIX_SESSION_ID;
    NODE_LIST: String = PMIX_NODE_LIST;
    ALLOCATED_NODELIST: String = PMIX_ALLOCATED_NODELIST;
    /// Of a process: the name of its node.
    HOSTNAME: String = PMIX_HOSTNAME;
    HOSTNAME_ALIASES: String = PMIX_HOSTNAME_ALIASES;
    HOSTNAME_KEEP_FQDN: bool = PMIX_HOSTNAME_KEEP_FQDN;
    /// Of a process: the number of its node.
    NODEID: u32 = PMIX_NODEID;
    /// Of a job: its ranks on this node, with commas between them.
    LOCAL_PEERS: String = PMIX_LOCAL_PEERS;
    LOCAL_PROCS: List<Proc> = PMIX_LOCAL_PROCS;
    LOCAL_CPUSETS: String = PMIX_LOCAL_CPUSETS;
    /// Of a process: the one that spawned it. It is absent if a launcher did.
    PARENT_ID: Proc = PMIX_PARENT_ID;
    /// Of a job: how many processes its allocation has room for.
    UNIV_SIZE: u32 = PMIX_UNIV_SIZE;
    /// Of a job: how many processes it has.
    JOB_SIZE: u32 = PMIX_JOB_SIZE;
    JOB_NUM_APPS: u32 = PMIX_JOB_NUM_APPS;
    APP_SIZE: u32 = PMIX_APP_SIZE;
    /// Of a job: how many of its processes are on this node.
    LOCAL_SIZE: u32 = PMIX_LOCAL_SIZE;
    NODE_SIZE: u32 = PMIX_NODE_SIZE;
    MAX_PROCS: u32 = PMIX_MAX_PROCS;
    NUM_SLOTS: u32 = PMIX_NUM_SLOTS;
    /// Of a job: how many nodes it runs on.
    NUM_NODES: u32 = PMIX_NUM_NODES;
    NUM_ALLOCATED_NODES: u32 = PMIX_NUM_ALLOCATED_NODES;
    AVAIL_PHYS_MEMORY: u64 = PMIX_AVAIL_PHYS_MEMORY;
    DAEMON_MEMORY: f32 = PMIX_DAEMON_MEMORY;
    CLIENT_AVG_MEMORY: f32 = PMIX_CLIENT_AVG_MEMORY;
    LOCALITY_STRING: String = PMIX_LOCALITY_STRING;
    REGISTER_NODATA: bool = PMIX_REGISTER_NODATA;
    NODE_MAP: String = PMIX_NODE_MAP;
    NODE_MAP_RAW: String = PMIX_NODE_MAP_RAW;
    PROC_MAP: String = PMIX_PROC_MAP;
    PROC_MAP_RAW: String = PMIX_PROC_MAP_RAW;
    ANL_MAP: String = PMIX_ANL_MAP;
    APP_MAP_TYPE: String = PMIX_APP_MAP_TYPE;
    APP_MAP_REGEX: String = PMIX_APP_MAP_REGEX;
    RM_NAME: String = PMIX_RM_NAME;
    RM_VERSION: String = PMIX_RM_VERSION;
}

read_only_keys! {
    CPUSET_BITMAP: Value = PMIX_CPUSET_BITMAP;
    TOPOLOGY2: Value = PMIX_TOPOLOGY2;
    SESSION_INFO_ARRAY: Info = PMIX_SESSION_INFO_ARRAY;
    JOB_INFO_ARRAY: Info = PMIX_JOB_INFO_ARRAY;
    APP_INFO_ARRAY: Info = PMIX_APP_INFO_ARRAY;
    PROC_INFO_ARRAY: Info = PMIX_PROC_INFO_ARRAY;
    NODE_INFO_ARRAY: Info = PMIX_NODE_INFO_ARRAY;
}
