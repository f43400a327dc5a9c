use std::time::{Duration, UNIX_EPOCH};

use pmix_safe::{EnvVar, Error, Info, Key, LinkState, List, ProcState, Rank, Scope, Value, keys};

use crate::with_client;

#[test]
fn the_launcher_lists_jobs_and_processes() {
    with_client(2, |client| {
        let (me, nothing) = (client.me(), Info::new());
        client.fence(false).unwrap();
        let jobs = client.start_query(keys::QUERY_NAMESPACES, &nothing).unwrap();
        let table = client.query(keys::QUERY_PROC_TABLE, &Info::new().with(keys::NSPACE, &me.namespace)).unwrap();
        assert!(jobs.wait().unwrap().contains(&me.namespace));
        assert_eq!(table.iter().map(|row| row.proc.clone()).collect::<Vec<_>>(), [client.peer(0), client.peer(1)]);
        let row = &table[me.rank as usize];
        assert_eq!(
            (row.pid.cast_unsigned(), &row.host),
            (std::process::id(), &client.get(me, keys::HOSTNAME).unwrap())
        );
        assert!(row.state < ProcState::TERMINATED && !row.executable.is_empty(), "{row:?}");
        assert!(client.query(keys::QUERY_STABLE_ABI_VERSION, &nothing).unwrap().contains('.'));
    });
}

#[test]
fn a_query_that_has_no_answer_is_an_error() {
    with_client(1, |client| {
        let unknown = client.query(Key::<Value>::new("test.unknown"), &Info::new()).unwrap_err();
        assert!(unknown.status().is_some(), "{unknown}");
        let bare_rank = client.query(keys::QUERY_MEMORY_USAGE, &Info::new().with(keys::RANK, 0));
        assert!(matches!(bare_rank, Err(Error::Invalid { .. })));
    });
}

#[test]
fn attributes_have_their_types() {
    with_client(2, |client| {
        let me = client.me();
        assert_eq!(client.get(me, keys::GLOBAL_RANK).unwrap(), Rank(me.rank));
        assert_eq!(client.get(&client.job(), keys::LOCALLDR).unwrap(), Rank(0));
        let values: [Value; 6] = [
            (UNIX_EPOCH + Duration::from_secs(1 << 33)).into(),
            EnvVar::new("PATH", "/bin").into(),
            ProcState::RUNNING.into(),
            LinkState::UP.into(),
            Scope::Remote.into(),
            List::from([client.peer(0), client.job()]).into(),
        ];
        let names = ["a", "b", "c", "d", "e", "f"].map(Key::<Value>::new);
        names.iter().zip(&values).for_each(|(&key, value)| client.put(Scope::Global, key, value.clone()).unwrap());
        client.commit().unwrap();
        client.fence(true).unwrap();
        assert_eq!(names.map(|key| client.get(&client.peer(1 - me.rank), key).unwrap()), values);
    });
}

#[test]
fn directives_that_would_corrupt_memory_are_refused() {
    with_client(1, |client| {
        let bad = [
            Info::new().with(keys::GET_POINTER_VALUES, true),
            Info::new().with(keys::GET_STATIC_VALUES, true),
            Info::new().with(keys::TOPOLOGY2, 1u64),
            Info::new().with(keys::GROUP_INFO, Info::new()),
            Info::new().with(keys::EVENT_CUSTOM_RANGE, []),
        ];
        for directives in bad {
            assert!(matches!(client.get_with(&client.job(), keys::JOB_SIZE, &directives), Err(Error::Invalid { .. })));
        }
    });
}
