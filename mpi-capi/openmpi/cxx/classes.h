/* Open MPI 4's C++ library. Its mpi.h pulls the C++ bindings into every C++ program, so all of them load it.
 *
 * The header gives a program the code and the virtual tables of every class. This library holds the little that is
 * left, under the names that the Itanium C++ ABI gives it. So it is C, and needs no C++ compiler or run time. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#define NAMED(symbol) __asm__(#symbol)

/* An object of any class but Status. */
typedef struct {
    void *const *methods;
    void *handle;
} Object;

/* The program has the table of each class that it uses. */
#define CLASS(name, symbol) extern void *const name##_table[] NAMED(symbol) __attribute__((weak))
CLASS(Cartcomm, _ZTVN3MPI8CartcommE);
CLASS(Comm, _ZTVN3MPI4CommE);
CLASS(Comm_Null, _ZTVN3MPI9Comm_NullE);
CLASS(Datatype, _ZTVN3MPI8DatatypeE);
CLASS(Errhandler, _ZTVN3MPI10ErrhandlerE);
CLASS(File, _ZTVN3MPI4FileE);
CLASS(Graphcomm, _ZTVN3MPI9GraphcommE);
CLASS(Group, _ZTVN3MPI5GroupE);
CLASS(Info, _ZTVN3MPI4InfoE);
CLASS(Intercomm, _ZTVN3MPI9IntercommE);
CLASS(Intracomm, _ZTVN3MPI9IntracommE);
CLASS(Op, _ZTVN3MPI2OpE);
CLASS(Request, _ZTVN3MPI7RequestE);
CLASS(Status, _ZTVN3MPI6StatusE);
CLASS(Win, _ZTVN3MPI3WinE);

/* An object points past the two words of a table's head. */
#define METHODS(class) (class##_table + 2)
#define OBJECT(class, handle) ((Object){METHODS(class), handle})

/* An object of the class that a callback can cast a communicator to. */
static inline Object communicator(MPI_Comm comm) {
    int is_inter = 0, topology = MPI_UNDEFINED;
    if (comm != MPI_COMM_NULL) PMPI_Comm_test_inter(comm, &is_inter), PMPI_Topo_test(comm, &topology);
    if (is_inter) return OBJECT(Intercomm, comm);
    if (topology == MPI_CART) return OBJECT(Cartcomm, comm);
    return topology == MPI_GRAPH ? OBJECT(Graphcomm, comm) : OBJECT(Intracomm, comm);
}

/* Memory for what MPI keeps of a callback. Nothing says when MPI is done with it, so it is never freed. */
void *keel_cxx_keep(const void *value, unsigned long size) __attribute__((visibility("hidden")));
