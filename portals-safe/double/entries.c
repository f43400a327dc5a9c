/* List and match entries, and what a request does to them. */
#include "double.h"

#include <sys/param.h>

static bool has(const struct entry *entry, unsigned options) { return entry->description.options & options; }

static bool is_from(const struct entry *entry, ptl_process_t sender) {
    ptl_process_t wanted = entry->description.match_id;
    if (entry->object.kind == LE) return true;
    if (!entry->object.ni->physical) return wanted.rank == PTL_RANK_ANY || wanted.rank == sender.rank;
    return (wanted.phys.nid == PTL_NID_ANY || wanted.phys.nid == sender.phys.nid) &&
           (wanted.phys.pid == PTL_PID_ANY || wanted.phys.pid == sender.phys.pid);
}

static ptl_size_t offset_in(const struct entry *entry, const ptl_event_t *message) {
    return MIN(has(entry, PTL_ME_MANAGE_LOCAL) ? entry->used : message->remote_offset, entry->description.length);
}

/* As in Sandia's library, one rule serves for arriving messages, unexpected ones and searches. */
static bool matches(const struct entry *entry, const ptl_event_t *message) {
    bool fits = message->rlength <= entry->description.length - offset_in(entry, message);
    return is_from(entry, message->initiator) && (fits || !has(entry, PTL_ME_NO_TRUNCATE)) &&
           !((entry->description.match_bits ^ message->match_bits) & ~entry->description.ignore_bits);
}

static void announce(const struct entry *entry, ptl_event_kind_t type, ptl_handle_any_t retires) {
    post(entry->portal->eq, (ptl_event_t){.type = type, .user_ptr = entry->user, .pt_index = entry->portal->index},
         retires);
}

static void take_off_list(struct entry *entry) {
    if (entry->linked) TAILQ_REMOVE(&entry->portal->lists[entry->list], entry, link);
    entry->linked = false;
    let_go(entry->ct);
    entry->ct = NULL;
}

static void free_if_unused(struct entry *entry) {
    if (entry->linked || entry->object.users > 0) return;
    if (entry->list == PTL_OVERFLOW_LIST && !has(entry, PTL_ME_EVENT_UNLINK_DISABLE))
        announce(entry, PTL_EVENT_AUTO_FREE, 0);
    destroy("AUTO_FREE", &entry->object);
}

static void auto_unlink(struct entry *entry) {
    take_off_list(entry);
    retire(entry->object.handle);
    if (entry->portal->eq && !has(entry, PTL_ME_EVENT_UNLINK_DISABLE)) {
        begin_retiring(&entry->object);
        announce(entry, PTL_EVENT_AUTO_UNLINK, entry->object.handle);
    }
    free_if_unused(entry);
}

/* Tells the entry's owner of a message, unless the option `off` says not to; counts it if the option `counted` does. */
static void report(const struct entry *entry, ptl_event_t event, unsigned off, unsigned counted) {
    event.user_ptr = entry->user;
    if (!has(entry, off | PTL_ME_EVENT_SUCCESS_DISABLE))
        post(entry->portal->eq, event, has(entry, PTL_ME_USE_ONCE) ? entry->object.handle : 0);
    if (has(entry, counted)) count(entry->ct, &event, has(entry, PTL_ME_EVENT_CT_BYTES));
}

static void forget(struct portal *portal, struct unexpected *header) {
    TAILQ_REMOVE(&portal->unexpected, header, link);
    header->holder->object.ni->headers--;
    let_go(header->holder);
    free_if_unused(header->holder);
    free(header);
}

/* Offers the unexpected headers to a new entry or a search. Says whether it took any. */
static bool offer_headers(const struct entry *entry, bool consumes) {
    bool found = false;
    struct unexpected *next = TAILQ_FIRST(&entry->portal->unexpected);
    while (next && !(found && has(entry, PTL_ME_USE_ONCE))) {
        struct unexpected *header = next;
        next = TAILQ_NEXT(header, link);
        if (!matches(entry, &header->event)) continue;
        found = true;
        ptl_event_t event = header->event;
        /* Each overflow event is numbered right after its plain form. */
        event.type = consumes ? event.type + 1 : PTL_EVENT_SEARCH;
        /* Sandia's library does not say where the data of a message is that it only finds. */
        if (!consumes) event.start = NULL;
        report(entry, event, consumes ? PTL_ME_EVENT_OVER_DISABLE : PTL_ME_EVENT_COMM_DISABLE,
               PTL_ME_EVENT_CT_OVERFLOW);
        if (consumes) forget(entry->portal, header);
    }
    return found;
}

static struct portal *portal_for(const char *call, struct ni *ni, ptl_pt_index_t index, enum kind kind,
                                 unsigned options) {
    REQUIRE(ni->matching == (kind == ME), "the interface is of the other kind");
    REQUIRE(!(options & PTL_IOVEC), "I/O vectors are not implemented");
    REQUIRE(options < (kind == ME ? PTL_ME_MAY_ALIGN : PTL_LE_EVENT_CT_BYTES) * 2u, "an option is unknown");
    return find_portal(call, ni, index);
}

