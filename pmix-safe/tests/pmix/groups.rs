use pmix_safe::{Error, Info, Key, Scope};

use crate::{against_launcher, with_client};

#[test]
fn a_part_of_a_job_forms_numbered_groups() {
    const WORD: Key<u32> = Key::new("test.word");
    with_client(3, |client| {
        let (members, rank, nothing) = ([client.peer(0), client.peer(2)], client.me().rank, Info::new());
        if rank == 1 {
            return assert!(matches!(client.group("test.pair", &members, &nothing), Err(Error::Invalid { .. })));
        }
        if against_launcher(client).is_ne() {
            return assert!(matches!(client.group("test.pair", &members, &nothing), Err(Error::OtherVersion { .. })));
        }
        client.put(Scope::Global, WORD, rank).unwrap();
        client.commit().unwrap();
        let groups = ["test.first", "test.second"].map(|name| client.group(name, &members, &nothing).unwrap());
        assert_eq!((groups[0].name(), groups[0].members()), ("test.first", &members[..]));
        assert_ne!(groups[0].context_id().unwrap(), groups[1].context_id().unwrap());
        assert_eq!(client.get(&client.peer(2 - rank), WORD).unwrap(), 2 - rank);
        groups.into_iter().for_each(|group| group.destruct(&nothing).unwrap());
        let again = client.start_group("test.first", &members, &nothing).unwrap().wait().unwrap();
        again.start_destruct(&nothing).unwrap().wait().unwrap();
    });
}
