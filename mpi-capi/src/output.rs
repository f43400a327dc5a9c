//! Sets up the program's stdout when the library is loaded, so that it also serves lines before `MPI_Init`.

extern "C" fn buffer_by_line() {
    mpi_core::binding::buffer_by_line();
}

#[used]
// SAFETY: the loader calls each entry of this section once, as a C function, and the C library is ready by then.
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = buffer_by_line;
