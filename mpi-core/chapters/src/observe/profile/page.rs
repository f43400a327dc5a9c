//! The page of a job: one file of HTML and SVG, with no script. Maud escapes every name that goes into it.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::job::{Profile, Rank};
use super::record::Totals;
use super::summary::{bytes, percent, seconds};
use super::timeline::{BINS, Bin};

const MOST_CALLS: usize = 40;
const MOST_AWAITED: usize = 8;
/// The room for the names of rows, in a drawing's units.
const MARGIN: f64 = 90.0;
const WIDTH: f64 = 1000.0;

fn round(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

fn rectangle(class: &str, [x, y, width, height]: [f64; 4]) -> Markup {
    html! {
        @if round(width) > 0.0 && round(height) > 0.0 {
            rect class=(class) x=(round(x)) y=(round(y)) width=(round(width)) height=(round(height)) {}
        }
    }
}

/// Waiting and moving data, side by side, as parts of some time.
fn bar(totals: Totals, whole: f64) -> Markup {
    let [waiting, all] = [totals.waited, totals.time].map(|part| 120.0 * part / whole.max(f64::MIN_POSITIVE));
    html! {
        svg width="120" height="10" {
            (rectangle("outside", [0.0, 0.0, 120.0, 10.0]))
            (rectangle("waiting", [0.0, 0.0, waiting, 10.0]))
            (rectangle("moving", [waiting, 0.0, all - waiting, 10.0]))
        }
    }
}

/// As in "4" or "16-31".
fn span(first: usize, count: usize) -> String {
    if count > 1 { format!("{first}-{}", first + count - 1) } else { first.to_string() }
}

impl Profile {
    fn calls_table(&self) -> Markup {
        let (calls, whole) = (self.costliest_calls(), self.measured());
        html! {
            table {
                tr { th.text { "Call" } th.text { "Site" } th {} th { "Time" } th { "Waiting" } th { "Calls" } th { "Bytes" } }
                @for line in calls.iter().take(MOST_CALLS) {
                    tr {
                        td.text { (line.function) }
                        td.text { (line.site) }
                        td { (bar(line.totals, calls[0].totals.time)) }
                        td { (percent(line.totals.time, whole)) }
                        td { (percent(line.totals.waited, whole)) }
                        td { (line.totals.calls) }
                        td { (bytes(line.totals.bytes)) }
                    }
                }
            }
            @if calls.len() > MOST_CALLS { p.note { (calls.len() - MOST_CALLS) " more take less time." } }
        }
    }

    fn awaited_table(&self) -> Markup {
        let waited = self.totals().waited;
        html! {
            table {
                tr { th { "Rank" } th.text { "Host" } th { "Share of all waiting" } th { "Its own time in MPI" } th {} }
                @for rank in self.awaited_ranks().iter().take(MOST_AWAITED) {
                    tr {
                        td { (rank.number) }
                        td.text { (rank.host) }
                        td { (percent(rank.blame, waited)) }
                        td { (percent(rank.totals.time, rank.measured)) }
                        td { (bar(rank.totals, rank.measured)) }
                    }
                }
            }
        }
    }

    /// The mean of some ranks, as columns that are filled from the bottom.
    fn timeline_row(&self, ranks: &[&Rank], top: f64, height: f64) -> Markup {
        let width = ranks[0].timeline.width;
        let mut sums = [Bin::default(); BINS];
        for (index, bin) in ranks.iter().flat_map(|rank| rank.timeline.bins().enumerate()) {
            sums[index] = Bin { waiting: sums[index].waiting + bin.waiting, moving: sums[index].moving + bin.moving };
        }
        let across = |time: f64| round(MARGIN + (WIDTH - MARGIN) * (time / self.lasted).min(1.0));
        let outline = |part: fn(&Bin) -> f32| {
            let steps = sums.iter().take((self.lasted / width).ceil() as usize).enumerate().map(|(index, sum)| {
                let (from, to) = (index as f64 * width, self.lasted.min((index + 1) as f64 * width));
                let share = f64::from(part(sum)) / (ranks.len() as f64 * (to - from));
                format!("V{}H{}", round(top + height * (1.0 - share.min(1.0))), across(to))
            });
            format!("M{MARGIN} {bottom}{}V{bottom}Z", steps.collect::<String>(), bottom = round(top + height))
        };
        html! {
            (rectangle("outside", [MARGIN, top, WIDTH - MARGIN, height]))
            path.moving d=(outline(|bin| bin.waiting + bin.moving)) {}
            path.waiting d=(outline(|bin| bin.waiting)) {}
        }
    }

    fn timeline(&self) -> Markup {
        let all: Vec<_> = self.ranks.iter().collect();
        // One slow rank would be lost in the mean of its row.
        let awaited =
            self.awaited_ranks().into_iter().take(if self.ranks_in_a_row() > 1 { MOST_AWAITED / 2 } else { 0 });
        let awaited: Vec<_> = awaited.collect();
        let rows: Vec<_> = awaited.chunks(1).chain(all.chunks(self.ranks_in_a_row())).collect();
        let pitch = (400.0 / rows.len() as f64).clamp(13.0, 36.0);
        let bottom = pitch * rows.len() as f64;
        html! {
            svg #timeline viewBox={ "0 0 " (WIDTH) " " (round(bottom + 20.0)) } role="img" aria-label="Each rank's share of time in MPI" {
                @for (index, ranks) in rows.iter().enumerate() {
                    @let (top, name) = (index as f64 * pitch, span(ranks[0].number, ranks.len()));
                    text x=(MARGIN - 8.0) y=(round(top + pitch / 2.0 + 3.0)) text-anchor="end" {
                        @if ranks.len() == 1 { "rank " } (name)
                    }
                    (self.timeline_row(ranks, top, pitch - 2.0))
                }
                @for (step, anchor) in [(0.0, "start"), (0.25, "middle"), (0.5, "middle"), (0.75, "middle"), (1.0, "end")] {
                    text x=(MARGIN + step * (WIDTH - MARGIN)) y=(round(bottom + 14.0)) text-anchor=(anchor) {
                        @if step == 0.0 { "0" } @else { (seconds(step * self.lasted)) }
                    }
                }
            }
        }
    }

    fn matrix(&self) -> Markup {
        const SIDE: f64 = 400.0;
        const EDGE: f64 = 40.0;
        let (each, most) = (self.ranks_in_a_row(), self.traffic.values().map(|cell| cell[1]).max().unwrap_or(0));
        let rows = self.size.div_ceil(each);
        let (pitch, name) = (SIDE / rows as f64, |row: usize| span(row * each, each.min(self.size - row * each)));
        let place = |row: usize| round(EDGE + row as f64 * pitch);
        html! {
            p.note { "From the rank on the left to the one above. The darkest is " (bytes(most)) ". Point at a cell for its figures." }
            svg #matrix viewBox={ "0 20 " (EDGE + SIDE + 15.0) " " (EDGE + SIDE - 20.0) } role="img" aria-label="Bytes from each rank to each other" {
                (rectangle("outside", [EDGE, EDGE, SIDE, SIDE]))
                @for row in (0..rows).step_by(rows.div_ceil(8)) {
                    text x=(round(place(row) + pitch / 2.0)) y=(EDGE - 6.0) text-anchor="middle" { (row * each) }
                    text x=(EDGE - 6.0) y=(round(place(row) + pitch / 2.0 + 4.0)) text-anchor="end" { (row * each) }
                }
                @for (&[from, to], &[messages, moved]) in &self.traffic {
                    @let shade = round(0.15 + 0.85 * moved as f64 / most.max(1) as f64);
                    rect.moving x=(place(to)) y=(place(from)) width=(round(pitch)) height=(round(pitch)) opacity=(shade) {
                        title { (name(from)) " to " (name(to)) ": " (bytes(moved)) " in " (messages) " messages" }
                    }
                }
            }
        }
    }

    fn sizes(&self) -> Markup {
        let both = [&self.message_sizes.0, &self.collective_sizes.0];
        let classes: std::collections::BTreeSet<u32> = both.iter().flat_map(|sizes| sizes.keys().copied()).collect();
        html! {
            table #sizes {
                tr { th { "At least" } th { "Messages" } th {} th { "Collectives" } th {} }
                @for bits in classes {
                    tr {
                        td { (bytes(1 << bits >> 1)) }
                        @for sizes in both {
                            @let (count, most) = (sizes.get(&bits).unwrap_or(&0), sizes.values().max().unwrap_or(&1));
                            td { @if *count > 0 { (count) } }
                            td { svg width="70" height="10" { (rectangle("moving", [0.0, 0.0, 70.0 * *count as f64 / *most as f64, 10.0])) } }
                        }
                    }
                }
            }
        }
    }

    /// `trace` is the name of the file beside it.
    pub(super) fn page(&self, trace: &str) -> String {
        let dropped = self.ranks.iter().map(|rank| rank.events.longest_dropped).fold(0.0, f64::max);
        let keys = [("waiting", "waiting"), ("moving", "moving data"), ("outside", "outside MPI")];
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "MPI profile of " (self.title()) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { (self.title()) }
                    @for line in self.findings() { p { (line) } }
                    h2 { "Timeline" }
                    p.note {
                        "The share of each moment that a rank is"
                        @for (class, words) in keys {
                            svg.key width="10" height="10" { (rectangle(class, [0.0, 0.0, 10.0, 10.0])) } " " (words)
                        }
                    }
                    (self.timeline())
                    h2 { "The costliest calls" }
                    (self.calls_table())
                    @if !self.awaited_ranks().is_empty() {
                        h2 { "Whom the others wait for" }
                        (self.awaited_table())
                    }
                    .beside {
                        section {
                            h2 { "Who sends to whom" }
                            @if self.traffic.is_empty() { p.note { "There are no messages and no one-sided calls." } }
                            @else { (self.matrix()) }
                        }
                        section { h2 { "Sizes" } (self.sizes()) }
                    }
                    h2 { "Single calls" }
                    p {
                        "Open " code { (trace) } " in Perfetto."
                        @if dropped > 0.0 { " It has the longest calls, and lacks some of up to " (seconds(dropped)) "." }
                    }
                }
            }
        };
        page.into_string()
    }
}
