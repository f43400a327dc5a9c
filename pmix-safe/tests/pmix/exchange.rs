use pmix_safe::{Error, Info, Key, Persistence, Proc, Range, Scope, Status, Value, keys};

use crate::with_client;

const NUMBER: Key<u32> = Key::new("test.number");

fn samples(rank: u32) -> Vec<Value> {
    let scalars = [
        Value::Bool(true),
        Value::U8(200),
        Value::U16(60_000),
        Value::U32(u32::MAX - rank),
        Value::U64(u64::MAX),
        Value::Size(1 << 40),
        Value::I8(-100),
        Value::I16(-30_000),
        Value::I32(i32::MIN),
        Value::I64(i64::MIN),
        Value::F32(0.5),
        Value::F64(-2.25),
        Value::String(format!("grüße from {rank}")),
        Value::Bytes(vec![0, 255, rank as u8]),
        Value::Rank(rank),
        Value::Proc(Proc::new("n".repeat(255), rank)),
        Value::Status(Status::TIMEOUT),
        Value::Range(Range::Session),
        Value::Persistence(Persistence::FirstRead),
    ];
    let arrays = scalars.clone().map(|value| Value::Array(vec![value; 3]));
    let inner = Info::new().require(NUMBER, rank);
    let edges = [
        Value::Info(Info::new().with(Key::<Info>::new("inner"), inner).with(Key::<String>::new("text"), "x")),
        Value::Info(Info::new()),
        Value::Array(Vec::new()),
        Value::String(String::new()),
        Value::Bytes(Vec::new()),
        // PMIx compresses a string of this length.
        Value::String("long ".repeat(20_000)),
        Value::Bytes(vec![7; 100_000]),
    ];
    [&scalars[..], &arrays, &edges].concat()
}

fn every_type_arrives(collect: bool) {
    with_client(2, |client| {
        let name = |index| format!("test.{index}");
        for (index, value) in samples(client.me().rank).into_iter().enumerate() {
            client.put(Scope::Global, Key::<Value>::new(&name(index)), value).unwrap();
        }
        client.commit().unwrap();
        client.fence(collect).unwrap();
        for rank in 0..2 {
            for (index, value) in samples(rank).into_iter().enumerate() {
                assert_eq!(client.get(&client.peer(rank), Key::<Value>::new(&name(index))).unwrap(), value);
            }
        }
    });
}

#[test]
fn every_type_arrives_with_a_collecting_fence() {
    every_type_arrives(true);
}

#[test]
fn every_type_arrives_on_demand() {
    every_type_arrives(false);
}

#[test]
fn a_fence_waits_for_its_members_only() {
    with_client(3, |client| {
        let (pair, nothing) = ([client.peer(0), client.peer(1)], Info::new());
        // Rank 1 cannot enter the fence of all until rank 0 has looked at it.
        let all = (client.me().rank != 1).then(|| client.start_fence(&[], &nothing).unwrap());
        if client.me().rank == 0 {
            assert!(!all.as_ref().unwrap().is_done());
        }
        if client.me().rank < 2 {
            client.start_fence(&pair, &nothing).unwrap().wait().unwrap();
        }
        all.unwrap_or_else(|| client.start_fence(&[], &nothing).unwrap()).wait().unwrap();
    });
}

#[test]
fn threads_share_a_client() {
    with_client(1, |client| {
        std::thread::scope(|scope| {
            for number in 0..4u32 {
                let client = client.clone();
                scope.spawn(move || {
                    let name = format!("test.thread.{number}");
                    client.put(Scope::Global, Key::<u32>::new(&name), number).unwrap();
                    assert_eq!(client.get(client.me(), Key::<u32>::new(&name)).unwrap(), number);
                });
            }
        });
    });
}

#[test]
fn bad_input_is_an_error() {
    with_client(1, |client| {
        let refused = |result: Result<(), Error>, why: &str| {
            assert!(
                matches!(&result, Err(error @ Error::Invalid { .. }) if error.to_string().contains(why)),
                "{result:?}"
            );
        };
        let put = |name: &str, value: Value| client.put(Scope::Global, Key::<Value>::new(name), value);
        for name in ["", "a\0b", &"k".repeat(512)] {
            refused(put(name, 1.into()), "1 to 511 bytes");
        }
        refused(put("pmix.hname", 1.into()), "reserved");
        refused(put("key", Value::String("a\0b".into())), "NUL");
        refused(put("key", Value::Array(vec![1u8.into(), 1u16.into()])), "one type");
        refused(put("key", Value::Array(vec![Value::Array(vec![])])), "not an array");
        refused(put("key", Value::Unsupported(31)), "not kept");
        let forged = Info::new().with(Key::<u64>::new(keys::HOSTNAME.name()), 1u64);
        refused(client.get_with(client.me(), NUMBER, &forged).map(drop), "reserved");
        refused(client.get(&Proc::all("n".repeat(256)), NUMBER).map(drop), "1 to 255");
        refused(client.publish(&Info::new()), "no key");
        refused(client.connect(&[], &Info::new()), "must include this process");

        assert_eq!(client.get_cached(client.me(), NUMBER).unwrap(), None);
        put(NUMBER.name(), Value::I32(-1)).unwrap();
        let error = client.get(client.me(), NUMBER).unwrap_err();
        assert_eq!(error.to_string(), "test.number holds I32(-1), which is not a u32");
        put(&"k".repeat(511), 1.into()).unwrap();
    });
}

#[test]
fn a_published_value_is_found_until_it_is_withdrawn() {
    with_client(2, |client| {
        let nothing = Info::new();
        assert_eq!(client.lookup(NUMBER, &nothing).unwrap(), None);
        client.fence(false).unwrap();
        if client.me().rank == 1 {
            client.publish(&Info::new().with(NUMBER, 42u32).with(keys::PERSISTENCE, Persistence::Session)).unwrap();
        }
        assert_eq!(client.lookup(NUMBER, &Info::new().with(keys::WAIT, 1)).unwrap(), Some((client.peer(1), 42)));
        client.fence(false).unwrap();
        if client.me().rank == 1 {
            client.unpublish(NUMBER, &nothing).unwrap();
        }
        client.fence(false).unwrap();
        assert_eq!(client.lookup(NUMBER, &nothing).unwrap(), None);
    });
}
