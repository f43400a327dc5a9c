//! Directives of `get`, fences and publishing.

use crate::{Info, Key, List, Persistence, Range, Scope, Status, Value};

keys! {
    /// For a fence: bring all committed values to every node, so that no later `get` has to fetch one.
    COLLECT_DATA: bool = PMIX_COLLECT_DATA;
    ALL_CLONES_PARTICIPATE: bool = PMIX_ALL_CLONES_PARTICIPATE;
    COLLECT_GENERATED_JOB_INFO: bool = PMIX_COLLECT_GENERATED_JOB_INFO;
    /// For a call that waits: the most seconds to wait, or 0 for no limit.
    TIMEOUT: i32 = PMIX_TIMEOUT;
    /// For `get`: ask this node's server, but do not wait for a value that it lacks.
    IMMEDIATE: bool = PMIX_IMMEDIATE;
    /// For `lookup`: wait until this many keys are published.
    WAIT: i32 = PMIX_WAIT;
    /// For `publish`, `lookup` and `unpublish`: which processes take part.
    RANGE: Range = PMIX_RANGE;
    /// For `publish`: how long the values are kept.
    PERSISTENCE: Persistence = PMIX_PERSISTENCE;
    DATA_SCOPE: Scope = PMIX_DATA_SCOPE;
    /// For `get`: look only at what this process has already.
    OPTIONAL: bool = PMIX_OPTIONAL;
    EMBED_BARRIER: bool = PMIX_EMBED_BARRIER;
    /// For `get`: fetch the value again, since its owner may have changed it.
    GET_REFRESH_CACHE: bool = PMIX_GET_REFRESH_CACHE;
    ACCESS_PERMISSIONS: Info = PMIX_ACCESS_PERMISSIONS;
    ACCESS_USERIDS: List<u32> = PMIX_ACCESS_USERIDS;
    ACCESS_GRPIDS: List<u32> = PMIX_ACCESS_GRPIDS;
    REQUIRED_KEY: String = PMIX_REQUIRED_KEY;
    LOCAL_COLLECTIVE_STATUS: Status = PMIX_LOCAL_COLLECTIVE_STATUS;
    SORTED_PROC_ARRAY: bool = PMIX_SORTED_PROC_ARRAY;
    SESSION_INFO: bool = PMIX_SESSION_INFO;
    JOB_INFO: bool = PMIX_JOB_INFO;
    APP_INFO: bool = PMIX_APP_INFO;
    NODE_INFO: bool = PMIX_NODE_INFO;
}

read_only_keys! {
    GET_STATIC_VALUES: bool = PMIX_GET_STATIC_VALUES;
    GET_POINTER_VALUES: bool = PMIX_GET_POINTER_VALUES;
    QUALIFIED_VALUE: Info = PMIX_QUALIFIED_VALUE;
    ATTR_UNDEF: Value = PMIX_ATTR_UNDEF;
}

/// For `get`: the key is of a process. It is the standard's `PMIX_PROC_INFO`, which C also has as the name of a type.
// SAFETY: this is the standard's type for it.
pub const PROC_INFO: Key<'static, bool> = unsafe { Key::attribute("pmix.proc.info") };
