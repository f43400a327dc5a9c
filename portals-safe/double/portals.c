/* The portal table. */
#include "double.h"

struct portal *find_portal(const char *call, struct ni *ni, ptl_pt_index_t index) {
    REQUIRE(index < PORTALS && ni->portals[index].allocated, "the portal is not allocated");
    return &ni->portals[index];
}

int PtlPTAlloc(ptl_handle_ni_t handle, unsigned options, ptl_handle_eq_t eq, ptl_pt_index_t wanted,
               ptl_pt_index_t *index) {
    ENTER();
    struct ni *ni = find(call, handle, NI);
    REQUIRE(!(options & ~(PTL_PT_FLOWCTRL | PTL_PT_ONLY_USE_ONCE | PTL_PT_ONLY_TRUNCATE)), "an option is unknown");
    if (options & PTL_PT_FLOWCTRL && eq == PTL_EQ_NONE) return PTL_PT_EQ_NEEDED;
    if (wanted == PTL_PT_ANY) {
        wanted = 0;
        while (wanted < PORTALS && ni->portals[wanted].allocated) wanted++;
        if (wanted == PORTALS) return PTL_PT_FULL;
    }
    REQUIRE(wanted < PORTALS, "the index is past the table");
    struct portal *portal = &ni->portals[wanted];
    if (portal->allocated) return PTL_PT_IN_USE;
    if (must_fail(call)) return PTL_PT_FULL;
    *portal =
        (struct portal){.allocated = true, .index = wanted, .options = options, .eq = depend_on(call, eq, EQ, ni)};
    TAILQ_INIT(&portal->lists[PTL_PRIORITY_LIST]);
    TAILQ_INIT(&portal->lists[PTL_OVERFLOW_LIST]);
    TAILQ_INIT(&portal->unexpected);
    ni->object.users++;
    *index = wanted;
    return PTL_OK;
}

int PtlPTFree(ptl_handle_ni_t handle, ptl_pt_index_t index) {
    ENTER();
    struct ni *ni = find(call, handle, NI);
    struct portal *portal = find_portal(call, ni, index);
    if (!TAILQ_EMPTY(&portal->lists[0]) || !TAILQ_EMPTY(&portal->lists[1]) || !TAILQ_EMPTY(&portal->unexpected))
        return PTL_PT_IN_USE;
    portal->allocated = false;
    let_go(portal->eq);
    let_go(ni);
    return PTL_OK;
}

int PtlPTDisable(ptl_handle_ni_t ni, ptl_pt_index_t index) {
    ENTER();
    find_portal(call, find(call, ni, NI), index)->disabled = true;
    return PTL_OK;
}

int PtlPTEnable(ptl_handle_ni_t ni, ptl_pt_index_t index) {
    ENTER();
    find_portal(call, find(call, ni, NI), index)->disabled = false;
    return PTL_OK;
}
