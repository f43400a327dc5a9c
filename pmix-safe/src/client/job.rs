//! What the launcher knows of jobs and nodes. [`crate::keys`] has more, for `get`.

use std::ptr;

use pmix_sys::pmix_nspace_t;

use crate::native::{Arguments, elements, free_later, proc_from_c, text, to_array};
use crate::{Client, Error, Proc, Result, keys};

impl Client {
    /// The whole of this job, which is the owner of job data.
    pub fn job(&self) -> Proc {
        self.peer(Proc::WILDCARD)
    }

    /// The process of this job that has `rank`.
    pub fn peer(&self, rank: u32) -> Proc {
        Proc::new(&self.me().namespace, rank)
    }

    /// A collective call that leaves out its caller would never end.
    pub(super) fn check_among(&self, procs: &[Proc]) -> Result<()> {
        if !procs.contains(self.me()) && !procs.contains(&self.job()) {
            return Err(Error::invalid(procs, "the list must include this process or its job"));
        }
        Ok(())
    }

    /// How many processes this job has.
    pub fn job_size(&self) -> Result<u32> {
        self.get(&self.job(), keys::JOB_SIZE)
    }

    /// The ranks of this job on this node, rising.
    pub fn local_ranks(&self) -> Result<Vec<u32>> {
        let list = self.get(&self.job(), keys::LOCAL_PEERS)?;
        let mut ranks = list.split(',').map(str::parse).collect::<Result<Vec<u32>, _>>().map_err(|_| {
            Error::WrongType { key: keys::LOCAL_PEERS.name().into(), expected: "list of ranks", found: list.into() }
        })?;
        ranks.sort_unstable();
        Ok(ranks)
    }

    /// The names of the nodes on which a job runs.
    #[doc(alias = "PMIx_Resolve_nodes")]
    pub fn nodes(&self, namespace: &str) -> Result<Vec<String>> {
        let (native, namespace): (_, pmix_nspace_t) = (self.native(), to_array(namespace)?);
        let mut list = ptr::null_mut();
        // SAFETY: PMIx is initialised. After a success, the string is ours.
        unsafe {
            native.check("PMIx_Resolve_nodes", native.PMIx_Resolve_nodes(namespace.as_ptr(), &mut list))?;
            let _block = free_later(list);
            Ok(text(list).split_terminator(',').map(String::from).collect())
        }
    }

    /// The processes of a job on one of its [`nodes`](Self::nodes).
    #[doc(alias = "PMIx_Resolve_peers")]
    pub fn procs_on(&self, node: &str, namespace: &str) -> Result<Vec<Proc>> {
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (node, namespace): (_, pmix_nspace_t) = (arguments.string(node)?, to_array(namespace)?);
        let (mut procs, mut count) = (ptr::null_mut(), 0);
        // SAFETY: PMIx is initialised. After a success, the array is ours and has `count` names.
        unsafe {
            let status = native.PMIx_Resolve_peers(node, namespace.as_ptr(), &mut procs, &mut count);
            native.check("PMIx_Resolve_peers", status)?;
            let _block = free_later(procs);
            Ok(elements(procs, count).iter().map(|proc| proc_from_c(proc)).collect())
        }
    }
}
