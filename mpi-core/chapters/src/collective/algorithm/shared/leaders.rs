//! Barriers and short reductions on a board of several levels. Each rank posts at most once on the way up, and once on
//! the way down:
//!
//! ```text
//! rank        0   1   2   3     4   5   6   7
//! step 0      ·   b   c   d     ·   f   g   h      for the leader of its group
//!           abcd              efgh                 for the other leaders at the top, which all fold these
//! step 1      a-h               a-h                for its groups
//! ```

use std::iter::once;

use mpi_base::Result;
use mpi_memory::Kernel;

use super::Visit;
use crate::collective::board::{Part, SLOT};
use crate::collective::team::Team;
use crate::collective::tree::Group;

impl<T: Team> Visit<'_, T> {
    /// With a `root`, only that has an `output`. It folds the posts of the top itself.
    pub(super) async fn reduce_by_leaders(
        &self,
        kernel: Option<Kernel>,
        input: Part<'_>,
        root: Option<usize>,
        output: Option<Part<'_>>,
    ) -> Result<()> {
        let (rank, len, tree) = (self.team.rank(), input.len(), &self.plan.tree);
        let (led, mut value) = (tree.led_by(rank), input);
        for group in led {
            let partial = self.turn.spare().slice(0, len);
            self.fold_children(group, kernel, value, partial).await?;
            value = partial;
        }
        let (above, is_at_top) = (&tree.0[led.len()], led.len() + 1 == tree.0.len());
        value.copy_to(self.claim(0, len).await?);
        match if is_at_top { root } else { Some(above.ranks.start) } {
            Some(reader) => self.turn.publish(0, [len; 2], (reader..reader + 1).into()),
            None => self.turn.publish_for_few(0, [len; 2], &above.leaders),
        }
        let Some(output) = output.map(|output| output.slice(0, len)) else { return Ok(()) };
        if is_at_top || root.is_some() {
            self.fold_children(tree.top(), kernel, value, output).await?;
        } else {
            let posts = self.await_alike(1, once(above.ranks.start), len).await?;
            posts.part(above.ranks.start, len).copy_to(output);
        }
        self.turn.note_all_at(0);
        if let (Some(highest), None) = (led.last(), root) {
            output.copy_to(self.claim(1, len).await?);
            self.turn.publish(1, [len; 2], highest.ranks.clone().into());
        }
        Ok(())
    }

    /// Combines what the leaders of a group's children have posted. If this rank is one, it has its `own` value.
    #[inline(always)]
    async fn fold_children(&self, group: &Group, kernel: Option<Kernel>, own: Part<'_>, out: Part<'_>) -> Result<()> {
        let (rank, leaders) = (self.team.rank(), group.leaders.iter().copied());
        let posts = self.await_alike(0, leaders.clone(), own.len()).await?;
        if let Some(kernel) = kernel {
            let operands = leaders.map(|leader| if leader == rank { own } else { posts.part(leader, own.len()) });
            group.fold.apply_to_short(kernel, operands, self.turn.spare().rest(SLOT), out);
        }
        Ok(())
    }
}
