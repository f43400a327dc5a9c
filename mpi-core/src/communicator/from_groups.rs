//! Making a communicator from groups alone. Their members meet on the communicator of all ranks.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use super::Communicator;
use crate::group::Group;
use crate::{Result, ensure, error, runtime};

/// The tag that stands for a name. It is far from the small tags that programs give to the other creating calls.
fn tag_of(name: &[u8]) -> i32 {
    let mut hasher = DefaultHasher::new();
    hasher.write(name);
    (hasher.finish() >> 34) as i32 | 1 << 30
}

impl Communicator {
    /// The communicator of a group, whose members all call this with the same name.
    pub fn of_group(group: &Group, name: &[u8]) -> Result<Option<Arc<Self>>> {
        ensure!(group.size() == 0 || group.rank().is_some(), Group, "this process is not in the group");
        runtime::world()?.everyone.create_among(group, tag_of(name))
    }

    /// The intercommunicator of two groups, each given with the rank of its leader.
    pub fn of_groups(local: (&Group, i32), remote: (&Group, i32), name: &[u8]) -> Result<Option<Arc<Self>>> {
        let everyone = &runtime::world()?.everyone;
        if local.0.size() == 0 || remote.0.size() == 0 {
            return Ok(None);
        }
        let remote_leader = remote.0.translate(remote.1, everyone.group())?;
        let remote_leader = remote_leader.ok_or_else(|| error!(Group, "the remote leader is not in this job"))?;
        let join = |own: Arc<Self>| own.join(local.1, || Ok(everyone), remote_leader, tag_of(name));
        Self::of_group(local.0, name)?.map(join).transpose()
    }
}
