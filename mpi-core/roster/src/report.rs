//! What ranks say that they wait for, and the report that is made of it.

use std::collections::HashMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

/// The most bytes of an encoded [`Statement`] that are kept.
pub const MAX_STATEMENT: usize = 1528;
/// A report has at most this many lines of ranks, of remarks and of ranks in a cycle.
const MOST_LINES: usize = 24;

/// What one rank waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statement {
    /// The call and its arguments, in one line.
    pub text: String,
    /// The rank that has to act, if it is a certain one.
    pub awaited: Option<u32>,
    /// In a collective: a number that stands for the communicator, and its size.
    pub collective: Option<(u64, u32)>,
    /// A likely cause, in one line; or nothing.
    pub remark: String,
}

impl Statement {
    /// A statement with only a text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Its bytes, of which the last may be cut off.
    pub fn encode(&self) -> Vec<u8> {
        let awaited = self.awaited.map_or(String::new(), |rank| rank.to_string());
        let collective = self.collective.map_or(String::new(), |(comm, size)| format!("{comm} {size}"));
        [awaited.as_str(), &collective, &self.text.replace('\n', " "), &self.remark].join("\n").into()
    }

    /// The statement that has these bytes.
    pub fn decode(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.splitn(4, '\n');
        let [awaited, collective, text, remark] = [(); 4].map(|()| lines.next().unwrap_or_default());
        let collective = collective.split_once(' ').and_then(|(comm, size)| comm.parse().ok().zip(size.parse().ok()));
        Self { text: text.into(), awaited: awaited.parse().ok(), collective, remark: remark.into() }
    }
}

/// As in "ranks 0-3, 7". They are in their order.
pub fn name_ranks(ranks: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let mut ranges: Vec<_> = ranks.chunk_by(|one, next| one + 1 == *next).map(range).collect();
    if ranges.len() > MOST_LINES {
        ranges.splice(MOST_LINES.., [format!("... ({} in all)", ranks.len())]);
    }
    format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, ranges.join(", "))
}

/// Ranks that each wait for the next, and the last for the first.
fn cycle(statements: &[Statement]) -> Option<Vec<usize>> {
    let next = |&rank: &usize| statements[rank].awaited.map(|it| it as usize).filter(|&it| it < statements.len());
    let mut is_visited = vec![false; statements.len()];
    (0..statements.len()).find_map(|start| {
        let mut path = Vec::new();
        for rank in std::iter::successors(Some(start), next) {
            if std::mem::replace(&mut is_visited[rank], true) {
                return path.iter().position(|&each| each == rank).map(|first| path.split_off(first));
            }
            path.push(rank);
        }
        None
    })
}

/// Whether all the members of some communicator wait in collectives on it. Collectives that match would go on.
fn has_mismatch(statements: &[Statement]) -> bool {
    let mut counts = HashMap::new();
    statements
        .iter()
        .filter_map(|statement| statement.collective)
        .any(|(comm, size)| *counts.entry(comm).and_modify(|count| *count += 1).or_insert(1) == size)
}

/// The lines that follow the first of a message, from the statement of each rank in turn.
/// Only a job that `is_stuck` has a cycle or a mismatch to blame; in any other, they may be about to end.
pub fn report(statements: &[Statement], is_stuck: bool) -> String {
    let (mut states, mut places) = (Vec::<(&str, Vec<usize>)>::new(), HashMap::new());
    for (rank, statement) in statements.iter().enumerate() {
        let place = *places.entry(&statement.text).or_insert(states.len());
        states.extend((place == states.len()).then(|| (statement.text.as_str(), Vec::new())));
        states[place].1.push(rank);
    }
    let mut lines: Vec<_> =
        states.iter().take(MOST_LINES).map(|(text, ranks)| format!("{}: {text}", name_ranks(ranks))).collect();
    if let Some(rest @ [_, ..]) = states.get(MOST_LINES..) {
        lines.push(format!("... and {} more ranks", rest.iter().map(|(_, ranks)| ranks.len()).sum::<usize>()));
    }
    if is_stuck && has_mismatch(statements) {
        lines.push(
            "Mismatched collectives: the ranks of a communicator differ in the call, the root or the size.".into(),
        );
    } else if let Some(ranks) = cycle(statements).filter(|_| is_stuck) {
        let mut line = String::from("The cycle:");
        ranks.iter().take(MOST_LINES).for_each(|rank| _ = write!(line, " rank {rank} ->"));
        lines.push(format!("{line}{} rank {}", if ranks.len() > MOST_LINES { " ... ->" } else { "" }, ranks[0]));
    }
    let remarks = statements.iter().enumerate().filter(|(_, statement)| !statement.remark.is_empty());
    lines.extend(remarks.take(MOST_LINES / 4).map(|(rank, statement)| format!("Rank {rank} {}.", statement.remark)));
    lines.iter().flat_map(|line| ["\n      ", line]).collect()
}

#[cfg(test)]
mod tests {
    use super::{Statement, report};

    fn waiting(text: &str, awaited: u32) -> Statement {
        Statement { awaited: Some(awaited), ..Statement::new(text) }
    }

    #[test]
    fn like_ranks_share_a_line_and_the_cycle_leaves_out_those_that_only_lead_to_it() {
        let statements = [waiting("a", 1), waiting("a", 2), waiting("b", 3), waiting("a", 2)];
        let lines = ["ranks 0-1, 3: a", "rank 2: b", "The cycle: rank 2 -> rank 3 -> rank 2"];
        assert_eq!(report(&statements, true), lines.map(|line| format!("\n      {line}")).concat());
    }

    #[test]
    fn the_report_of_a_large_ring_is_short() {
        let statements: Vec<_> = (0..5000).map(|rank| waiting(&rank.to_string(), (rank + 1) % 5000)).collect();
        let text = report(&statements, true);
        assert!(text.len() < 2000 && text.contains("4976 more ranks") && text.ends_with("... -> rank 0"), "{text}");
    }

    #[test]
    fn a_statement_reads_back() {
        let statement = Statement { collective: Some((7, 3)), remark: "r".into(), ..waiting("t", 2) };
        assert_eq!(Statement::decode(&statement.encode()), statement);
    }
}
