//! Named groups of processes.

use std::env;

use pmix_sys::pmix_nspace_t;

use super::Request;
use crate::native::{Arguments, on_done, on_info, to_array};
use crate::{Client, Error, Info, Proc, Result, keys};

/// Processes that the launcher knows by one name. It keeps PMIx initialised.
///
/// Dropping it does nothing else, since ending a group waits for every member. The group then ends with its members.
///
/// ```no_run
/// use pmix_safe::{Client, Info};
///
/// let client = Client::init()?;
/// let group = client.group("demo.solvers", &[client.me().clone()], &Info::new())?;
/// assert_eq!(group.members(), [client.me().clone()]);
/// group.destruct(&Info::new())?;
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[derive(Debug)]
pub struct Group {
    name: String,
    members: Vec<Proc>,
    context_id: Option<usize>,
    client: Client,
}

impl Client {
    /// Makes a group of `members`, who can then read what each other committed before.
    ///
    /// It waits for all of them, and all must give the same name and list, with this process in it.
    ///
    /// Each major version of OpenPMIx has its own messages for groups, so it is an error if the launcher has another.
    #[doc(alias = "PMIx_Group_construct")]
    pub fn group(&self, name: &str, members: &[Proc], directives: &Info) -> Result<Group> {
        self.start_group(name, members, directives)?.wait()
    }

    /// Starts [`group`](Self::group).
    #[doc(alias = "PMIx_Group_construct_nb")]
    pub fn start_group(&self, name: &str, members: &[Proc], directives: &Info) -> Result<Request<Group>> {
        self.check_among(members)?;
        let _: pmix_nspace_t = to_array(name)?;
        let ours = self.version().split_whitespace().nth(1).unwrap_or_default().to_owned();
        let theirs = env::var("PMIX_VERSION").ok();
        if theirs.as_ref().is_some_and(|theirs| theirs.split('.').next() != ours.split('.').next()) {
            return Err(Error::OtherVersion { ours, theirs: theirs.unwrap_or_default() });
        }
        let is_same_release = theirs == Some(ours);
        // Without a number, a PMIx 5.0 server answers a group on one node with no members, and its client fails.
        let directives = directives.clone().with(keys::GROUP_ASSIGN_CONTEXT_ID, true);
        let (native, mut arguments) = (self.native(), Arguments::default());
        let (id, (procs, proc_count)) = (arguments.string(name)?, arguments.procs(members)?);
        let (info, count) = arguments.info(&directives)?;
        // SAFETY: PMIx is initialised, calls back only after a success, and the request keeps the arguments until then.
        let request = unsafe {
            self.start("PMIx_Group_construct_nb", arguments, |data| {
                native.PMIx_Group_construct_nb(id, procs, proc_count, info, count, Some(on_info), data)
            })
        }?;
        let (name, asked, client) = (name.to_owned(), members.to_vec(), self.clone());
        Ok(request.map(move |reply| {
            let listed = reply.info.get(keys::GROUP_MEMBERSHIP)?;
            // A client that expects no list would take the length of a later server's list for the number.
            let context_id = reply.info.get(keys::GROUP_CONTEXT_ID)?.filter(|_| listed.is_some() || is_same_release);
            let members = listed.map_or(asked, |members| members.0);
            Ok(Group { name, members, context_id, client })
        }))
    }
}

impl Group {
    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The members, as the launcher lists them. One may stand for a [whole job](Proc::all).
    pub fn members(&self) -> &[Proc] {
        &self.members
    }

    /// The launcher's number for the group, if it gives one. No other group has it.
    pub fn context_id(&self) -> Option<usize> {
        self.context_id
    }

    /// Ends the group, and waits until every member has.
    #[doc(alias = "PMIx_Group_destruct")]
    pub fn destruct(self, directives: &Info) -> Result<()> {
        self.start_destruct(directives)?.wait()
    }

    /// Starts [`destruct`](Self::destruct).
    #[doc(alias = "PMIx_Group_destruct_nb")]
    pub fn start_destruct(self, directives: &Info) -> Result<Request<()>> {
        let (native, mut arguments) = (self.client.native(), Arguments::default());
        let (id, (info, count)) = (arguments.string(&self.name)?, arguments.info(directives)?);
        // SAFETY: as in `start_group`.
        let request = unsafe {
            self.client.start("PMIx_Group_destruct_nb", arguments, |data| {
                native.PMIx_Group_destruct_nb(id, info, count, Some(on_done), data)
            })
        }?;
        Ok(request.map(|_| Ok(())))
    }
}