static int append(const char *call, enum kind kind, ptl_handle_ni_t parent, ptl_pt_index_t index, ptl_me_t description,
                  ptl_list_t list, void *user, ptl_handle_any_t *handle) {
    struct ni *ni = find(call, parent, NI);
    struct portal *portal = portal_for(call, ni, index, kind, description.options);
    REQUIRE(list <= PTL_OVERFLOW_LIST, "there is no such list");
    REQUIRE(description.start || description.length == 0, "the memory is a null pointer");
    if (must_fail(call)) return PTL_NO_SPACE;
    struct entry *entry = create(kind, ni, sizeof *entry);
    entry->description = description;
    entry->portal = portal;
    entry->ct = depend_on(call, description.ct_handle, CT, ni);
    entry->list = list;
    entry->user = user;
    *handle = entry->object.handle;
    if (list == PTL_PRIORITY_LIST && offer_headers(entry, true) && has(entry, PTL_ME_USE_ONCE)) {
        auto_unlink(entry);
        return PTL_OK;
    }
    TAILQ_INSERT_TAIL(&portal->lists[list], entry, link);
    entry->linked = true;
    if (!has(entry, PTL_ME_EVENT_LINK_DISABLE)) announce(entry, PTL_EVENT_LINK, 0);
    return PTL_OK;
}

static int search(const char *call, enum kind kind, ptl_handle_ni_t parent, ptl_pt_index_t index, ptl_me_t description,
                  ptl_search_op_t op, void *user) {
    struct ni *ni = find(call, parent, NI);
    REQUIRE(op <= PTL_SEARCH_DELETE, "there is no such search");
    struct entry probe = {.object = {.kind = kind, .ni = ni},
                          .description = description,
                          .user = user,
                          .ct = depend_on(call, description.ct_handle, CT, ni),
                          .portal = portal_for(call, ni, index, kind, description.options)};
    bool found = offer_headers(&probe, op == PTL_SEARCH_DELETE);
    ptl_event_t none = {.type = PTL_EVENT_SEARCH, .user_ptr = user, .pt_index = index, .ni_fail_type = PTL_NI_NO_MATCH};
    if (!found && (op == PTL_SEARCH_DELETE || !has(&probe, PTL_ME_EVENT_COMM_DISABLE))) post(probe.portal->eq, none, 0);
    /* A failure marks that the search has come to the end of the list. */
    if (has(&probe, PTL_ME_EVENT_CT_OVERFLOW) && !(found && has(&probe, PTL_ME_USE_ONCE)))
        count(probe.ct, &none, false);
    let_go(probe.ct);
    return PTL_OK;
}

static int unlink_entry(const char *call, enum kind kind, ptl_handle_any_t handle) {
    /* No program can avoid this race: the event that would tell it is still in the queue. */
    if (is_retiring(handle)) return PTL_IN_USE;
    struct entry *entry = find(call, handle, kind);
    if (entry->object.users > 0) return PTL_IN_USE;
    take_off_list(entry);
    destroy(call, &entry->object);
    return PTL_OK;
}

static ptl_me_t widen(const ptl_le_t *le) {
    return (ptl_me_t){.start = le->start,
                      .length = le->length,
                      .ct_handle = le->ct_handle,
                      .uid = le->uid,
                      .options = le->options,
                      .ignore_bits = UINT64_MAX};
}

int PtlLEAppend(PORTALS4_PORTAL, const ptl_le_t *entry, ptl_list_t list, void *user, ptl_handle_le_t *le) {
    ENTER();
    return append(call, LE, ni, portal, widen(entry), list, user, le);
}

int PtlMEAppend(PORTALS4_PORTAL, const ptl_me_t *entry, ptl_list_t list, void *user, ptl_handle_me_t *me) {
    ENTER();
    return append(call, ME, ni, portal, *entry, list, user, me);
}

int PtlLESearch(PORTALS4_PORTAL, const ptl_le_t *entry, ptl_search_op_t op, void *user) {
    ENTER();
    return search(call, LE, ni, portal, widen(entry), op, user);
}

int PtlMESearch(PORTALS4_PORTAL, const ptl_me_t *entry, ptl_search_op_t op, void *user) {
    ENTER();
    return search(call, ME, ni, portal, *entry, op, user);
}

int PtlLEUnlink(ptl_handle_le_t le) {
    ENTER();
    return unlink_entry(call, LE, le);
}

int PtlMEUnlink(ptl_handle_me_t me) {
    ENTER();
    return unlink_entry(call, ME, me);
}

void discard_headers(struct portal *portal) {
    while (!TAILQ_EMPTY(&portal->unexpected)) forget(portal, TAILQ_FIRST(&portal->unexpected));
}

