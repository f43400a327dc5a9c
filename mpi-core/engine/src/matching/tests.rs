//! The matcher against two plain lists that are searched from the front.

use proptest::prelude::*;

use super::{ANY_SOURCE, ANY_TAG, Envelope, Matcher, Recallable};

/// Serials repeat, as the numbers of requests do.
impl Recallable for usize {
    fn serial(&self) -> Option<i32> {
        Some((self % 50) as i32)
    }
}

#[derive(Clone, Debug)]
enum Event {
    Arrive(Envelope),
    Receive(Envelope),
    Probe(Envelope),
    CancelReceive(usize),
    RecallMessage(usize),
}

fn envelope(wild: bool) -> impl Strategy<Value = Envelope> {
    let field =
        move |any| prop_oneof![6 => 0..3, 2 => 0..40, 1 => Just(i32::MAX), 3 => Just(if wild { any } else { 0 })];
    (0..3u32, field(ANY_SOURCE), field(ANY_TAG)).prop_map(|(context, source, tag)| Envelope::new(context, source, tag))
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        8 => envelope(false).prop_map(Event::Arrive),
        8 => envelope(true).prop_map(Event::Receive),
        2 => envelope(true).prop_map(Event::Probe),
        1 => any::<usize>().prop_map(Event::CancelReceive),
        1 => any::<usize>().prop_map(Event::RecallMessage),
    ]
}

fn matches(pattern: Envelope, message: Envelope) -> bool {
    let field = |wanted: i32, found| wanted < 0 || wanted == found;
    pattern.context == message.context && field(pattern.source, message.source) && field(pattern.tag, message.tag)
}

proptest! {
    #![proptest_config(crate::seeded::config(200))]

    #[test]
    fn it_pairs_as_ordered_lists_would(
        backlog in prop::collection::vec(envelope(false).prop_map(Event::Arrive), 0..150),
        events in prop::collection::vec(event(), 0..400),
    ) {
        let (mut matcher, mut posted, mut unexpected) = (Matcher::<usize, usize>::default(), Vec::<(Envelope, usize, super::Posting)>::new(), Vec::<(Envelope, usize)>::new());
        for (id, event) in backlog.into_iter().chain(events).enumerate() {
            let oldest = |pattern| unexpected.iter().position(|&(message, _)| matches(pattern, message));
            match event {
                Event::Arrive(message) => {
                    let expected = posted.iter().position(|&(pattern, ..)| matches(pattern, message));
                    let at_once = matcher.withdraw_for(message, |&receive| (id % 3 > 0).then_some(receive));
                    let found = at_once.or_else(|| matcher.find_receive(message).map(|posting| matcher.withdraw(posting)));
                    prop_assert_eq!(found, expected.map(|index| posted.remove(index)).map(|(_, id, _)| id));
                    if found.is_none() {
                        matcher.keep(message, id);
                        unexpected.push((message, id));
                    }
                }
                Event::Receive(pattern) => {
                    prop_assert!(!matcher.can_post_fast(pattern.context) || oldest(pattern).is_none());
                    let (expected, found) = (oldest(pattern), matcher.take_message(pattern));
                    prop_assert_eq!(found, expected.map(|index| unexpected.remove(index)));
                    if found.is_none() {
                        posted.push((pattern, id, matcher.post(pattern, || id)));
                    }
                }
                Event::Probe(pattern) => {
                    let found = matcher.peek_message(pattern).map(|(envelope, &id)| (envelope, id));
                    prop_assert_eq!(found, oldest(pattern).map(|index| unexpected[index]));
                }
                Event::CancelReceive(pick) if !posted.is_empty() => {
                    let (_, id, posting) = posted.remove(pick % posted.len());
                    prop_assert_eq!(matcher.withdraw(posting), id);
                }
                Event::RecallMessage(pick) if !unexpected.is_empty() => {
                    let (envelope, id) = unexpected.remove(pick % unexpected.len());
                    prop_assert_eq!(matcher.recall_message(envelope, id.serial().unwrap(), |&each| each == id), Some(id));
                }
                _ => {}
            }
            prop_assert_eq!(matcher.has_posted(1), posted.iter().any(|(pattern, ..)| pattern.context == 1));
        }
    }
}

/// Counts how often the matcher looks at a message.
struct Counted<'a>(i32, &'a std::cell::Cell<usize>);

impl Recallable for Counted<'_> {
    fn serial(&self) -> Option<i32> {
        self.1.set(self.1.get() + 1);
        Some(self.0)
    }
}

#[test]
fn recalling_the_newest_first_looks_at_each_message_a_few_times() {
    const MESSAGES: i32 = 5000;
    let (looks, mut matcher) = (std::cell::Cell::new(0), Matcher::<(), Counted<'_>>::default());
    (0..MESSAGES).for_each(|serial| matcher.keep(Envelope::default(), Counted(serial, &looks)));
    assert!((0..MESSAGES).rev().all(|serial| matcher.recall_message(Envelope::default(), serial, |_| true).is_some()));
    assert!(looks.get() < 4 * MESSAGES as usize, "{} looks", looks.get());
}
