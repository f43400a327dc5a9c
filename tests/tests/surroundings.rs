//! Jobs on a host that gives them little.

use mpi_tests::{Job, program};

mpi_tests::programs! { "surroundings":
    bounded: on_2;
    private: on_3;
}

fn run_after(options: &str, preparation: &str) {
    Job::new(program("surroundings/plain.c").build(), 3).after(options, preparation).run().passes();
}

#[test]
fn dev_shm_may_be_tiny() {
    run_after("--map-root-user --mount", "mount -t tmpfs -o size=4k tiny /dev/shm");
}

#[test]
fn dev_shm_and_home_may_be_read_only() {
    run_after("--map-root-user --mount", "mount -t tmpfs -o ro fixed /dev/shm && export HOME=/dev/shm TMPDIR=/dev/shm");
}

#[test]
fn an_ordinary_user_needs_no_capability() {
    run_after("--map-user=1000 --map-group=1000", "grep -q 'CapEff:.0*$' /proc/self/status");
}

#[test]
fn a_low_soft_limit_on_open_files_is_raised() {
    Job::new(program("surroundings/low_soft_limit.c").build(), 3).run().passes();
}

#[test]
fn a_lack_of_descriptors_or_memory_is_named() {
    let starved = program("surroundings/starved.c").build();
    Job::singleton(&starved).arg("descriptors").run().fails(16, &["MPI_Init", "ulimit -n"]);
    Job::new(&starved, 3).arg("memory").run().fails(39, &["MPI_Win_allocate", "memory"]);
}

/// It needs no right to a real cgroup, as `privileged.rs` does.
#[test]
fn the_files_of_a_cpu_quota_are_heeded() {
    let preparation = "mount -t tmpfs groups /sys/fs/cgroup && cd /sys/fs/cgroup && echo 100000 100000 >cpu.max &&
        mkdir cpu && echo 100000 | tee cpu/cpu.cfs_quota_us >cpu/cpu.cfs_period_us";
    Job::new(program("surroundings/rationed.c").build(), 2)
        .after("--map-root-user --mount", preparation)
        .run()
        .passes();
}

#[test]
fn a_window_is_bounded_by_the_memory_of_the_control_group() {
    let preparation = "mount -t tmpfs groups /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory &&
        echo 1000000 | tee memory.max memory/memory.limit_in_bytes >memory/memory.memsw.limit_in_bytes && echo 0 >memory.swap.max";
    let job = Job::new(program("network/traffic.c").build(), 2).arg("none");
    let job = job.after("--map-root-user --mount --net", &format!("ip link set lo up && {preparation}"));
    job.run().fails(39, &["MPI_Win_allocate", "1000000 bytes", "control group"]);
}

#[test]
fn ranks_in_pid_namespaces_of_their_own_share_memory() {
    for name in ["surroundings/plain.c", "point_to_point/modes.c", "one_host/shared_window.c"] {
        let job = Job::new(program(name).build(), 3).under(&["unshare", "--pid", "--fork", "--mount-proc"]);
        job.after("--map-root-user", "true").run().passes();
    }
}

#[test]
fn a_rank_of_pals_is_not_a_job_of_its_own() {
    let job = || Job::singleton(program("surroundings/plain.c").build()).env("PALS_RANKID", "0");
    job().run().fails(16, &["PALS_RANKID", "--pmi=pmix"]);
    job().env("PMI_SIZE", "1").run().passes();
}

#[test]
fn objects_past_their_limit_are_refused() {
    Job::singleton(program("surroundings/too_many.c").build()).run().passes();
}

#[test]
fn closed_standard_streams_stay_closed() {
    for when in ["before", "after"] {
        let job = || Job::new(program("surroundings/closed_streams.c").build(), 3).arg(when);
        job().run().passes();
        job().over("own").run().passes();
        job().over("tcp").run().passes();
    }
}
