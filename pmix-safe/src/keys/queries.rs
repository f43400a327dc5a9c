//! What a query asks, and what qualifies it.

use crate::{Info, Key, List, Proc, ProcInfo, Status, Value};

keys! {
    CLIENT_FUNCTIONS: String = PMIX_CLIENT_FUNCTIONS;
    SERVER_FUNCTIONS: String = PMIX_SERVER_FUNCTIONS;
    TOOL_FUNCTIONS: String = PMIX_TOOL_FUNCTIONS;
    HOST_FUNCTIONS: String = PMIX_HOST_FUNCTIONS;
    /// Qualifies a query: ask the server, even if an earlier answer is at hand.
    QUERY_REFRESH_CACHE: bool = PMIX_QUERY_REFRESH_CACHE;
    QUERY_LOCAL_ONLY: bool = PMIX_QUERY_LOCAL_ONLY;
    QUERY_REPORT_AVG: bool = PMIX_QUERY_REPORT_AVG;
    QUERY_REPORT_MINMAX: bool = PMIX_QUERY_REPORT_MINMAX;
    CLIENT_ATTRIBUTES: String = PMIX_CLIENT_ATTRIBUTES;
    SERVER_ATTRIBUTES: String = PMIX_SERVER_ATTRIBUTES;
    HOST_ATTRIBUTES: String = PMIX_HOST_ATTRIBUTES;
    TOOL_ATTRIBUTES: String = PMIX_TOOL_ATTRIBUTES;
    QUERY_SUPPORTED_QUALIFIERS: bool = PMIX_QUERY_SUPPORTED_QUALIFIERS;
    ENUM_VALUE: String = PMIX_ENUM_VALUE;
}

read_only_keys! {
    QUERY_SUPPORTED_KEYS: List<String> = PMIX_QUERY_SUPPORTED_KEYS;
    /// For `query`: the jobs that are running.
    QUERY_NAMESPACES: List<String> = PMIX_QUERY_NAMESPACES;
    QUERY_NAMESPACE_INFO: Info = PMIX_QUERY_NAMESPACE_INFO;
    QUERY_JOB_STATUS: Status = PMIX_QUERY_JOB_STATUS;
    QUERY_QUEUE_LIST: List<String> = PMIX_QUERY_QUEUE_LIST;
    QUERY_QUEUE_STATUS: Info = PMIX_QUERY_QUEUE_STATUS;
    /// For `query`, with [`NSPACE`](super::NSPACE): the processes of a job.
    QUERY_PROC_TABLE: List<ProcInfo> = PMIX_QUERY_PROC_TABLE;
    /// For `query`, with [`NSPACE`](super::NSPACE): the processes of a job on this node.
    QUERY_LOCAL_PROC_TABLE: List<ProcInfo> = PMIX_QUERY_LOCAL_PROC_TABLE;
    QUERY_AUTHORIZATIONS: Value = PMIX_QUERY_AUTHORIZATIONS;
    QUERY_SPAWN_SUPPORT: List<String> = PMIX_QUERY_SPAWN_SUPPORT;
    QUERY_DEBUG_SUPPORT: List<String> = PMIX_QUERY_DEBUG_SUPPORT;
    QUERY_MEMORY_USAGE: Info = PMIX_QUERY_MEMORY_USAGE;
    QUERY_ALLOC_STATUS: String = PMIX_QUERY_ALLOC_STATUS;
    /// For `query`: the seconds until the allocation ends.
    TIME_REMAINING: u32 = PMIX_TIME_REMAINING;
    /// For `query`: how many process sets there are.
    QUERY_NUM_PSETS: usize = PMIX_QUERY_NUM_PSETS;
    /// For `query`: the names of the process sets.
    QUERY_PSET_NAMES: List<String> = PMIX_QUERY_PSET_NAMES;
    /// For `query`, with [`PSET_NAME`](super::PSET_NAME): the processes in a set.
    QUERY_PSET_MEMBERSHIP: List<Proc> = PMIX_QUERY_PSET_MEMBERSHIP;
    QUERY_NUM_GROUPS: usize = PMIX_QUERY_NUM_GROUPS;
    /// For `query`: the names of the groups.
    QUERY_GROUP_NAMES: List<String> = PMIX_QUERY_GROUP_NAMES;
    /// For `query`, with [`GROUP_ID`](super::GROUP_ID): the processes in a group.
    QUERY_GROUP_MEMBERSHIP: List<Proc> = PMIX_QUERY_GROUP_MEMBERSHIP;
    QUERY_ATTRIBUTE_SUPPORT: Info = PMIX_QUERY_ATTRIBUTE_SUPPORT;
    QUERY_AVAIL_SERVERS: Info = PMIX_QUERY_AVAIL_SERVERS;
    QUERY_QUALIFIERS: Info = PMIX_QUERY_QUALIFIERS;
    QUERY_RESULTS: Info = PMIX_QUERY_RESULTS;
    MAX_VALUE: Value = PMIX_MAX_VALUE;
    MIN_VALUE: Value = PMIX_MIN_VALUE;
    QUERY_STABLE_ABI_VERSION: String = PMIX_QUERY_STABLE_ABI_VERSION;
    QUERY_PROVISIONAL_ABI_VERSION: String = PMIX_QUERY_PROVISIONAL_ABI_VERSION;
}
