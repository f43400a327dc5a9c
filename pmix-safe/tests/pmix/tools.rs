//! Each tool is a child of the job's one process, so it sees only the launcher that the test started.

use std::env;
use std::process::Command;

use pmix_safe::{App, Client, Error, Info, Key, Range, Scope, Server, Status, Tool, keys};

use crate::{against_launcher, shown, this_test, with_client};

/// Runs `body` in a process that is no client, with the launcher's process id and the job's name.
fn beside_a_job(body: impl FnOnce(u32, &str)) {
    if let (Ok(pid), Ok(job)) = (env::var("LAUNCHER"), env::var("JOB")) {
        body(pid.parse().unwrap(), &job);
        return println!("checked");
    }
    with_client(1, |client| {
        assert!(matches!(Tool::detached(), Err(Error::ToolNotAlone)));
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec $TOOL_WRAPPER "$@""#, "sh"]).arg(env::current_exe().unwrap()).args(this_test());
        env::vars().filter(|(name, _)| name.starts_with("PMIX_")).for_each(|(name, _)| _ = command.env_remove(name));
        command.env("URI", env::var("PMIX_SERVER_URI4").unwrap());
        command.env("LAUNCHER", std::os::unix::process::parent_id().to_string()).env("JOB", &client.me().namespace);
        command.envs(against_launcher(client).is_gt().then_some(("TOOL_IS_NEWER", "")));
        let output = command.output().unwrap();
        assert!(output.status.success() && shown(&output).contains("checked"), "{}", shown(&output));
    });
}

/// A server does not let in a tool of a later major version. That must be an error, and ends the test.
fn admitted<T>(result: pmix_safe::Result<T>) -> Option<T> {
    (result.is_ok() || env::var_os("TOOL_IS_NEWER").is_none()).then(|| result.unwrap())
}

fn sees(tool: &Client, job: &str) -> bool {
    let fresh = Info::new().with(keys::QUERY_REFRESH_CACHE, true);
    tool.query(keys::QUERY_NAMESPACES, &fresh).is_ok_and(|jobs| jobs.contains(&job.into()))
}

#[test]
fn a_tool_sees_the_job_and_starts_another() {
    beside_a_job(|pid, job| {
        let Some(tool) = admitted(Tool::connect(&Server::Pid(pid))) else { return };
        assert!(sees(&tool, job));
        assert_eq!(tool.servers().unwrap().len(), 1);
        assert_eq!(tool.query(keys::QUERY_PROC_TABLE, &Info::new().with(keys::NSPACE, job)).unwrap().len(), 1);
        assert_ne!(tool.spawn(&[App::new("true")], &Info::new()).unwrap().namespace, job);
        tool.finalize().unwrap();
        assert!(matches!(Tool::connect(&Server::Only), Err(Error::ToolNotAlone)));
    });
}

#[test]
fn a_detached_tool_attaches_and_leaves() {
    beside_a_job(|_, job| {
        let tool = Tool::detached().unwrap();
        assert!(tool.servers().unwrap().is_empty() && !sees(&tool, job));
        tool.attach(&Server::File(env::temp_dir().join("missing"))).unwrap_err();
        let Some(server) = admitted(tool.attach(&Server::Only)) else { return };
        assert!(tool.servers().unwrap() == [server.clone()] && sees(&tool, job));
        assert!(matches!(tool.set_server(tool.me()), Err(Error::Invalid { .. })));
        tool.detach(&server).unwrap();
        assert!(tool.servers().unwrap().is_empty() && !sees(&tool, job));
    });
}

#[test]
fn a_tool_without_a_server_fails_the_calls_of_a_client() {
    beside_a_job(|_, job| {
        const WORD: Key<u32> = Key::new("test.word");
        let (tool, nothing) = (Tool::detached().unwrap(), Info::new());
        tool.put(Scope::Global, WORD, 1u32).unwrap();
        let results = [
            tool.commit(),
            tool.fence(true),
            tool.publish(&Info::new().with(WORD, 1u32)),
            tool.connect(&[tool.job()], &nothing),
            tool.group("test.group", &[tool.job()], &nothing).map(drop),
            tool.spawn(&[App::new("true")], &nothing).map(drop),
            tool.signal(job, 0),
            tool.heartbeat(),
        ];
        assert!(results.iter().all(Result::is_err), "{results:?}");
        tool.notify(Status::application(0), Range::Process, &nothing).unwrap();
        assert!(!tool.topology().unwrap().cpuset().is_empty());
    });
}

#[test]
fn a_server_that_is_not_there_is_an_error() {
    beside_a_job(|_, _| {
        let error = Tool::connect(&Server::Pid(std::process::id())).unwrap_err();
        assert!(error.to_string().starts_with("PMIx_tool_init failed"), "{error}");
        assert!(matches!(Tool::detached(), Err(Error::ToolNotAlone)));
    });
}

#[test]
fn a_uri_names_a_server_and_rules_out_other_ways() {
    beside_a_job(|pid, job| {
        let Some(tool) = admitted(Tool::connect(&Server::Uri(env::var("URI").unwrap()))) else { return };
        assert!(sees(&tool, job));
        assert!(matches!(tool.attach(&Server::Pid(pid)), Err(Error::Invalid { .. })));
        tool.detach(&tool.servers().unwrap()[0]).unwrap();
        tool.finalize().unwrap();
    });
}
