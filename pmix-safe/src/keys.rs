//! Keys of the PMIx standard, each with its type. The C name is the same with `PMIX_` in front.

use std::ffi::CStr;

use crate::{Key, Persistence, Proc, Range, Status};

const fn text(name: &'static CStr) -> &'static str {
    match name.to_str() {
        Ok(name) => name,
        Err(_) => panic!("the names of attributes are ASCII"),
    }
}

macro_rules! keys {
    ($($(#[$doc:meta])* $key:ident: $type:ty = $name:ident;)*) => {$(
        $(#[$doc])*
        // SAFETY: each has the type that `pmix_common.h` gives it, and none changes who owns memory.
        pub const $key: Key<'static, $type> = unsafe { Key::attribute(text(pmix_sys::$name)) };
    )*};
}

keys! {
    /// Of a job: how many processes it has.
    JOB_SIZE: u32 = PMIX_JOB_SIZE;
    /// Of a job: how many processes its allocation has room for.
    UNIV_SIZE: u32 = PMIX_UNIV_SIZE;
    /// Of a job: how many nodes it runs on.
    NUM_NODES: u32 = PMIX_NUM_NODES;
    /// Of a job: how many of its processes are on this node.
    LOCAL_SIZE: u32 = PMIX_LOCAL_SIZE;
    /// Of a job: its ranks on this node, with commas between them.
    LOCAL_PEERS: String = PMIX_LOCAL_PEERS;
    /// Of a job: a folder on this node that the launcher removes when the job ends.
    NSDIR: String = PMIX_NSDIR;

    /// Of a process: the name of its node.
    HOSTNAME: String = PMIX_HOSTNAME;
    /// Of a process: the number of its node.
    NODEID: u32 = PMIX_NODEID;
    /// Of a process: its position among those of its job on its node.
    LOCAL_RANK: u16 = PMIX_LOCAL_RANK;
    /// Of a process: its position among those of all jobs on its node.
    NODE_RANK: u16 = PMIX_NODE_RANK;
    /// Of a process: which of the job's programs it runs.
    APPNUM: u32 = PMIX_APPNUM;
    /// Of a process: the one that spawned it. It is absent if a launcher did.
    PARENT_ID: Proc = PMIX_PARENT_ID;

    /// For a call that waits: the most seconds to wait, or 0 for no limit.
    TIMEOUT: i32 = PMIX_TIMEOUT;
    /// For a fence: bring all committed values to every node, so that no later `get` has to fetch one.
    COLLECT_DATA: bool = PMIX_COLLECT_DATA;
    /// For `get`: look only at what this process has already.
    OPTIONAL: bool = PMIX_OPTIONAL;
    /// For `get`: ask this node's server, but do not wait for a value that it lacks.
    IMMEDIATE: bool = PMIX_IMMEDIATE;
    /// For `get`: fetch the value again, since its owner may have changed it.
    GET_REFRESH_CACHE: bool = PMIX_GET_REFRESH_CACHE;
    /// For `lookup`: wait until this many keys are published.
    WAIT: i32 = PMIX_WAIT;
    /// For `publish`, `lookup` and `unpublish`: which processes take part.
    RANGE: Range = PMIX_RANGE;
    /// For `publish`: how long the values are kept.
    PERSISTENCE: Persistence = PMIX_PERSISTENCE;

    /// For `spawn`: the nodes to use, with commas between them.
    HOST: String = PMIX_HOST;
    /// For `spawn`: how to place processes, as in `--map-by`.
    MAPBY: String = PMIX_MAPBY;
    /// For `spawn`: how to bind processes, as in `--bind-to`.
    BINDTO: String = PMIX_BINDTO;
    /// For `spawn`: send this process [`Status::JOB_END`] when the new job ends.
    NOTIFY_COMPLETION: bool = PMIX_NOTIFY_COMPLETION;

    /// In an event: the process or job that it is about.
    EVENT_AFFECTED_PROC: Proc = PMIX_EVENT_AFFECTED_PROC;
    /// In an event: a text for people.
    EVENT_TEXT_MESSAGE: String = PMIX_EVENT_TEXT_MESSAGE;
    /// In an event: only handlers that name its code get it.
    EVENT_NON_DEFAULT: bool = PMIX_EVENT_NON_DEFAULT;
    /// In an event: how a job ended.
    JOB_TERM_STATUS: Status = PMIX_JOB_TERM_STATUS;
    /// In an event: a process's exit code.
    EXIT_CODE: i32 = PMIX_EXIT_CODE;
}
