//! Asking the launcher about the system.

use pmix_sys::{PMIX_ERR_NOT_FOUND, pmix_key_t, pmix_query_t};

use super::Request;
use crate::native::{Arguments, on_info, to_array};
use crate::{Client, Error, Info, Key, Result, Value, keys};

impl Client {
    /// Asks for one of the `QUERY_` [`keys`], with the qualifiers that it needs.
    ///
    /// ```
    #[doc = launched!()]
    /// use pmix_safe::{Client, Info, keys};
    ///
    /// let client = Client::init()?;
    /// let of_this_job = Info::new().with(keys::NSPACE, &client.me().namespace);
    /// for row in client.query(keys::QUERY_PROC_TABLE, &of_this_job)? {
    ///     println!("{} is process {} on {}", row.proc, row.pid, row.host);
    /// }
    /// # Ok::<(), pmix_safe::Error>(())
    /// ```
    #[doc(alias = "PMIx_Query_info")]
    pub fn query<T: TryFrom<Value> + 'static>(&self, key: Key<'_, T>, qualifiers: &Info) -> Result<T> {
        self.start_query(key, qualifiers)?.wait()
    }

    /// Starts [`query`](Self::query). To ask several things at once, start a request for each.
    #[doc(alias = "PMIx_Query_info_nb")]
    pub fn start_query<T: TryFrom<Value> + 'static>(&self, key: Key<'_, T>, qualifiers: &Info) -> Result<Request<T>> {
        let _: pmix_key_t = to_array(key.name())?;
        // PMIx 4 would follow a null pointer.
        if qualifiers.get(keys::RANK)?.is_some() && qualifiers.get(keys::NSPACE)?.is_none_or(|job| job.is_empty()) {
            return Err(Error::invalid(qualifiers, "keys::RANK needs keys::NSPACE beside it"));
        }
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (qualifiers, nqual) = arguments.info(qualifiers)?;
        let query = pmix_query_t { keys: arguments.strings([key.name()])?, qualifiers, nqual };
        let query = arguments.array(vec![query]);
        // SAFETY: PMIx is initialised, calls back only after a success, and the request keeps the arguments until then.
        let request = unsafe {
            self.start("PMIx_Query_info_nb", arguments, |data| native.PMIx_Query_info_nb(query, 1, Some(on_info), data))
        }?;
        let name = key.name().to_owned();
        Ok(request.map(move |reply| {
            let answer =
                answer(reply.info, &name).ok_or_else(|| native.error("PMIx_Query_info_nb", PMIX_ERR_NOT_FOUND))?;
            Key::new(&name).read(answer)
        }))
    }
}

/// Launchers give the answer under its key, or within `PMIX_QUERY_RESULTS`, or as entries under other names.
fn answer(mut reply: Info, name: &str) -> Option<Value> {
    if let Ok(Some(results)) = reply.get(keys::QUERY_RESULTS) {
        reply = results;
    }
    reply.entries.retain(|entry| entry.name != keys::QUERY_QUALIFIERS.name());
    let own = reply.iter().find_map(|(key, value)| (key == name).then(|| value.clone()));
    own.or_else(|| (!reply.entries.is_empty()).then_some(Value::Info(reply)))
}
