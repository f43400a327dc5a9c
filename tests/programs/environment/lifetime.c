/* What a program may ask before MPI_Init, after it, and after MPI_Finalize. */
#include "check.h"

static void check_state(int initialized, int finalized) {
    int flag, major;
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&flag);
    EQUAL(flag, initialized);
    MPI_Finalized(&flag);
    EQUAL(flag, finalized);
    CHECK(ASK(MPI_Get_version, &major) == 0 && major == 5);
    CHECK(ASK(MPI_Abi_get_version, &major) == 0 && major == 1);
    int length = ASK(MPI_Get_library_version, text);
    CHECK(length == (int)strlen(text) && strstr(text, "Keel"));
    EQUAL(class_of(MPI_ERR_TRUNCATE), MPI_ERR_TRUNCATE);
    CHECK(ASK(MPI_Error_string, MPI_ERR_TRUNCATE, text) > 0);
    MPI_Testall(0, NULL, &flag, MPI_STATUSES_IGNORE);
    CHECK(flag);
}

/* Frees the second. */
static void check_same(MPI_Info first, MPI_Info second) {
    int keys = ASK(MPI_Info_get_nkeys, first);
    EQUAL(ASK(MPI_Info_get_nkeys, second), keys);
    for (int i = 0; i < keys; i++) {
        char key[MPI_MAX_INFO_KEY], a[MPI_MAX_INFO_VAL + 1], b[MPI_MAX_INFO_VAL + 1];
        MPI_Info_get_nthkey(first, i, key);
        CONTEXT("The key is %.100s.", key);
        CHECK(ASK(MPI_Info_get, first, key, MPI_MAX_INFO_VAL, a) &&
              ASK(MPI_Info_get, second, key, MPI_MAX_INFO_VAL, b));
        EQUAL(strcmp(a, b), 0);
    }
    MPI_Info_free(&second);
}

int main(int argc, char **argv) {
    MPI_Info before, after;
    MPI_Comm parent;
    char text[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    int flag, *memory;
    check_state(0, 0);
    MPI_Info_create_env(argc, argv, &before);
    MPI_Init(&argc, &argv);
    check_state(1, 0);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Info_create_env(argc, argv, &after);
    check_same(before, after);
    CHECK(ASK(MPI_Info_get, before, "maxprocs", 9, text) && atoi(text) == ASK(MPI_Comm_size, WORLD));

    /* The program's own arguments count, and a value that no buffer for one would hold is left out. */
    static char too_long[2 * MPI_MAX_INFO_VAL];
    char *words[] = {"renamed", "one", "two", memset(too_long, 'x', sizeof too_long - 1)};
    for (int count = 3; count <= 4; count++) {
        MPI_Info given;
        MPI_Info_create_env(count, words, &given);
        CHECK(ASK(MPI_Info_get, given, "command", 9, text) && !strcmp(text, "renamed"));
        CHECK(count == 3 ? ASK(MPI_Info_get, given, "argv", 9, text) && !strcmp(text, "one two")
                         : !ASK(MPI_Info_get, given, "argv", 9, text));
        MPI_Info_free(&given);
    }

    MPI_Is_thread_main(&flag);
    MPI_Comm_get_parent(&parent);
    CHECK(flag && parent == MPI_COMM_NULL);
    gethostname(host, sizeof host);
    CHECK(ASK(MPI_Get_processor_name, text) == (int)strlen(host) && !strcmp(text, host));
    double began = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() - began >= 0.002 && MPI_Wtick() > 0 && MPI_Wtick() < 0.01);
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &memory);
    fill(memory, MIB, 0);
    EQUAL(MPI_Free_mem(memory), MPI_SUCCESS);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(WORLD)) == WORLD && MPI_Info_fromint(MPI_Info_toint(before)) == before);

    finish();
    check_state(1, 1);
    MPI_Info_create_env(argc, argv, &after);
    check_same(before, after);
    return MPI_Info_free(&before);
}
