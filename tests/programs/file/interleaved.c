/* Interleaved pieces reach their places, and leave the gaps alone, in every form and however they are merged. */
#include "file.h"

enum { HEAD = 12, INTS = 6000, FILLER = -1 };
enum form { ALONE, ALONE_LATER, ALL, ALL_LATER, SPLIT, FORMS };

static int move(MPI_File file, enum form form, int writes, int *data, int count, MPI_Datatype type) {
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
#define EITHER(before, after, ...)                                                                                     \
    OK(writes ? C(MPI_File_##before##write##after)(file, __VA_ARGS__)                                                  \
              : C(MPI_File_##before##read##after)(file, __VA_ARGS__))
    if (form == ALONE) EITHER(, , data, count, type, &status);
    if (form == ALONE_LATER) EITHER(i, _at, 0, data, count, type, &request);
    if (form == ALL) EITHER(, _at_all, 0, data, count, type, &status);
    if (form == ALL_LATER) EITHER(i, _all, data, count, type, &request);
    if (form == SPLIT) {
        EITHER(, _all_begin, data, count, type);
        OK(writes ? MPI_File_write_all_end(file, data, &status) : MPI_File_read_all_end(file, data, &status));
    }
    if (request != MPI_REQUEST_NULL) OK(MPI_Wait(&request, &status));
    return ASK(MPI_Get_count, &status, type);
}

/* Each rank has `block` ints in turn, and `gap` ints follow the last. In memory they lie `step` apart. */
static void deal(MPI_File file, enum form form, int block, int gap, int step) {
    int period = block * size + gap, total = INTS / block * period - gap, *data = zeroed(2 * INTS, step * sizeof(int));
    int *filler = memset(zeroed(total, sizeof(int)), FILLER, total * sizeof(int));
    MPI_Datatype type = spaced(1, MPI_INT, step * sizeof(int));
    OK(MPI_File_set_size(file, 0));
    view(file, HEAD, MPI_INT, MPI_INT, "native");
    OK(MPI_File_write_all(file, filler, rank == 0 ? total : 0, MPI_INT, MPI_STATUS_IGNORE));
    view(file, HEAD + rank * block * sizeof(int), MPI_INT, spaced(block, MPI_INT, period * sizeof(int)), "native");
    for (int i = 0; i < INTS; i++) data[i * step] = i / block * period + rank * block + i % block;
    EQUAL(move(file, form, 1, data, INTS, type), INTS);

    int *all = contents(file, "data", HEAD + total * sizeof(int));
    for (int i = 0; i < total; i++) EQUAL(all[HEAD / sizeof(int) + i], i % period < block * size ? i : FILLER);
    // The read asks for more than there is.
    memset(data, 0, INTS * step * sizeof(int));
    EQUAL(move(file, form, 0, data, 2 * INTS, type), INTS);
    for (int i = 0; i < INTS; i++) EQUAL(data[i * step], i / block * period + rank * block + i % block);
    EQUAL(data[INTS * step], 0);
    MPI_Type_free(&type);
    free(all), free(data), free(filler);
}

/* The overlaps add up to the gaps, and must not be taken to fill them. The view changes while the write is under way.
 */
static void overlap(MPI_File file) {
    char twos[1000], ones[100], *all;
    MPI_Request request;
    OK(MPI_File_set_size(file, 0));
    view(file, 0, MPI_BYTE, MPI_BYTE, "native");
    OK(MPI_File_write_all(file, memset(twos, 2, sizeof twos), sizeof twos, MPI_BYTE, MPI_STATUS_IGNORE));
    view(file, 0, MPI_BYTE, spaced(1, MPI_BYTE, size), "native");
    OK(MPI_File_iwrite_all(file, memset(ones, 1, sizeof ones), sizeof ones, MPI_BYTE, &request));
    view(file, 0, MPI_INT, MPI_INT, "native");
    wait_for(&request);
    all = contents(file, "data", sizeof twos);
    for (int i = 0; i < LENGTH(twos); i++) EQUAL(all[i], i % size == 0 && i / size < LENGTH(ones) ? 1 : 2);
    free(all);
}

/* Pieces a terabyte apart take no longer than pieces side by side. */
static void far_apart(MPI_File file) {
    int out[3] = {rank, rank + 100, rank + 200}, in[3] = {0};
    view(file, rank * sizeof(int), MPI_INT, spaced(1, MPI_INT, (MPI_Aint)1 << 40), "native");
    OK(MPI_File_write_at_all(file, 0, out, 3, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, 0, in, 3, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(memcmp(in, out, sizeof in), 0);
    EQUAL(OFFSET(MPI_File_get_byte_offset, file, 2), ((MPI_Offset)2 << 40) + rank * sizeof(int));
}

int main(void) {
    const char *hints[][2] = {{"cb_nodes", "1"}, {"cb_buffer_size", "9001"}, {"romio_ds_write", "disable"}};
    start();
    enter_folder();
    for (int hint = 0; hint < LENGTH(hints); hint++) {
        MPI_File file = open_with("data", NEW, hints[hint][0], hints[hint][1]);
        for (enum form form = 0; form < FORMS; form++) {
            int block = (int[]){1, 6, 1500}[(form + hint) % 3], gap = (form + hint) % 2 * 5, step = 1 + form % 2;
            CONTEXT("%s, form %d, blocks of %d, gaps of %d", hints[hint][0], form, block, gap);
            deal(file, form, block, gap, step);
        }
        overlap(file);
        far_apart(file);
        OK(MPI_File_close(&file));
    }
    return leave_folder();
}
