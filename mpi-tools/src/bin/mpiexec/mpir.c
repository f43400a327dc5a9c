/* The MPI Forum's MPIR process acquisition interface, by which a parallel debugger finds the ranks of a job. It reads
 * and writes these symbols in mpiexec, and needs their types as C gives them. */

typedef struct {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

#define KEPT __attribute__((used, retain))

KEPT MPIR_PROCDESC *MPIR_proctable;
KEPT int MPIR_proctable_size;
KEPT volatile int MPIR_being_debugged;
KEPT volatile int MPIR_debug_state;
/* That these two exist says that mpiexec is no rank, and that it lets the ranks go on by itself. */
KEPT int MPIR_i_am_starter;
KEPT int MPIR_partial_attach_ok;

/* The debugger keeps a breakpoint here. */
KEPT __attribute__((noinline)) void MPIR_Breakpoint(void) { __asm__ volatile(""); }

int keel_is_being_debugged(void) { return MPIR_being_debugged; }

void keel_show_ranks(MPIR_PROCDESC *ranks, int size) {
    enum { MPIR_DEBUG_SPAWNED = 1 };
    MPIR_proctable = ranks;
    MPIR_proctable_size = size;
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    MPIR_Breakpoint();
}
