//! Values that are found by key alone, even from another job.

use super::Request;
use crate::error::found;
use crate::native::{Arguments, on_done, on_found, own_key};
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
        self.start_publish(data)?.wait()
    }

    /// Starts [`publish`](Self::publish).
    #[doc(alias = "PMIx_Publish_nb")]
    pub fn start_publish(&self, data: &Info) -> Result<Request<()>> {
        if data.entries.iter().all(|entry| entry.attribute) {
            return Err(Error::invalid(data, "it has no key of the application's to publish"));
        }
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (info, count) = arguments.info(data)?;
        // SAFETY: PMIx is initialised, calls back only after a success, and the request keeps the arguments until then.
        let request = unsafe {
            self.start("PMIx_Publish_nb", arguments, |data| native.PMIx_Publish_nb(info, count, Some(on_done), data))
        }?;
        Ok(request.map(|_| Ok(())))
    }

    /// Finds a published value and its publisher. With [`keys::WAIT`](crate::keys::WAIT), it waits for one.
    #[doc(alias = "PMIx_Lookup")]
    pub fn lookup<T: TryFrom<Value>>(&self, key: Key<'_, T>, directives: &Info) -> Result<Option<(Proc, T)>> {
        let found = self.start_lookup(Key::<Value>::new(key.name()), directives)?.wait()?;
        found.map(|(publisher, value)| Ok((publisher, key.read(value)?))).transpose()
    }

    /// Starts [`lookup`](Self::lookup).
    #[doc(alias = "PMIx_Lookup_nb")]
    pub fn start_lookup<T: TryFrom<Value> + 'static>(
        &self,
        key: Key<'_, T>,
        directives: &Info,
    ) -> Result<Request<Option<(Proc, T)>>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (names, (info, count)) = (key_list(&mut arguments, key.name())?, arguments.info(directives)?);
        // SAFETY: as in `start_publish`.
        let request = unsafe {
            self.start("PMIx_Lookup_nb", arguments, |data| {
                native.PMIx_Lookup_nb(names, info, count, Some(on_found), data)
            })
        }?;
        let name = key.name().to_owned();
        Ok(request.finish(move |reply| {
            let Some(reply) = found(reply)? else { return Ok(None) };
            Ok(reply.proc.zip(reply.info.get(Key::new(&name))?))
        }))
    }

    /// Withdraws a value that this process published.
    #[doc(alias = "PMIx_Unpublish")]
    pub fn unpublish<T>(&self, key: Key<'_, T>, directives: &Info) -> Result<()> {
        self.start_unpublish(key, directives)?.wait()
    }

    /// Starts [`unpublish`](Self::unpublish).
    #[doc(alias = "PMIx_Unpublish_nb")]
    pub fn start_unpublish<T>(&self, key: Key<'_, T>, directives: &Info) -> Result<Request<()>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (names, (info, count)) = (key_list(&mut arguments, key.name())?, arguments.info(directives)?);
        // SAFETY: as in `start_publish`.
        let request = unsafe {
            self.start("PMIx_Unpublish_nb", arguments, |data| {
                native.PMIx_Unpublish_nb(names, info, count, Some(on_done), data)
            })
        }?;
        Ok(request.map(|_| Ok(())))
    }
}

fn key_list(arguments: &mut Arguments, name: &str) -> Result<*mut *mut std::ffi::c_char> {
    own_key(name)?;
    arguments.strings([name])
}
