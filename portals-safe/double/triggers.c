/* What waits for a counter, and bundles. */
#include "double.h"

static bool is_due(const struct trigger *trigger) {
    return trigger->ct->value.success + trigger->ct->value.failure >= trigger->threshold;
}

static struct trigger take(struct ni *ni, struct trigger *trigger) {
    struct trigger copy = *trigger;
    TAILQ_REMOVE(&ni->triggers, trigger, link);
    free(trigger);
    copy.ct->waiting--;
    let_go(copy.changed);
    return copy;
}

/* The oldest goes first. One may set off others, so the search starts again after each. */
void fire(struct ct *ct) {
    struct ni *ni = ct->object.ni;
    while (ct->waiting > 0) {
        struct trigger *next = TAILQ_FIRST(&ni->triggers);
        while (next && !(next->ct == ct && is_due(next))) next = TAILQ_NEXT(next, link);
        if (!next) return;
        struct trigger due = take(ni, next);
        if (due.operation)
            submit(ni, due.operation);
        else
            change(due.changed, due.value, due.sets);
    }
}

int arm(const char *call, const struct ni *ni, struct trigger trigger, ptl_handle_ct_t ct) {
    trigger.ct = find(call, ct, CT);
    REQUIRE(trigger.ct->object.ni == ni, "the trigger belongs to another interface");
    if (trigger.operation && trigger.ct->waiting >= MAX_TRIGGERS) {
        discard(trigger.operation);
        return PTL_NO_SPACE;
    }
    struct trigger *kept = memcpy(allocate(sizeof trigger), &trigger, sizeof trigger);
    TAILQ_INSERT_TAIL(&trigger.ct->object.ni->triggers, kept, link);
    trigger.ct->waiting++;
    if (trigger.changed) trigger.changed->object.users++;
    fire(trigger.ct);
    return PTL_OK;
}

/* Drops the triggers of a counter, or without one, all. No event says so. */
void cancel(struct ni *ni, const struct ct *ct) {
    for (struct trigger *each = TAILQ_FIRST(&ni->triggers), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (ct && each->ct != ct) continue;
        struct operation *operation = take(ni, each).operation;
        if (!operation) continue;
        discard(operation);
        ni->lost_events = true;
    }
}

int PtlCTCancelTriggered(ptl_handle_ct_t handle) {
    ENTER();
    const struct ct *ct = find(call, handle, CT);
    cancel(ct->object.ni, ct);
    return PTL_OK;
}

static int arm_change(const char *call, ptl_handle_ct_t ct, ptl_ct_event_t value, bool sets, PORTALS4_TRIGGER) {
    struct ct *changed = find(call, ct, CT);
    REQUIRE(sets || value.success == 0 || value.failure == 0, "both counts change at once");
    return arm(call, changed->object.ni,
               (struct trigger){.changed = changed, .threshold = threshold, .value = value, .sets = sets}, trigger);
}

int PtlTriggeredCTInc(ptl_handle_ct_t ct, ptl_ct_event_t step, PORTALS4_TRIGGER) {
    ENTER();
    return arm_change(call, ct, step, false, trigger, threshold);
}

int PtlTriggeredCTSet(ptl_handle_ct_t ct, ptl_ct_event_t value, PORTALS4_TRIGGER) {
    ENTER();
    return arm_change(call, ct, value, true, trigger, threshold);
}

/* As in Sandia's library, a bundle holds nothing back. */
int PtlStartBundle(ptl_handle_ni_t ni) {
    ENTER();
    ((struct ni *)find(call, ni, NI))->bundles++;
    return PTL_OK;
}

int PtlEndBundle(ptl_handle_ni_t ni) {
    ENTER();
    REQUIRE(((struct ni *)find(call, ni, NI))->bundles-- > 0, "no bundle has been started");
    return PTL_OK;
}
