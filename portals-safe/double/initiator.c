/* Memory descriptors, and the operations that start from them. */
#include "double.h"

#include <unistd.h>

int PtlMDBind(ptl_handle_ni_t ni, const ptl_md_t *description, ptl_handle_md_t *handle) {
    ENTER();
    struct ni *parent = find(call, ni, NI);
    REQUIRE(!(description->options & (PTL_IOVEC | PTL_MD_VOLATILE)), "that option is not implemented");
    if (must_fail(call)) return PTL_NO_SPACE;
    struct md *md = create(MD, parent, sizeof *md);
    md->description = *description;
    md->eq = depend_on(call, description->eq_handle, EQ, parent);
    md->ct = depend_on(call, description->ct_handle, CT, parent);
    *handle = md->object.handle;
    return PTL_OK;
}

int PtlMDRelease(ptl_handle_md_t handle) {
    ENTER();
    struct md *md = find(call, handle, MD);
    let_go(md->eq);
    let_go(md->ct);
    destroy(call, &md->object);
    return PTL_OK;
}

static void report(const struct md *md, ptl_event_t event, unsigned counted, bool has_event) {
    unsigned options = md->description.options;
    unsigned off = PTL_MD_EVENT_SUCCESS_DISABLE | (event.type == PTL_EVENT_SEND ? PTL_MD_EVENT_SEND_DISABLE : 0);
    if (has_event && (event.ni_fail_type != PTL_NI_OK || !(options & off))) post(md->eq, event, 0);
    if (options & counted) count(md->ct, &event, options & PTL_MD_EVENT_CT_BYTES);
}

static void report_send(const struct operation *operation, ptl_ni_fail_t failure) {
    ptl_event_t event = {.type = PTL_EVENT_SEND,
                         .user_ptr = operation->user,
                         .mlength = operation->request.length,
                         .ni_fail_type = failure};
    report(operation->source, event, PTL_MD_EVENT_CT_SEND, true);
}

static struct ni *interface_of(const struct operation *operation) {
    return (operation->source ? operation->source : operation->result)->object.ni;
}

void discard(struct operation *operation) {
    interface_of(operation)->in_flight--;
    let_go(operation->source);
    let_go(operation->result);
    free(operation);
}

static void finish(struct operation *operation) {
    charge(operation, false);
    discard(operation);
}

void transmit(struct connection *connection, struct operation *operation) {
    append_bytes(&connection->out, &operation->request, sizeof operation->request);
    if (operation->source) {
        const char *start = operation->source->description.start;
        append_payload(&connection->out, operation->source->object.ni, start + operation->source_offset,
                       operation->request.payload);
        operation->source->object.ni->sent += operation->request.payload;
        report_send(operation, PTL_NI_OK);
    }
    if (operation->request.wants_answer)
        TAILQ_INSERT_TAIL(&connection->unanswered, operation, link);
    else
        finish(operation);
}

void complete(struct operation *operation, const struct packet *answer, const char *payload) {
    ptl_event_t event = {.type = operation->result ? PTL_EVENT_REPLY : PTL_EVENT_ACK,
                         .user_ptr = operation->user,
                         .mlength = answer->length,
                         .remote_offset = answer->offset,
                         .ptl_list = answer->list,
                         .ni_fail_type = answer->failure};
    if (operation->result) {
        char *start = operation->result->description.start;
        if (answer->payload > operation->request.length) misuse("reply", "it is longer than its request");
        if (answer->payload > 0) memcpy(start + operation->result_offset, payload, answer->payload);
        report(operation->result, event, PTL_MD_EVENT_CT_REPLY, true);
    } else {
        report(operation->source, event, PTL_MD_EVENT_CT_ACK, operation->ack == PTL_ACK_REQ);
    }
    finish(operation);
}

void fail_unsent(struct operation *operation) {
    if (!operation->source) {
        complete(operation, &(struct packet){.failure = PTL_NI_UNDELIVERABLE}, "");
        return;
    }
    report_send(operation, PTL_NI_UNDELIVERABLE);
    finish(operation);
}

