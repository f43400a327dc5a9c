/* Each rank writes one number of a dataset, with parallel HDF5. The argument names the file. */
#include <hdf5.h>
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    hid_t file = H5Fcreate(argc > 1 ? argv[1] : "table.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    if (file < 0) MPI_Abort(MPI_COMM_WORLD, 1);
    hsize_t all = ranks, place = rank, one = 1;
    hid_t whole = H5Screate_simple(1, &all, NULL), own = H5Screate_simple(1, &one, NULL);
    hid_t tens = H5Dcreate(file, "tens", H5T_NATIVE_INT, whole, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sselect_hyperslab(whole, H5S_SELECT_SET, &place, NULL, &one, NULL);
    if (H5Dwrite(tens, H5T_NATIVE_INT, own, whole, H5P_DEFAULT, &(int){10 * rank}) < 0) MPI_Abort(MPI_COMM_WORLD, 1);

    H5Dclose(tens);
    H5Sclose(own);
    H5Sclose(whole);
    H5Fclose(file);
    H5Pclose(access);
    return MPI_Finalize();
}
