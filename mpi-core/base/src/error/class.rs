//! The standard's error classes, and those of its extension for fault tolerance.

macro_rules! classes {
    ($($variant:ident $name:literal $text:literal,)*) => {
        /// The kind of an [`Error`](crate::Error), as the MPI standard names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorClass {
            $(#[doc = concat!("`", $name, "`: ", $text, ".")] #[doc(alias = $name)] $variant,)*
        }

        impl ErrorClass {
            /// Every class.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of the class in C, such as `MPI_ERR_RANK`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// What the class stands for, in a few words.
            pub const fn description(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
    };
}

classes! {
    Buffer "MPI_ERR_BUFFER" "invalid buffer",
    Count "MPI_ERR_COUNT" "invalid count",
    Type "MPI_ERR_TYPE" "invalid datatype",
    Tag "MPI_ERR_TAG" "invalid tag",
    Comm "MPI_ERR_COMM" "invalid communicator",
    Rank "MPI_ERR_RANK" "invalid rank",
    Request "MPI_ERR_REQUEST" "invalid request",
    Root "MPI_ERR_ROOT" "invalid root",
    Group "MPI_ERR_GROUP" "invalid group",
    Op "MPI_ERR_OP" "invalid reduction operation",
    Topology "MPI_ERR_TOPOLOGY" "invalid topology",
    Dims "MPI_ERR_DIMS" "invalid dimensions",
    Arg "MPI_ERR_ARG" "invalid argument",
    Unknown "MPI_ERR_UNKNOWN" "unknown error",
    Truncate "MPI_ERR_TRUNCATE" "message truncated: it is longer than the receive buffer",
    Other "MPI_ERR_OTHER" "an error of no other class",
    Intern "MPI_ERR_INTERN" "a fault inside the MPI library",
    Pending "MPI_ERR_PENDING" "the request is still pending",
    InStatus "MPI_ERR_IN_STATUS" "the error codes are in the statuses",
    Access "MPI_ERR_ACCESS" "permission denied",
    Amode "MPI_ERR_AMODE" "invalid file access mode",
    Assert "MPI_ERR_ASSERT" "invalid assertion",
    BadFile "MPI_ERR_BAD_FILE" "invalid file name",
    Base "MPI_ERR_BASE" "invalid base address",
    Conversion "MPI_ERR_CONVERSION" "a data conversion failed",
    Disp "MPI_ERR_DISP" "invalid displacement",
    DupDatarep "MPI_ERR_DUP_DATAREP" "the data representation is already defined",
    FileExists "MPI_ERR_FILE_EXISTS" "the file exists",
    FileInUse "MPI_ERR_FILE_IN_USE" "the file is in use",
    File "MPI_ERR_FILE" "invalid file handle",
    InfoKey "MPI_ERR_INFO_KEY" "invalid info key",
    InfoNokey "MPI_ERR_INFO_NOKEY" "no such info key",
    InfoValue "MPI_ERR_INFO_VALUE" "invalid info value",
    Info "MPI_ERR_INFO" "invalid info object",
    Io "MPI_ERR_IO" "an input or output error",
    Keyval "MPI_ERR_KEYVAL" "invalid attribute key",
    Locktype "MPI_ERR_LOCKTYPE" "invalid lock type",
    Name "MPI_ERR_NAME" "no such service name",
    NoMem "MPI_ERR_NO_MEM" "out of memory",
    NotSame "MPI_ERR_NOT_SAME" "the ranks disagree on a collective call",
    NoSpace "MPI_ERR_NO_SPACE" "no space left",
    NoSuchFile "MPI_ERR_NO_SUCH_FILE" "no such file",
    Port "MPI_ERR_PORT" "invalid port name",
    Quota "MPI_ERR_QUOTA" "quota exceeded",
    ReadOnly "MPI_ERR_READ_ONLY" "the file or file system is read-only",
    RmaAttach "MPI_ERR_RMA_ATTACH" "the memory cannot be attached to the window",
    RmaConflict "MPI_ERR_RMA_CONFLICT" "conflicting accesses to a window",
    RmaRange "MPI_ERR_RMA_RANGE" "an access outside the window",
    RmaShared "MPI_ERR_RMA_SHARED" "the memory cannot be shared",
    RmaSync "MPI_ERR_RMA_SYNC" "wrong synchronisation of one-sided calls",
    Service "MPI_ERR_SERVICE" "invalid service name",
    Size "MPI_ERR_SIZE" "invalid size",
    Spawn "MPI_ERR_SPAWN" "the processes could not be spawned",
    UnsupportedDatarep "MPI_ERR_UNSUPPORTED_DATAREP" "unsupported data representation",
    UnsupportedOperation "MPI_ERR_UNSUPPORTED_OPERATION" "unsupported operation",
    Win "MPI_ERR_WIN" "invalid window",
    RmaFlavor "MPI_ERR_RMA_FLAVOR" "the window is of the wrong flavour",
    ProcAborted "MPI_ERR_PROC_ABORTED" "a peer process has aborted",
    ValueTooLarge "MPI_ERR_VALUE_TOO_LARGE" "a value is too large to store",
    Session "MPI_ERR_SESSION" "invalid session",
    Errhandler "MPI_ERR_ERRHANDLER" "invalid error handler",
    Abi "MPI_ERR_ABI" "wrong use of the ABI calls",
    ProcFailed "MPIX_ERR_PROC_FAILED" "a process that the call needs has died",
    ProcFailedPending "MPIX_ERR_PROC_FAILED_PENDING" "a possible sender has died, and the receive is still pending",
    Revoked "MPIX_ERR_REVOKED" "the communicator has been revoked",
}