static struct md *use(const char *call, ptl_handle_md_t handle, ptl_size_t offset, ptl_size_t length) {
    struct md *md = find(call, handle, MD);
    REQUIRE(offset <= md->description.length && length <= md->description.length - offset,
            "the range is past the descriptor's end");
    md->object.users++;
    return md;
}

static struct operation *prepare(ptl_event_kind_t type, ptl_size_t length, ptl_pt_index_t portal, ptl_match_bits_t bits,
                                 ptl_size_t offset, void *user) {
    struct operation *operation = allocate(sizeof *operation);
    operation->request = (struct packet){
        .type = type, .length = length, .portal = portal, .bits = bits, .offset = offset, .uid = geteuid()};
    operation->user = user;
    return operation;
}

static struct operation *prepare_put(const char *call, ptl_event_kind_t type, PORTALS4_LOCAL, ptl_ack_req_t ack,
                                     ptl_pt_index_t portal, ptl_match_bits_t bits, ptl_size_t remote_offset, void *user,
                                     ptl_hdr_data_t header) {
    struct operation *operation = prepare(type, length, portal, bits, remote_offset, user);
    operation->source = use(call, md, local_offset, length);
    operation->source_offset = local_offset;
    operation->request.payload = length;
    operation->request.header = header;
    operation->ack = ack;
    REQUIRE(ack <= PTL_OC_ACK_REQ, "there is no such acknowledgement");
    REQUIRE(ack != PTL_ACK_REQ || operation->source->eq, "an acknowledgement needs a queue");
    return operation;
}

static void set_arithmetic(const char *call, struct packet *request, PORTALS4_ARITHMETIC) {
    size_t size = element_size(datatype);
    if (size == 0) misuse(call, "that datatype is not implemented");
    REQUIRE(request->length <= MAX_ATOMIC, "the operation is too long");
    REQUIRE(request->length % size == 0 && request->offset % size == 0, "the elements are cut or misaligned");
    bool on_bits = (op >= PTL_LOR && op <= PTL_BXOR) || op == PTL_MSWAP;
    REQUIRE(!on_bits || (datatype != PTL_FLOAT && datatype != PTL_DOUBLE), "the operation needs integers");
    REQUIRE(op <= PTL_SWAP || request->length == size, "a conditional swap takes one element");
    request->op = op;
    request->datatype = datatype;
}

/* Starts the operation, at once if the trigger is PTL_CT_NONE. */
static int start(const char *call, struct operation *operation, ptl_process_t target, PORTALS4_TRIGGER) {
    struct ni *ni = interface_of(operation);
    REQUIRE(ni->physical || target.rank < ni->size, "the rank is not in the map");
    REQUIRE(!ni->physical || (target.phys.nid != PTL_NID_ANY && target.phys.pid != PTL_PID_ANY),
            "the target is a wildcard");
    REQUIRE(operation->request.length <= MAX_MESSAGE, "the message is too long");
    REQUIRE(!operation->result || operation->result->object.ni == ni, "the descriptors are of two interfaces");
    operation->target = target;
    operation->request.initiator = ni->physical ? ni->id : (ptl_process_t){.phys = {.nid = ni->rank}};
    operation->request.wants_answer = operation->result || operation->ack != PTL_NO_ACK_REQ;
    ni->in_flight++;
    if (trigger != PTL_CT_NONE)
        return arm(call, ni, (struct trigger){.operation = operation, .threshold = threshold}, trigger);
    submit(ni, operation);
    return PTL_OK;
}

/* The arguments that the parameter lists in portals4.h declare. */
#define LOCAL md, local_offset, length
#define REMOTE target, portal, bits, remote_offset, user
#define PUT LOCAL, ack, REMOTE, header
#define FETCH result_md, result_offset, LOCAL, REMOTE, header