static struct entry *first_match(const struct portal *portal, const ptl_event_t *message) {
    for (int list = PTL_PRIORITY_LIST; list <= PTL_OVERFLOW_LIST; list++)
        for (struct entry *entry = TAILQ_FIRST(&portal->lists[list]); entry; entry = TAILQ_NEXT(entry, link))
            if (matches(entry, message)) return entry;
    return NULL;
}

static bool keeps_headers(const struct entry *entry) {
    return entry->list == PTL_OVERFLOW_LIST && !has(entry, PTL_ME_UNEXPECTED_HDR_DISABLE);
}

/* Chooses the entry for a message, or gives the reason why there is none. */
static ptl_ni_fail_t admit(struct ni *ni, const ptl_event_t *message, struct entry **chosen) {
    if (message->pt_index >= PORTALS || !ni->portals[message->pt_index].allocated) return PTL_NI_DROPPED;
    struct portal *portal = &ni->portals[message->pt_index];
    if (portal->disabled) return PTL_NI_PT_DISABLED;
    struct entry *entry = *chosen = first_match(portal, message);
    bool controlled = portal->options & PTL_PT_FLOWCTRL;
    /* A message may cause three events, and one more must fit to say that the portal is disabled. */
    bool crowded = controlled && portal->eq->count + 4 > portal->eq->capacity;
    if (!entry || crowded || (keeps_headers(entry) && ni->headers == MAX_HEADERS)) {
        if (!controlled) return PTL_NI_DROPPED;
        portal->disabled = true;
        post(portal->eq, (ptl_event_t){.type = PTL_EVENT_PT_DISABLED, .pt_index = portal->index}, 0);
        return PTL_NI_PT_DISABLED;
    }
    if (entry->description.uid != PTL_UID_ANY && entry->description.uid != message->uid) return PTL_NI_PERM_VIOLATION;
    bool reads = message->type == PTL_EVENT_GET || message->type == PTL_EVENT_FETCH_ATOMIC;
    bool writes = message->type != PTL_EVENT_GET;
    return (reads && !has(entry, PTL_ME_OP_GET)) || (writes && !has(entry, PTL_ME_OP_PUT)) ? PTL_NI_OP_VIOLATION
                                                                                           : PTL_NI_OK;
}

void deliver(struct ni *ni, const struct packet *request, const char *payload, struct bytes *out) {
    ptl_event_t event = {.type = request->type,
                         .hdr_data = request->header,
                         .match_bits = request->bits,
                         .rlength = request->length,
                         .remote_offset = request->offset,
                         .initiator = request->initiator,
                         .uid = request->uid,
                         .pt_index = request->portal,
                         .atomic_operation = request->op,
                         .atomic_type = request->datatype};
    struct entry *entry = NULL;
    struct packet answer = {.is_answer = true, .failure = admit(ni, &event, &entry)};
    if (answer.failure != PTL_NI_OK) {
        ni->status[answer.failure == PTL_NI_OP_VIOLATION     ? PTL_SR_OPERATION_VIOLATIONS
                   : answer.failure == PTL_NI_PERM_VIOLATION ? PTL_SR_PERMISSION_VIOLATIONS
                                                             : PTL_SR_DROP_COUNT]++;
        if (request->wants_answer) append_bytes(out, &answer, sizeof answer);
        return;
    }

    answer.offset = offset_in(entry, &event);
    answer.length = event.mlength = MIN(request->length, entry->description.length - answer.offset);
    answer.list = event.ptl_list = entry->list;
    answer.payload = event.type == PTL_EVENT_GET || event.type == PTL_EVENT_FETCH_ATOMIC ? answer.length : 0;
    event.start = (char *)entry->description.start + answer.offset;
    if (request->wants_answer) append_bytes(out, &answer, sizeof answer);
    append_bytes(out, event.start, answer.payload);
    ni->sent += answer.payload;
    if (event.type == PTL_EVENT_PUT && event.mlength > 0) memcpy(event.start, payload, event.mlength);
    if (event.type == PTL_EVENT_ATOMIC || event.type == PTL_EVENT_FETCH_ATOMIC)
        combine(request, event.start, payload, event.mlength);

    report(entry, event, PTL_ME_EVENT_COMM_DISABLE, PTL_ME_EVENT_CT_COMM);
    if (keeps_headers(entry)) {
        struct unexpected *header = allocate(sizeof *header);
        *header = (struct unexpected){.holder = entry, .event = event};
        TAILQ_INSERT_TAIL(&entry->portal->unexpected, header, link);
        entry->object.users++;
        ni->headers++;
    }
    entry->used += event.mlength;
    bool is_full =
        has(entry, PTL_ME_MANAGE_LOCAL) && entry->description.length - entry->used < entry->description.min_free;
    if (is_full || has(entry, PTL_ME_USE_ONCE)) auto_unlink(entry);
}
