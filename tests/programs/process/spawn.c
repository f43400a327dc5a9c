/* Parents and children work as one communicator, whatever is made of it. A first argument names the children's host. */
#include "family.h"

static void share_window(MPI_Comm comm) {
    int *base, me = ASK(MPI_Comm_rank, comm), one = 1, old;
    MPI_Win win;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &base, &win);
    *base = 0;
    MPI_Barrier(comm);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, win);
    MPI_Win_unlock(0, win);
    MPI_Barrier(comm);
    if (me == 0) EQUAL(*base, ASK(MPI_Comm_size, comm));
    MPI_Win_free(&win);
}

static void work_together(MPI_Comm inter) {
    MPI_Comm all, part, again;
    MPI_Group group;
    exercise(inter);
    MPI_Intercomm_merge(inter, 0, &all);
    exercise(all);
    share_window(all);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part);
    exercise(part);
    MPI_Comm_group(all, &group);
    MPI_Comm_create_from_group(group, "family", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &again);
    EQUAL(ASK(MPI_Comm_compare, all, again), MPI_CONGRUENT);
    exercise(again);
    MPI_Group_free(&group);
    MPI_Comm_free(&again), MPI_Comm_free(&part), MPI_Comm_free(&all);
}

static int be_child(int argc, char **argv) {
    MPI_Comm inter = parent();
    char name[MPI_MAX_OBJECT_NAME], folder[100];
    int *number;
    ASK(MPI_Comm_get_name, inter, name);
    CHECK(!strcmp(name, "MPI_COMM_PARENT") && size == 3 && ASK(MPI_Comm_get_attr, WORLD, MPI_APPNUM, &number));
    EQUAL(*number, rank > 0);
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_UNIVERSE_SIZE, &number) && *number > size);
    if (rank == 0) CHECK(argc == 4 && !strcmp(argv[1], ":") && !strcmp(argv[2], "two words") && !strcmp(argv[3], "-n"));
    if (rank > 0) CHECK(argc == 1 && !strcmp(getcwd(folder, sizeof folder), "/") && !strcmp(getenv("GIFT"), "a=b"));
    work_together(inter);
    MPI_Comm_disconnect(&inter);
    CHECK(parent() == MPI_COMM_NULL);
    return finish_quietly();
}

int main(int argc, char **argv) {
    start();
    if (parent() != MPI_COMM_NULL) return be_child(argc, argv);
    char *commands[] = {argv[0], argv[0]}, *first[] = {":", "two words", "-n", NULL}, *none[] = {NULL};
    char **arguments[] = {first, none};
    int counts[] = {1, 2}, codes[] = {-1, -1, -1, -1};
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm inter;
    MPI_Info_create(&infos[1]);
    MPI_Info_set(infos[1], "wdir", "/");
    MPI_Info_set(infos[1], "env", "GIFT=a=b");
    if (argc > 1) MPI_Info_set(infos[1], "host", argv[1]);
    MPI_Comm_spawn_multiple(2, commands, arguments, counts, infos, size - 1, WORLD, &inter, codes);
    CHECK(!codes[0] && !codes[1] && !codes[2] && codes[3] == -1);
    work_together(inter);
    MPI_Comm_disconnect(&inter);
    MPI_Info_free(&infos[1]);
    return finish();
}