/* Defines an operation and its triggered form, both by `function`. */
#define BOTH_FORMS(name, function, parameters, ...)                                                                    \
    int Ptl##name(UNWRAP parameters) {                                                                                 \
        ENTER();                                                                                                       \
        return function(call, __VA_ARGS__, PTL_CT_NONE, 0);                                                            \
    }                                                                                                                  \
    int PtlTriggered##name(UNWRAP parameters, PORTALS4_TRIGGER) {                                                      \
        ENTER();                                                                                                       \
        find(call, trigger, CT);                                                                                       \
        return function(call, __VA_ARGS__, trigger, threshold);                                                        \
    }
#define UNWRAP(...) __VA_ARGS__

static int put(const char *call, PORTALS4_PUT, PORTALS4_TRIGGER) {
    struct operation *operation =
        prepare_put(call, PTL_EVENT_PUT, LOCAL, ack, portal, bits, remote_offset, user, header);
    return start(call, operation, target, trigger, threshold);
}

static int get(const char *call, PORTALS4_LOCAL, PORTALS4_REMOTE, PORTALS4_TRIGGER) {
    struct operation *operation = prepare(PTL_EVENT_GET, length, portal, bits, remote_offset, user);
    operation->result = use(call, LOCAL);
    operation->result_offset = local_offset;
    return start(call, operation, target, trigger, threshold);
}

static int atomic(const char *call, PORTALS4_PUT, PORTALS4_ARITHMETIC, PORTALS4_TRIGGER) {
    REQUIRE(op < PTL_SWAP, "the operation is a swap");
    struct operation *operation =
        prepare_put(call, PTL_EVENT_ATOMIC, LOCAL, ack, portal, bits, remote_offset, user, header);
    set_arithmetic(call, &operation->request, op, datatype);
    return start(call, operation, target, trigger, threshold);
}

static int fetch(const char *call, PORTALS4_FETCH, const void *operand, PORTALS4_ARITHMETIC, PORTALS4_TRIGGER) {
    struct operation *operation =
        prepare_put(call, PTL_EVENT_FETCH_ATOMIC, LOCAL, PTL_NO_ACK_REQ, portal, bits, remote_offset, user, header);
    operation->result = use(call, result_md, result_offset, length);
    operation->result_offset = result_offset;
    REQUIRE(result_md != md || result_offset >= local_offset + length || local_offset >= result_offset + length,
            "the result overlaps the source");
    set_arithmetic(call, &operation->request, op, datatype);
    if (op > PTL_SWAP && operand) memcpy(&operation->request.operand, operand, length);
    return start(call, operation, target, trigger, threshold);
}

static int fetch_atomic(const char *call, PORTALS4_FETCH, PORTALS4_ARITHMETIC, PORTALS4_TRIGGER) {
    REQUIRE(op < PTL_SWAP, "the operation is a swap");
    return fetch(call, FETCH, NULL, op, datatype, trigger, threshold);
}

static int swap(const char *call, PORTALS4_FETCH, const void *operand, PORTALS4_ARITHMETIC, PORTALS4_TRIGGER) {
    REQUIRE(op == PTL_SWAP || (op > PTL_SWAP && op <= PTL_MSWAP && operand),
            "the operation is no swap, or lacks its operand");
    return fetch(call, FETCH, operand, op, datatype, trigger, threshold);
}

BOTH_FORMS(Put, put, (PORTALS4_PUT), PUT)
BOTH_FORMS(Get, get, (PORTALS4_LOCAL, PORTALS4_REMOTE), LOCAL, REMOTE)
BOTH_FORMS(Atomic, atomic, (PORTALS4_PUT, PORTALS4_ARITHMETIC), PUT, op, datatype)
BOTH_FORMS(FetchAtomic, fetch_atomic, (PORTALS4_FETCH, PORTALS4_ARITHMETIC), FETCH, op, datatype)
BOTH_FORMS(Swap, swap, (PORTALS4_FETCH, const void *operand, PORTALS4_ARITHMETIC), FETCH, operand, op, datatype)

int PtlAtomicSync(void) {
    ENTER();
    return PTL_OK;
}
