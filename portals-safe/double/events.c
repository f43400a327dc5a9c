/* Event queues and counters. */
#include "double.h"

#include <time.h>

static struct timespec deadline_in(ptl_time_t milliseconds) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long long nanoseconds = now.tv_nsec + milliseconds * 1000000LL;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* False once the time is up. PTL_TIME_FOREVER is 49 days. */
static bool await_progress(ptl_time_t timeout, const struct timespec *deadline) {
    return timeout > 0 && pthread_cond_clockwait(&progress, &lock, CLOCK_MONOTONIC, deadline) == 0;
}

void post(struct eq *eq, ptl_event_t event, ptl_handle_any_t retires) {
    if (!eq) return;
    if (eq->count == eq->capacity) {
        /* The oldest event is lost, and the program must not trust the handle that it would have retired. */
        retire(eq->ring[eq->first].retires);
        eq->first = (eq->first + 1) % eq->capacity;
        eq->count--;
        eq->overflowed = eq->object.ni->lost_events = true;
    }
    eq->ring[(eq->first + eq->count++) % eq->capacity] = (struct notice){event, retires};
    pthread_cond_broadcast(&progress);
}

int PtlEQAlloc(ptl_handle_ni_t ni, ptl_size_t capacity, ptl_handle_eq_t *handle) {
    ENTER();
    struct ni *parent = find(call, ni, NI);
    REQUIRE(capacity > 0, "the capacity is 0");
    if (must_fail(call) || capacity > 1 << 22) return PTL_NO_SPACE;
    struct eq *eq = create(EQ, parent, sizeof *eq);
    eq->capacity = capacity;
    eq->ring = allocate(capacity * sizeof *eq->ring);
    *handle = eq->object.handle;
    return PTL_OK;
}

int PtlEQFree(ptl_handle_eq_t eq) {
    ENTER();
    destroy(call, find(call, eq, EQ));
    return PTL_OK;
}

int PtlEQPoll(const ptl_handle_eq_t *eqs, unsigned count, ptl_time_t timeout, ptl_event_t *event, unsigned *which) {
    ENTER();
    struct timespec deadline = deadline_in(timeout);
    do {
        for (*which = 0; *which < count; ++*which) {
            struct eq *eq = find(call, eqs[*which], EQ);
            if (eq->count == 0) continue;
            *event = eq->ring[eq->first].event;
            retire(eq->ring[eq->first].retires);
            eq->first = (eq->first + 1) % eq->capacity;
            eq->count--;
            int status = eq->overflowed ? PTL_EQ_DROPPED : PTL_OK;
            eq->overflowed = false;
            return status;
        }
    } while (await_progress(timeout, &deadline));
    return PTL_EQ_EMPTY;
}

int PtlEQGet(ptl_handle_eq_t eq, ptl_event_t *event) { return PtlEQPoll(&eq, 1, 0, event, &(unsigned){0}); }

int PtlEQWait(ptl_handle_eq_t eq, ptl_event_t *event) {
    return PtlEQPoll(&eq, 1, PTL_TIME_FOREVER, event, &(unsigned){0});
}

void change(struct ct *ct, ptl_ct_event_t value, bool sets) {
    ct->value = sets ? value : (ptl_ct_event_t){ct->value.success + value.success, ct->value.failure + value.failure};
    pthread_cond_broadcast(&progress);
    fire(ct);
}

void count(struct ct *ct, const ptl_event_t *event, bool bytes) {
    ptl_ct_event_t step = {.success = bytes ? event->mlength : 1}, setback = {.failure = 1};
    if (ct) change(ct, event->ni_fail_type == PTL_NI_OK ? step : setback, false);
}

int PtlCTAlloc(ptl_handle_ni_t ni, ptl_handle_ct_t *handle) {
    ENTER();
    struct ni *parent = find(call, ni, NI);
    if (must_fail(call)) return PTL_NO_SPACE;
    *handle = ((struct object *)create(CT, parent, sizeof(struct ct)))->handle;
    return PTL_OK;
}

int PtlCTFree(ptl_handle_ct_t handle) {
    ENTER();
    struct ct *ct = find(call, handle, CT);
    cancel(ct->object.ni, ct);
    destroy(call, &ct->object);
    return PTL_OK;
}

int PtlCTGet(ptl_handle_ct_t ct, ptl_ct_event_t *value) {
    ENTER();
    *value = ((struct ct *)find(call, ct, CT))->value;
    return PTL_OK;
}

int PtlCTSet(ptl_handle_ct_t ct, ptl_ct_event_t value) {
    ENTER();
    change(find(call, ct, CT), value, true);
    return PTL_OK;
}

int PtlCTInc(ptl_handle_ct_t handle, ptl_ct_event_t step) {
    ENTER();
    struct ct *ct = find(call, handle, CT);
    REQUIRE(step.success == 0 || step.failure == 0, "both counts change at once");
    change(ct, step, false);
    return PTL_OK;
}

int PtlCTPoll(const ptl_handle_ct_t *cts, const ptl_size_t *goals, unsigned count, ptl_time_t timeout,
              ptl_ct_event_t *value, unsigned *which) {
    ENTER();
    struct timespec deadline = deadline_in(timeout);
    do {
        for (*which = 0; *which < count; ++*which) {
            *value = ((struct ct *)find(call, cts[*which], CT))->value;
            if (value->success >= goals[*which] || value->failure > 0) return PTL_OK;
        }
    } while (await_progress(timeout, &deadline));
    return PTL_CT_NONE_REACHED;
}

int PtlCTWait(ptl_handle_ct_t ct, ptl_size_t goal, ptl_ct_event_t *value) {
    return PtlCTPoll(&ct, &goal, 1, PTL_TIME_FOREVER, value, &(unsigned){0});
}
