//! Values that are found by key alone, even from another job.

use pmix_sys::pmix_pdata_t;

use crate::error::found;
use crate::native::{Arguments, own_key, proc_from_c};
use crate::{Client, Error, Info, Key, Proc, Result, Value};

impl Client {
    /// Publishes the entries of `data`. Those from [`keys`](crate::keys), such as the range, are directives.
    ///
    /// ```
    #[doc = launched!()]
    /// use pmix_safe::{Client, Info, Key};
    ///
    /// const SERVICE: Key<String> = Key::new("demo.service");
    /// let client = Client::init()?;
    /// client.publish(&Info::new().with(SERVICE, "port 7000"))?;
    /// assert_eq!(client.lookup(SERVICE, &Info::new())?, Some((client.me().clone(), "port 7000".into())));
    /// client.unpublish(SERVICE, &Info::new())?;
    /// # Ok::<(), pmix_safe::Error>(())
    /// ```
    #[doc(alias = "PMIx_Publish")]
    pub fn publish(&self, data: &Info) -> Result<()> {
        if data.entries.iter().all(|entry| entry.attribute) {
            return Err(Error::invalid(data, "it has no key of the application's to publish"));
        }
        let mut arguments = Arguments::default();
        let (info, count) = arguments.info(data)?;
        // SAFETY: PMIx is initialised, and the arguments outlive the call.
        self.native().check("PMIx_Publish", unsafe { self.native().PMIx_Publish(info, count) })
    }

    /// Finds a published value and its publisher. With [`keys::WAIT`](crate::keys::WAIT), it waits for one.
    #[doc(alias = "PMIx_Lookup")]
    pub fn lookup<T: TryFrom<Value>>(&self, key: Key<'_, T>, directives: &Info) -> Result<Option<(Proc, T)>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (info, count) = arguments.info(directives)?;
        let data = pmix_pdata_t { key: own_key(key.name())?, ..Default::default() };
        // SAFETY: the value is empty, or holds what PMIx has given us.
        let mut data = scopeguard::guard(data, |mut data| unsafe { native.PMIx_Value_destruct(&mut data.value) });
        // SAFETY: PMIx is initialised, and the arguments outlive the call.
        let result = found(native.check("PMIx_Lookup", unsafe { native.PMIx_Lookup(&mut *data, 1, info, count) }))?;
        if result.is_none() || i32::from(data.value.type_) == pmix_sys::PMIX_UNDEF {
            return Ok(None);
        }
        // SAFETY: PMIx has filled in both.
        let (publisher, value) = unsafe { (proc_from_c(&data.proc_), native.read_value(&data.value)) };
        Ok(Some((publisher, key.read(value)?)))
    }

    /// Withdraws a value that this process published.
    #[doc(alias = "PMIx_Unpublish")]
    pub fn unpublish<T>(&self, key: Key<'_, T>, directives: &Info) -> Result<()> {
        let mut arguments = Arguments::default();
        let (info, count) = arguments.info(directives)?;
        let mut name = own_key(key.name())?;
        let mut names = [name.as_mut_ptr(), std::ptr::null_mut()];
        // SAFETY: PMIx is initialised, and the arguments outlive the call.
        self.native().check("PMIx_Unpublish", unsafe { self.native().PMIx_Unpublish(names.as_mut_ptr(), info, count) })
    }
}
