//! Jobs beside another user and in a control group, and installing for the system. These need root.

use mpi_tests::{Job, program};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io, process};

use crate::packages::{DEMO, run_in, with_packages};

#[test]
fn the_debian_package_is_an_alternative_for_mpi() {
    let script = format!(
        r#"mkdir changes && mount -t tmpfs changes changes
        for top in usr etc var; do
            mkdir changes/$top changes/$top.work
            mount -t overlay system -o lowerdir=/$top,upperdir=changes/$top,workdir=changes/$top.work /$top
        done
        export PATH=/usr/sbin:/usr/bin; before=$(realpath /usr/bin/mpicc /usr/bin/mpiexec)
        dpkg --no-triggers -i keel-mpi_*.deb; [ "$(realpath /usr/bin/mpicc /usr/bin/mpiexec)" = "$before" ]
        update-alternatives --set mpi /usr/bin/mpicc.keel; update-alternatives --set mpirun /usr/bin/mpirun.keel
        realpath /usr/bin/mpifort >&3; {DEMO}
        zgrep -q 'Keel MPI' /usr/share/man/man1/mpicc.1.gz
        dpkg --no-triggers -r keel-mpi; [ "$(realpath /usr/bin/mpicc /usr/bin/mpiexec)" = "$before" ]"#
    );
    assert_eq!(run_in(&[], &with_packages("debian"), &script), ["/usr/lib/keel-mpi/bin/mpicc", "answer: correct"]);
}

#[test]
fn a_rank_of_another_user_cannot_join() {
    let outcome = Job::new(program("surroundings/private.c").build(), 3).arg("2").run();
    outcome.fails(16, &["rank 2", "shared memory", "one user"]);
}

#[test]
fn another_user_can_neither_open_the_memory_nor_ask_for_it() {
    Job::new(program("surroundings/other_user.c").build(), 2).isolated().run().passes();
}

/// A new group inside this process's own, with a quota of one CPU. It goes when it is dropped.
fn group_with_quota() -> Option<Group> {
    fs::read_to_string("/proc/self/cgroup").ok()?.lines().find_map(|line| {
        let (controllers, own) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "cpu.max"),
            _ if controllers.split(',').any(|name| name == "cpu") => ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
            _ => return None,
        };
        let parent = Some(Path::new(root).join(own)).filter(|parent| parent.join("cgroup.procs").exists())?;
        let group = Group(parent.join(format!("keel-test-{}", process::id())));
        fs::create_dir(&group.0).ok()?;
        // A new group's period is 100 ms.
        fs::write(group.0.join(file), "100000").ok().map(|()| group)
    })
}

struct Group(PathBuf);

impl Drop for Group {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}

#[test]
fn ranks_take_turns_under_a_real_cpu_quota() {
    let Some(group) = group_with_quota() else {
        // Unlike eprintln, this gets past the harness.
        let why = "this machine lets us make no cgroup with a CPU quota, so surroundings.rs tests its files alone";
        return writeln!(io::stderr(), "{why}").unwrap();
    };
    // The group's statistics cannot show that the job was in it, since that may end within one period.
    let enter = format!("echo $$ >'{0}' && grep -qx $$ '{0}' || exit 97", group.0.join("cgroup.procs").display());
    Job::new(program("surroundings/rationed.c").build(), 2).after("", &enter).run().passes();
}
