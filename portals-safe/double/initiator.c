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

static void finish(struct operation *operation) {
    charge(operation, false);
    (operation->source ? operation->source : operation->result)->object.ni->in_flight--;
    let_go(operation->source);
    let_go(operation->result);
    free(operation);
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

static int start(const char *call, struct operation *operation, ptl_process_t target) {
    struct ni *ni = (operation->source ? operation->source : operation->result)->object.ni;
    REQUIRE(target.rank < ni->size, "the rank is not in the map");
    REQUIRE(operation->request.length <= MAX_MESSAGE, "the message is too long");
    REQUIRE(!operation->result || operation->result->object.ni == ni, "the descriptors are of two interfaces");
    operation->request.initiator = ni->rank;
    operation->request.wants_answer = operation->result || operation->ack != PTL_NO_ACK_REQ;
    ni->in_flight++;
    submit(ni, target.rank, operation);
    return PTL_OK;
}

int PtlPut(PORTALS4_PUT) {
    ENTER();
    return start(
        call,
        prepare_put(call, PTL_EVENT_PUT, md, local_offset, length, ack, portal, bits, remote_offset, user, header),
        target);
}

int PtlGet(PORTALS4_LOCAL, PORTALS4_REMOTE) {
    ENTER();
    struct operation *operation = prepare(PTL_EVENT_GET, length, portal, bits, remote_offset, user);
    operation->result = use(call, md, local_offset, length);
    operation->result_offset = local_offset;
    return start(call, operation, target);
}

int PtlAtomic(PORTALS4_PUT, PORTALS4_ARITHMETIC) {
    ENTER();
    REQUIRE(op < PTL_SWAP, "the operation is a swap");
    struct operation *operation =
        prepare_put(call, PTL_EVENT_ATOMIC, md, local_offset, length, ack, portal, bits, remote_offset, user, header);
    set_arithmetic(call, &operation->request, op, datatype);
    return start(call, operation, target);
}

static int fetch(const char *call, PORTALS4_FETCH, const void *operand, PORTALS4_ARITHMETIC) {
    struct operation *operation = prepare_put(call, PTL_EVENT_FETCH_ATOMIC, md, local_offset, length, PTL_NO_ACK_REQ,
                                              portal, bits, remote_offset, user, header);
    operation->result = use(call, result_md, result_offset, length);
    operation->result_offset = result_offset;
    REQUIRE(result_md != md || result_offset >= local_offset + length || local_offset >= result_offset + length,
            "the result overlaps the source");
    set_arithmetic(call, &operation->request, op, datatype);
    if (op > PTL_SWAP && operand) memcpy(&operation->request.operand, operand, length);
    return start(call, operation, target);
}

int PtlFetchAtomic(PORTALS4_FETCH, PORTALS4_ARITHMETIC) {
    ENTER();
    REQUIRE(op < PTL_SWAP, "the operation is a swap");
    return fetch(call, result_md, result_offset, md, local_offset, length, target, portal, bits, remote_offset, user,
                 header, NULL, op, datatype);
}

int PtlSwap(PORTALS4_FETCH, const void *operand, PORTALS4_ARITHMETIC) {
    ENTER();
    REQUIRE(op == PTL_SWAP || (op > PTL_SWAP && op <= PTL_MSWAP && operand),
            "the operation is no swap, or lacks its operand");
    return fetch(call, result_md, result_offset, md, local_offset, length, target, portal, bits, remote_offset, user,
                 header, operand, op, datatype);
}

int PtlAtomicSync(void) {
    ENTER();
    return PTL_OK;
}
