/* Network interfaces. */
#include "double.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static bool is_open[2][2];

int PtlNIInit(ptl_interface_t iface, unsigned options, ptl_pid_t pid, const ptl_ni_limits_t *desired,
              ptl_ni_limits_t *actual, ptl_handle_ni_t *handle) {
    ENTER();
    (void)desired;
    bool matching = options & PTL_NI_MATCHING, physical = options & PTL_NI_PHYSICAL;
    REQUIRE(options ==
                ((matching ? PTL_NI_MATCHING : PTL_NI_NO_MATCHING) | (physical ? PTL_NI_PHYSICAL : PTL_NI_LOGICAL)),
            "the options must name one kind and one addressing");
    if ((iface != PTL_IFACE_DEFAULT && iface != 0) || pid > PTL_PID_ANY) return PTL_ARG_INVALID;
    REQUIRE(!is_open[matching][physical], "this interface is open already");
    if (must_fail(call)) return PTL_NO_SPACE;

    struct ni *ni = create(NI, NULL, sizeof *ni);
    ni->id.phys.pid = pid == PTL_PID_ANY ? 0 : pid;
    TAILQ_INIT(&ni->triggers);
    if (!open_wire(ni)) {
        int status = errno == EADDRINUSE ? PTL_PID_IN_USE : PTL_ARG_INVALID;
        destroy(call, &ni->object);
        return status;
    }
    ni->matching = matching;
    ni->physical = physical;
    is_open[matching][physical] = true;
    if (actual)
        *actual = (ptl_ni_limits_t){.max_entries = INT_MAX,
                                    .max_unexpected_headers = MAX_HEADERS,
                                    .max_mds = INT_MAX,
                                    .max_cts = INT_MAX,
                                    .max_eqs = INT_MAX,
                                    .max_pt_index = PORTALS - 1,
                                    .max_list_size = INT_MAX,
                                    .max_triggered_ops = MAX_TRIGGERS,
                                    .max_msg_size = MAX_MESSAGE,
                                    .max_atomic_size = MAX_ATOMIC,
                                    .max_fetch_atomic_size = MAX_ATOMIC,
                                    .max_waw_ordered_size = MAX_MESSAGE,
                                    .max_war_ordered_size = MAX_MESSAGE};
    *handle = ni->object.handle;
    return PTL_OK;
}

static void log_traffic(const struct ni *ni) {
    const char *path = getenv("PORTALS4_DOUBLE_LOG");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (!file) return;
    fprintf(file, "sent %llu\n", (unsigned long long)ni->sent);
    fclose(file);
}

int PtlNIFini(ptl_handle_ni_t handle) {
    ENTER();
    struct ni *ni = find(call, handle, NI);
    bool is_excused = ni->in_flight > 0 || ni->lost_events;
    REQUIRE(ni->object.users == 0 || is_excused, "something still depends on it");
    REQUIRE(ni->bundles == 0, "a bundle has not been ended");
    cancel(ni, NULL);
    close_wire(ni);
    log_traffic(ni);
    for (int index = 0; index < PORTALS; index++) {
        if (!ni->portals[index].allocated) continue;
        discard_headers(&ni->portals[index]);
        let_go(ni);
    }
    destroy_children(ni);
    is_open[ni->matching][ni->physical] = false;
    free(ni->map);
    free(ni->peers);
    destroy(call, &ni->object);
    return PTL_OK;
}

int PtlSetMap(ptl_handle_ni_t handle, ptl_size_t size, const ptl_process_t *map) {
    ENTER();
    struct ni *ni = find(call, handle, NI);
    if (ni->physical) return PTL_ARG_INVALID;
    if (ni->map) return PTL_IGNORED;
    ptl_rank_t rank = 0;
    while (rank < size && memcmp(&map[rank].phys, &ni->id.phys, sizeof ni->id.phys)) rank++;
    REQUIRE(rank < size, "this process is not in the map");
    if (must_fail(call)) return PTL_NO_SPACE;
    ni->map = memcpy(allocate(size * sizeof *map), map, size * sizeof *map);
    ni->peers = allocate(size * sizeof *ni->peers);
    ni->size = size;
    ni->rank = rank;
    return PTL_OK;
}

int PtlGetMap(ptl_handle_ni_t handle, ptl_size_t room, ptl_process_t *map, ptl_size_t *size) {
    ENTER();
    const struct ni *ni = find(call, handle, NI);
    if (!ni->map) return PTL_NO_SPACE;
    for (ptl_size_t rank = 0; rank < room && rank < ni->size; rank++) map[rank] = ni->map[rank];
    *size = ni->size;
    return PTL_OK;
}

int PtlGetId(ptl_handle_ni_t handle, ptl_process_t *id) {
    ENTER();
    const struct ni *ni = find(call, handle, NI);
    REQUIRE(ni->physical || ni->map, "the interface has no map");
    *id = ni->physical ? ni->id : (ptl_process_t){.rank = ni->rank};
    return PTL_OK;
}

int PtlGetPhysId(ptl_handle_ni_t handle, ptl_process_t *id) {
    ENTER();
    *id = ((struct ni *)find(call, handle, NI))->id;
    return PTL_OK;
}

int PtlGetUid(ptl_handle_ni_t handle, ptl_uid_t *uid) {
    ENTER();
    find(call, handle, NI);
    *uid = geteuid();
    return PTL_OK;
}

int PtlNIStatus(ptl_handle_ni_t handle, ptl_sr_index_t which, ptl_sr_value_t *value) {
    ENTER();
    REQUIRE(which <= PTL_SR_OPERATION_VIOLATIONS, "there is no such register");
    *value = ((struct ni *)find(call, handle, NI))->status[which];
    return PTL_OK;
}
