//! Says how the parts of a collective differ, once their tally has shown that they do.

use std::collections::BTreeMap;

use super::part::{Flow, Part};
use crate::observe::check::finding::Finding;

/// A report lists so many different calls.
const MOST_LINES: usize = 12;

fn differ<'a, T: PartialEq>(parts: &'a [Part], term: impl Fn(&'a Part) -> Option<T>) -> bool {
    let mut terms = parts.iter().filter_map(term);
    terms.next().is_some_and(|first| terms.any(|term| term != first))
}

/// A finding with a line for the ranks that make the same call and do the same.
fn listing(headline: &'static str, parts: &[Part], deed: impl Fn(&Part) -> Option<String>) -> Finding {
    let mut alike = BTreeMap::<_, Vec<usize>>::new();
    for (part, deed) in parts.iter().filter_map(|part| Some((part, deed(part)?))) {
        alike.entry((&part.origin, deed)).or_default().push(part.rank as usize);
    }
    let mut alike: Vec<_> = alike.into_iter().collect();
    alike.iter_mut().for_each(|(_, ranks)| ranks.sort_unstable());
    // The few that differ from the rest must not be the ones that are left out.
    alike.sort_by_key(|(_, ranks)| (ranks.len(), ranks[0]));
    alike.truncate(MOST_LINES);
    alike.sort_by_key(|(_, ranks)| ranks[0]);
    alike.iter().fold(Finding::new(headline), |finding, ((origin, deed), ranks)| finding.by_ranks(ranks, origin, deed))
}

/// Those of some flows that have a member at their other end.
fn flows_with(flows: &[Flow], member: usize) -> &[Flow] {
    let rest = &flows[flows.partition_point(|flow| flow.members.end <= member)..];
    &rest[..rest.partition_point(|flow| flow.members.start <= member)]
}

/// A sender and a receiver whose flows differ, as `is_same` tells.
fn find_pair(parts: &[Part], is_same: fn(&Flow, &Flow) -> bool) -> Option<(usize, usize)> {
    let pairs = (0..parts.len()).flat_map(|from| (0..parts.len()).map(move |to| (from, to)));
    let differing = pairs.filter(|&(from, to)| {
        let (sent, received) = (flows_with(&parts[from].sends, to), flows_with(&parts[to].receives, from));
        sent.len() != received.len() || !sent.iter().zip(received).all(|(sent, received)| is_same(sent, received))
    });
    differing.min_by_key(|(from, to)| from == to)
}

fn of_pair(headline: &'static str, parts: &[Part], (from, to): (usize, usize), on: &str) -> Finding {
    let list = |flows: &[Flow]| match flows {
        [] => "nothing".into(),
        _ => flows.iter().map(|flow| flow.data.to_string()).collect::<Vec<_>>().join(" and "),
    };
    let (sender, receiver) = (&parts[from], &parts[to]);
    let (sent, received) = (list(flows_with(&sender.sends, to)), list(flows_with(&receiver.receives, from)));
    let (gives, takes) = match sender.is_uniform {
        true => (format!("reduces {sent}"), format!("reduces {received}")),
        false => {
            (format!("sends {sent} to rank {}", receiver.rank), format!("expects {received} from rank {}", sender.rank))
        }
    };
    Finding::new(headline).by(sender.rank, &sender.origin, &format!("{gives}{on}")).by(
        receiver.rank,
        &receiver.origin,
        &takes,
    )
}

/// Reports what is wrong with the parts, which are in the order of the members, of a call `on` some communicator. It
/// returns only if they still move the same bytes.
pub(super) fn report(parts: &[Part], on: &str) {
    if differ(parts, |part| Some(part.function())) {
        listing("mismatched collectives: the ranks make different calls", parts, |_| Some(on.trim_start().into()))
            .end_job("Make the same collective calls, in the same order, on all ranks of a communicator.");
    }
    if differ(parts, |part| part.root) {
        let deed = |part: &Part| Some(format!("has world rank {} as its root{on}", parts.get(part.root?)?.rank));
        listing("mismatched collectives: the ranks name different roots", parts, deed)
            .end_job("Name the same root on all.");
    }
    if let Some(pair) = find_pair(parts, |sent, received| sent.data.bytes == received.data.bytes) {
        of_pair("mismatched collectives: the counts or the types differ", parts, pair, on)
            .end_job("In a collective, each rank must expect exactly as much as is sent to it.");
    }
    if differ(parts, |part| part.counts) {
        let variant = |part: &Part| if part.counts == parts[0].counts { "has some counts" } else { "has others" };
        listing("mismatched collectives: the counts differ", parts, |part| Some(variant(part).into()))
            .end_job("Pass the same recvcounts on all ranks.");
    }
    if let Some(pair) = find_pair(parts, |sent, received| sent.data.matches(&received.data)) {
        of_pair("mismatched collectives: the types differ", parts, pair, on)
            .report("Use the same sequence of predefined types on both sides.");
    }
    if differ(parts, |part| part.detail.as_ref()) {
        let deed = |part: &Part| Some(format!("has {}{on}", part.detail.as_ref()?));
        listing("mismatched collectives: the operations or the assertions differ", parts, deed)
            .report("Pass the same on all ranks.");
    }
}
