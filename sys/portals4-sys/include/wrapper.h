/* What bindgen reads: whichever portals4.h is on the include path, and the one function that Bull's leaves out. */
#include <portals4.h>

int PtlPTDisable(ptl_handle_ni_t ni, ptl_pt_index_t portal);
