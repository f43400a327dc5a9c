/* Attributes and names of communicators, types and windows. */
#include "check.h"

static int deletions;
static intptr_t deleted[16];

#define CALLBACKS(Kind, Handle)                                                                                        \
    static int copy_##Kind(Handle old, int key, void *state, void *value, void *copy, int *flag) {                     \
        void *found;                                                                                                   \
        CHECK(ASK(MPI_##Kind##_get_attr, old, key, &found) && found == value && state == &deletions);                  \
        *(intptr_t *)copy = (intptr_t)value + 1;                                                                       \
        *flag = 1;                                                                                                     \
        return MPI_SUCCESS;                                                                                            \
    }                                                                                                                  \
    static int delete_##Kind(Handle object, int key, void *value, void *state) {                                       \
        (void)object, (void)key, (void)state;                                                                          \
        int finalized;                                                                                                 \
        MPI_Finalized(&finalized);                                                                                     \
        CHECK(!finalized);                                                                                             \
        deleted[deletions++] = (intptr_t)value;                                                                        \
        return MPI_SUCCESS;                                                                                            \
    }
CALLBACKS(Comm, MPI_Comm)
CALLBACKS(Type, MPI_Datatype)
CALLBACKS(Win, MPI_Win)

/* Leaves the value 20 on the object, under a key that is freed. */
#define EXERCISE(Kind, object)                                                                                         \
    do {                                                                                                               \
        int key;                                                                                                       \
        void *found;                                                                                                   \
        char name[MPI_MAX_OBJECT_NAME];                                                                                \
        deletions = 0;                                                                                                 \
        MPI_##Kind##_create_keyval(copy_##Kind, delete_##Kind, &key, &deletions);                                      \
        MPI_##Kind##_set_attr(object, key, (void *)5);                                                                 \
        MPI_##Kind##_delete_attr(object, key);                                                                         \
        CHECK(!ASK(MPI_##Kind##_get_attr, object, key, &found));                                                       \
        MPI_##Kind##_set_attr(object, key, (void *)10);                                                                \
        MPI_##Kind##_set_attr(object, key, (void *)20);                                                                \
        CHECK(ASK(MPI_##Kind##_get_attr, object, key, &found) && found == (void *)20);                                 \
        MPI_##Kind##_free_keyval(&key);                                                                                \
        CHECK(key == MPI_KEYVAL_INVALID && deletions == 2 && deleted[0] == 5 && deleted[1] == 10);                     \
        EQUAL(ASK(MPI_##Kind##_get_name, object, name), 0);                                                            \
        MPI_##Kind##_set_name(object, " mine");                                                                        \
        CHECK(ASK(MPI_##Kind##_get_name, object, name) == 5 && !strcmp(name, " mine"));                                \
    } while (0)

static void own_keys(void) {
    MPI_Comm comm, comm_copy;
    MPI_Comm_dup(WORLD, &comm);
    EXERCISE(Comm, comm);
    MPI_Comm_dup(comm, &comm_copy);
    MPI_Comm_free(&comm_copy);
    MPI_Comm_free(&comm);
    CHECK(deletions == 4 && deleted[2] == 21 && deleted[3] == 20);

    MPI_Datatype type, type_copy;
    MPI_Type_contiguous(2, MPI_INT, &type);
    EXERCISE(Type, type);
    MPI_Type_dup(type, &type_copy);
    MPI_Type_free(&type_copy);
    MPI_Type_free(&type);
    CHECK(deletions == 4 && deleted[2] == 21 && deleted[3] == 20);

    MPI_Win win;
    void *base;
    MPI_Win_allocate(0, 1, MPI_INFO_NULL, WORLD, &base, &win);
    EXERCISE(Win, win);
    MPI_Win_free(&win);
    CHECK(deletions == 3 && deleted[2] == 20);
}

static void predefined(void) {
    MPI_Comm copy;
    char name[MPI_MAX_OBJECT_NAME];
    int *value, kept, dropped;
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_TAG_UB, &value) && *value >= 32767);
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_LASTUSEDCODE, &value) && *value >= MPI_ERR_LASTCODE);
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_IO, &value) && *value == MPI_ANY_SOURCE);
    CHECK(ASK(MPI_Comm_get_name, WORLD, name) && !strcmp(name, "MPI_COMM_WORLD"));
    CHECK(ASK(MPI_Type_get_name, MPI_DOUBLE_INT, name) && !strcmp(name, "MPI_DOUBLE_INT"));
    CHECK(ASK(MPI_Type_get_name, MPI_LONG_LONG_INT, name) && !strcmp(name, "MPI_LONG_LONG_INT"));
    CHECK(ASK(MPI_Type_get_name, MPI_C_COMPLEX, name) && !strcmp(name, "MPI_C_COMPLEX"));

    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &kept, NULL);
    MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_set_attr(WORLD, kept, &size);
    MPI_Attr_put(WORLD, dropped, &size);
    MPI_Comm_dup(WORLD, &copy);
    CHECK(ASK(MPI_Attr_get, copy, kept, &value) && value == &size && !ASK(MPI_Attr_get, copy, dropped, &value));
    MPI_Comm_free(&copy);
}

int main(void) {
    start();
    own_keys();
    predefined();
    /* MPI_Finalize deletes those of MPI_COMM_SELF first of all, in reverse order. */
    deletions = 0;
    for (intptr_t i = 0; i < 3; i++) {
        int key;
        MPI_Comm_create_keyval(copy_Comm, delete_Comm, &key, &deletions);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)i);
    }
    finish();
    CHECK(deletions == 3 && deleted[0] == 2 && deleted[1] == 1 && deleted[2] == 0);
    return 0;
}
