use std::env;
use std::path::Path;

use pmix_safe::{App, Client, Error, Info, Key, Proc, Scope, keys};

use crate::{job, this_test, with_client};

#[test]
fn job_and_node_data_agree() {
    with_client(3, |client| {
        let me = client.me();
        assert_eq!(me.rank.to_string(), env::var("PMIX_RANK").unwrap());
        assert_eq!((client.job_size().unwrap(), client.local_ranks().unwrap()), (3, vec![0, 1, 2]));
        let of_job = [keys::LOCAL_SIZE, keys::NUM_NODES].map(|key| client.get(&client.job(), key).unwrap());
        assert_eq!(of_job, [3, 1]);
        assert_eq!(client.get(&client.peer(2), keys::LOCAL_RANK).unwrap(), 2);
        assert_eq!(client.get(me, keys::APPNUM).unwrap(), 0);
        assert_eq!(client.get_cached(me, keys::PARENT_ID).unwrap(), None);

        let host = client.get(me, keys::HOSTNAME).unwrap();
        assert_eq!(client.nodes(&me.namespace).unwrap(), [&*host]);
        assert_eq!(client.procs_on(&host, &me.namespace).unwrap(), [0, 1, 2].map(|rank| client.peer(rank)));
    });
}

#[test]
fn a_spawned_job_connects_to_its_parent() {
    const REPORT: Key<String> = Key::new("test.report");
    job(1, || {
        let (client, nothing) = (Client::init().unwrap(), Info::new());
        let parent = client.get_cached(client.me(), keys::PARENT_ID).unwrap();
        let both = match &parent {
            Some(parent) => [Proc::all(&parent.namespace), client.job()],
            None => {
                let app =
                    App::new(env::current_exe().unwrap()).args(this_test()).env("ROLE", "a=b").current_dir("/usr");
                [client.job(), client.spawn(&[app.count(2)], &nothing).unwrap()]
            }
        };
        if parent.is_some() {
            assert_eq!(env::current_dir().unwrap(), Path::new("/usr"));
            client.put(Scope::Global, REPORT, env::var("ROLE").unwrap()).unwrap();
            client.commit().unwrap();
        }
        client.connect(&both, &nothing).unwrap();
        assert_eq!(both.each_ref().map(|job| client.get(job, keys::JOB_SIZE).unwrap()), [1, 2]);
        assert_eq!(client.get(&Proc::new(&both[1].namespace, 1), REPORT).unwrap(), "a=b");
        client.disconnect(&both, &nothing).unwrap();
    });
}

#[test]
fn a_bad_app_is_refused() {
    with_client(1, |client| {
        let app = App::new("true");
        let bad = [App::new(""), app.clone().count(0), app.clone().env("A=B", ""), app.clone().args(["\0"])];
        for apps in bad.chunks(1).chain([&[][..], &[app.current_dir("")]]) {
            assert!(matches!(client.spawn(apps, &Info::new()), Err(Error::Invalid { .. })), "{apps:?}");
        }
    });
}
