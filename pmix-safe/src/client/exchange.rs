//! Put, commit, fence and get.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, ptr};

use pmix_sys::{PMIX_ERR_NOT_FOUND, pmix_key_t};

use super::Request;
use crate::error::found;
use crate::native::{Arguments, Pending, Reply, free_later, on_done, own_key, proc_to_c, to_array};
use crate::{Client, Info, Key, Proc, Result, Scope, Value, keys};

impl Client {
    /// Stores a value under this process's name. Others can read it after [`commit`](Self::commit).
    #[doc(alias = "PMIx_Put")]
    pub fn put<T: Into<Value>>(&self, scope: Scope, key: Key<'_, T>, value: impl Into<T>) -> Result<()> {
        let mut arguments = Arguments::default();
        let key = own_key(key.name())?;
        let mut value = arguments.value(&value.into().into())?;
        // SAFETY: PMIx is initialised, and copies the arguments before it returns.
        self.native().check("PMIx_Put", unsafe { self.native().PMIx_Put(scope as _, key.as_ptr(), &mut value) })
    }

    /// Sends what was put to the launcher.
    #[doc(alias = "PMIx_Commit")]
    pub fn commit(&self) -> Result<()> {
        // SAFETY: PMIx is initialised.
        self.native().check("PMIx_Commit", unsafe { self.native().PMIx_Commit() })
    }

    /// Waits for every process of this job. What each committed before it came can then be read.
    ///
    /// With `collect`, all values are brought to every node now. Without it, each is fetched when it is first read,
    /// which is cheaper if processes read few of them.
    #[doc(alias = "PMIx_Fence")]
    pub fn fence(&self, collect: bool) -> Result<()> {
        self.start_fence(&[], &Info::new().with(keys::COLLECT_DATA, collect))?.wait()
    }

    /// Enters a fence of `procs`, or with an empty list, of this job. All must give the same list.
    #[doc(alias = "PMIx_Fence_nb")]
    pub fn start_fence(&self, procs: &[Proc], directives: &Info) -> Result<Fence> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let ((procs, proc_count), (info, info_count)) = (arguments.procs(procs)?, arguments.info(directives)?);
        // SAFETY: PMIx is initialised, calls back only after a success, and the request keeps the arguments until then.
        let request = unsafe {
            self.start("PMIx_Fence_nb", arguments, |data| {
                native.PMIx_Fence_nb(procs, proc_count, info, info_count, Some(on_done), data)
            })
        }?;
        Ok(Fence(request.map(|_| Ok(()))))
    }

    /// Reads a value of a process, or of a [job](Self::job). It may wait for the owner to commit.
    #[doc(alias = "PMIx_Get")]
    pub fn get<T: TryFrom<Value>>(&self, owner: &Proc, key: Key<'_, T>) -> Result<T> {
        self.get_with(owner, key, &Info::new())
    }

    /// Reads a value if this process has it already, from the launcher or from a collecting fence. It never waits.
    pub fn get_cached<T: TryFrom<Value>>(&self, owner: &Proc, key: Key<'_, T>) -> Result<Option<T>> {
        found(self.get_with(owner, key, &Info::new().with(keys::OPTIONAL, true)))
    }

    /// Reads a value, with directives such as [`keys::TIMEOUT`].
    pub fn get_with<T: TryFrom<Value>>(&self, owner: &Proc, key: Key<'_, T>, directives: &Info) -> Result<T> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (owner, name): (_, pmix_key_t) = (proc_to_c(owner)?, to_array(key.name())?);
        let (info, count) = arguments.info(directives)?;
        let mut raw = ptr::null_mut();
        // SAFETY: PMIx is initialised, and the arguments outlive the call.
        native.check("PMIx_Get", unsafe { native.PMIx_Get(&owner, name.as_ptr(), info, count, &mut raw) })?;
        if raw.is_null() {
            return Err(native.error("PMIx_Get", PMIX_ERR_NOT_FOUND));
        }
        // SAFETY: the value is ours, since no directive can say otherwise. Its content goes before its block does.
        key.read(unsafe {
            let _block = free_later(raw);
            scopeguard::defer!(native.PMIx_Value_destruct(raw));
            native.read_value(raw)
        })
    }

    /// Starts [`get_with`](Self::get_with), on a thread of its own: OpenPMIx 5's `PMIx_Get_nb` reads memory that it has
    /// freed. The thread keeps PMIx initialised until the value comes, so give [`keys::TIMEOUT`] if it may never.
    #[doc(alias = "PMIx_Get_nb")]
    pub fn start_get<T: TryFrom<Value> + 'static>(
        &self,
        owner: &Proc,
        key: Key<'_, T>,
        directives: &Info,
    ) -> Result<Request<T>> {
        let (client, owner, name, directives) =
            (self.clone(), owner.clone(), key.name().to_owned(), directives.clone());
        let pending = Pending::on_thread(move || {
            let value = client.get_with(&owner, Key::<Value>::new(&name), &directives)?;
            Ok(Reply { info: Info::new().with(Key::<Value>::new(&name), value), proc: None })
        })?;
        let (native, name) = (self.native(), key.name().to_owned());
        Ok(Request::new(self, pending).map(move |reply| {
            reply.info.get(Key::new(&name))?.ok_or_else(|| native.error("PMIx_Get", PMIX_ERR_NOT_FOUND))
        }))
    }
}

/// A fence that this process has entered, while it does other work. It keeps PMIx initialised.
///
/// Dropping it neither waits nor leaves the fence. It is a future, as a [`Request`] is.
///
/// ```
#[doc = launched!()]
/// let client = pmix_safe::Client::init()?;
/// let fence = client.start_fence(&[], &pmix_safe::Info::new())?;
/// while !fence.is_done() {
///     std::thread::yield_now(); // Or serve the peers that have not got here yet.
/// }
/// fence.wait()?;
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[must_use = "only `wait` tells whether the fence succeeded"]
pub struct Fence(Request<()>);

impl Fence {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Waits until all have entered.
    pub fn wait(self) -> Result<()> {
        self.0.wait()
    }
}

impl Future for Fence {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll(context)
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fence").field("is_done", &self.is_done()).finish()
    }
}
