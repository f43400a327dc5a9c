/* The Portals 4 API, with the layouts and values that Sandia's implementation gives it. */
#ifndef PORTALS4_H
#define PORTALS4_H

#include <stdint.h>

/* Scalars */

typedef uint8_t ptl_ack_req_t, ptl_datatype_t, ptl_event_kind_t, ptl_list_t, ptl_ni_fail_t, ptl_op_t, ptl_search_op_t;
typedef uint32_t ptl_interface_t, ptl_nid_t, ptl_pid_t, ptl_pt_index_t, ptl_rank_t, ptl_sr_index_t, ptl_time_t,
    ptl_uid_t;
typedef uint64_t ptl_hdr_data_t, ptl_match_bits_t, ptl_size_t;
typedef int ptl_sr_value_t;
typedef uint32_t ptl_handle_any_t;
typedef ptl_handle_any_t ptl_handle_ct_t, ptl_handle_eq_t, ptl_handle_le_t, ptl_handle_md_t, ptl_handle_me_t,
    ptl_handle_ni_t;

#define PTL_CT_NONE 0x5fffffffu
#define PTL_EQ_NONE 0x3fffffffu
#define PTL_IFACE_DEFAULT UINT32_MAX
#define PTL_INVALID_HANDLE UINT32_MAX
#define PTL_NID_ANY UINT16_MAX
#define PTL_PID_ANY UINT16_MAX
#define PTL_PT_ANY UINT32_MAX
#define PTL_RANK_ANY UINT32_MAX
#define PTL_SIZE_MAX UINT64_MAX
#define PTL_TIME_FOREVER UINT32_MAX
#define PTL_UID_ANY UINT32_MAX

/* Choices, numbered from 0 */

// clang-format off
enum { PTL_OK, PTL_ARG_INVALID, PTL_CT_NONE_REACHED, PTL_EQ_DROPPED, PTL_EQ_EMPTY, PTL_FAIL, PTL_IGNORED, PTL_IN_USE,
       PTL_LIST_TOO_LONG, PTL_NO_INIT, PTL_NO_SPACE, PTL_PID_IN_USE, PTL_PT_FULL, PTL_PT_EQ_NEEDED, PTL_PT_IN_USE };
enum { PTL_NI_OK, PTL_NI_UNDELIVERABLE, PTL_NI_DROPPED, PTL_NI_PT_DISABLED, PTL_NI_PERM_VIOLATION, PTL_NI_OP_VIOLATION,
       PTL_NI_NO_MATCH, PTL_NI_SEGV };
enum { PTL_SR_DROP_COUNT, PTL_SR_PERMISSION_VIOLATIONS, PTL_SR_OPERATION_VIOLATIONS };
enum { PTL_PRIORITY_LIST, PTL_OVERFLOW_LIST };
enum { PTL_SEARCH_ONLY, PTL_SEARCH_DELETE };
enum { PTL_NO_ACK_REQ, PTL_ACK_REQ, PTL_CT_ACK_REQ, PTL_OC_ACK_REQ };
enum { PTL_MIN, PTL_MAX, PTL_SUM, PTL_PROD, PTL_LOR, PTL_LAND, PTL_BOR, PTL_BAND, PTL_LXOR, PTL_BXOR, PTL_SWAP,
       PTL_CSWAP, PTL_CSWAP_NE, PTL_CSWAP_LE, PTL_CSWAP_LT, PTL_CSWAP_GE, PTL_CSWAP_GT, PTL_MSWAP };
enum { PTL_INT8_T, PTL_UINT8_T, PTL_INT16_T, PTL_UINT16_T, PTL_INT32_T, PTL_UINT32_T, PTL_FLOAT, PTL_INT64_T,
       PTL_UINT64_T, PTL_DOUBLE, PTL_FLOAT_COMPLEX, PTL_DOUBLE_COMPLEX, PTL_LONG_DOUBLE, PTL_LONG_DOUBLE_COMPLEX };
enum { PTL_EVENT_GET, PTL_EVENT_GET_OVERFLOW, PTL_EVENT_PUT, PTL_EVENT_PUT_OVERFLOW, PTL_EVENT_ATOMIC,
       PTL_EVENT_ATOMIC_OVERFLOW, PTL_EVENT_FETCH_ATOMIC, PTL_EVENT_FETCH_ATOMIC_OVERFLOW, PTL_EVENT_REPLY,
       PTL_EVENT_SEND, PTL_EVENT_ACK, PTL_EVENT_PT_DISABLED, PTL_EVENT_LINK, PTL_EVENT_AUTO_UNLINK, PTL_EVENT_AUTO_FREE,
       PTL_EVENT_SEARCH };
// clang-format on

/* Option bits */

enum { PTL_IOVEC = 0x1 };
enum { PTL_NI_MATCHING = 0x1, PTL_NI_NO_MATCHING = 0x2, PTL_NI_LOGICAL = 0x4, PTL_NI_PHYSICAL = 0x8 };
enum { PTL_TARGET_BIND_INACCESSIBLE = 0x1, PTL_TOTAL_DATA_ORDERING = 0x2, PTL_COHERENT_ATOMICS = 0x4 };
enum { PTL_PT_ONLY_USE_ONCE = 0x1, PTL_PT_FLOWCTRL = 0x2, PTL_PT_ONLY_TRUNCATE = 0x4 };

enum {
    PTL_MD_EVENT_CT_SEND = 0x2,
    PTL_MD_EVENT_CT_REPLY = 0x4,
    PTL_MD_EVENT_CT_ACK = 0x8,
    PTL_MD_UNORDERED = 0x10,
    PTL_MD_EVENT_SUCCESS_DISABLE = 0x20,
    PTL_MD_VOLATILE = 0x40,
    PTL_MD_EVENT_SEND_DISABLE = 0x80,
    PTL_MD_EVENT_CT_BYTES = 0x4000,
};

/* List entries and match entries share these. */
#define PORTALS4_ENTRY_BIT(name, bit) PTL_LE_##name = (bit), PTL_ME_##name = (bit)
enum {
    PORTALS4_ENTRY_BIT(OP_PUT, 0x2),
    PORTALS4_ENTRY_BIT(OP_GET, 0x4),
    PORTALS4_ENTRY_BIT(USE_ONCE, 0x8),
    PORTALS4_ENTRY_BIT(UNEXPECTED_HDR_DISABLE, 0x10),
    PORTALS4_ENTRY_BIT(IS_ACCESSIBLE, 0x20),
    PORTALS4_ENTRY_BIT(EVENT_LINK_DISABLE, 0x40),
    PORTALS4_ENTRY_BIT(EVENT_COMM_DISABLE, 0x80),
    PORTALS4_ENTRY_BIT(EVENT_FLOWCTRL_DISABLE, 0x100),
    PORTALS4_ENTRY_BIT(EVENT_SUCCESS_DISABLE, 0x200),
    PORTALS4_ENTRY_BIT(EVENT_OVER_DISABLE, 0x400),
    PORTALS4_ENTRY_BIT(EVENT_UNLINK_DISABLE, 0x800),
    PORTALS4_ENTRY_BIT(EVENT_CT_COMM, 0x1000),
    PORTALS4_ENTRY_BIT(EVENT_CT_OVERFLOW, 0x2000),
    PORTALS4_ENTRY_BIT(EVENT_CT_BYTES, 0x4000),
    PTL_ME_MANAGE_LOCAL = 0x8000,
    PTL_ME_NO_TRUNCATE = 0x10000,
    PTL_ME_MAY_ALIGN = 0x20000,
};

/* Structures */

typedef union {
    ptl_rank_t rank;
    struct {
        ptl_nid_t nid;
        ptl_pid_t pid;
    } phys;
} ptl_process_t;

typedef struct {
    int max_entries, max_unexpected_headers, max_mds, max_cts, max_eqs, max_pt_index, max_iovecs, max_list_size,
        max_triggered_ops;
    ptl_size_t max_msg_size, max_atomic_size, max_fetch_atomic_size, max_waw_ordered_size, max_war_ordered_size,
        max_volatile_size;
    unsigned features;
} ptl_ni_limits_t;

typedef struct {
    void *iov_base;
    ptl_size_t iov_len;
} ptl_iovec_t;

typedef struct {
    ptl_size_t success, failure;
} ptl_ct_event_t;

typedef struct {
    void *start;
    ptl_size_t length;
    unsigned options;
    ptl_handle_eq_t eq_handle;
    ptl_handle_ct_t ct_handle;
} ptl_md_t;

typedef struct {
    void *start;
    ptl_size_t length;
    ptl_handle_ct_t ct_handle;
    ptl_uid_t uid;
    unsigned options;
} ptl_le_t;

typedef struct {
    void *start;
    ptl_size_t length;
    ptl_handle_ct_t ct_handle;
    ptl_uid_t uid;
    unsigned options;
    ptl_process_t match_id;
    ptl_match_bits_t match_bits, ignore_bits;
    ptl_size_t min_free;
} ptl_me_t;

typedef struct {
    void *start, *user_ptr;
    ptl_hdr_data_t hdr_data;
    ptl_match_bits_t match_bits;
    ptl_size_t rlength, mlength, remote_offset;
    ptl_process_t initiator;
    ptl_uid_t uid;
    ptl_pt_index_t pt_index;
    ptl_event_kind_t type;
    ptl_list_t ptl_list;
    ptl_ni_fail_t ni_fail_type;
    ptl_op_t atomic_operation;
    ptl_datatype_t atomic_type;
} ptl_event_t;

/* The library and its interfaces */

int PtlInit(void);
void PtlFini(void);
int PtlHandleIsEqual(ptl_handle_any_t one, ptl_handle_any_t other);
int PtlNIInit(ptl_interface_t iface, unsigned options, ptl_pid_t pid, const ptl_ni_limits_t *desired,
              ptl_ni_limits_t *actual, ptl_handle_ni_t *ni);
int PtlNIFini(ptl_handle_ni_t ni);
int PtlNIHandle(ptl_handle_any_t object, ptl_handle_ni_t *ni);
int PtlNIStatus(ptl_handle_ni_t ni, ptl_sr_index_t which, ptl_sr_value_t *value);
int PtlGetId(ptl_handle_ni_t ni, ptl_process_t *id);
int PtlGetPhysId(ptl_handle_ni_t ni, ptl_process_t *id);
int PtlGetUid(ptl_handle_ni_t ni, ptl_uid_t *uid);
int PtlSetMap(ptl_handle_ni_t ni, ptl_size_t size, const ptl_process_t *map);
int PtlGetMap(ptl_handle_ni_t ni, ptl_size_t room, ptl_process_t *map, ptl_size_t *size);
int PtlStartBundle(ptl_handle_ni_t ni);
int PtlEndBundle(ptl_handle_ni_t ni);

/* Event queues and counters */

int PtlEQAlloc(ptl_handle_ni_t ni, ptl_size_t capacity, ptl_handle_eq_t *eq);
int PtlEQFree(ptl_handle_eq_t eq);
int PtlEQGet(ptl_handle_eq_t eq, ptl_event_t *event);
int PtlEQWait(ptl_handle_eq_t eq, ptl_event_t *event);
int PtlEQPoll(const ptl_handle_eq_t *eqs, unsigned count, ptl_time_t timeout, ptl_event_t *event, unsigned *which);
int PtlCTAlloc(ptl_handle_ni_t ni, ptl_handle_ct_t *ct);
int PtlCTFree(ptl_handle_ct_t ct);
int PtlCTGet(ptl_handle_ct_t ct, ptl_ct_event_t *value);
int PtlCTSet(ptl_handle_ct_t ct, ptl_ct_event_t value);
int PtlCTInc(ptl_handle_ct_t ct, ptl_ct_event_t step);
int PtlCTWait(ptl_handle_ct_t ct, ptl_size_t goal, ptl_ct_event_t *value);
int PtlCTPoll(const ptl_handle_ct_t *cts, const ptl_size_t *goals, unsigned count, ptl_time_t timeout,
              ptl_ct_event_t *value, unsigned *which);
int PtlCTCancelTriggered(ptl_handle_ct_t ct);

/* The target's side */

#define PORTALS4_PORTAL ptl_handle_ni_t ni, ptl_pt_index_t portal

int PtlPTAlloc(ptl_handle_ni_t ni, unsigned options, ptl_handle_eq_t eq, ptl_pt_index_t wanted, ptl_pt_index_t *portal);
int PtlPTFree(PORTALS4_PORTAL);
int PtlPTDisable(PORTALS4_PORTAL);
int PtlPTEnable(PORTALS4_PORTAL);
int PtlLEAppend(PORTALS4_PORTAL, const ptl_le_t *entry, ptl_list_t list, void *user, ptl_handle_le_t *le);
int PtlMEAppend(PORTALS4_PORTAL, const ptl_me_t *entry, ptl_list_t list, void *user, ptl_handle_me_t *me);
int PtlLESearch(PORTALS4_PORTAL, const ptl_le_t *entry, ptl_search_op_t op, void *user);
int PtlMESearch(PORTALS4_PORTAL, const ptl_me_t *entry, ptl_search_op_t op, void *user);
int PtlLEUnlink(ptl_handle_le_t le);
int PtlMEUnlink(ptl_handle_me_t me);

/* The initiator's side. Each operation has a triggered form, with the same parameters and two more. */

#define PORTALS4_LOCAL ptl_handle_md_t md, ptl_size_t local_offset, ptl_size_t length
#define PORTALS4_REMOTE                                                                                                \
    ptl_process_t target, ptl_pt_index_t portal, ptl_match_bits_t bits, ptl_size_t remote_offset, void *user
#define PORTALS4_PUT PORTALS4_LOCAL, ptl_ack_req_t ack, PORTALS4_REMOTE, ptl_hdr_data_t header
#define PORTALS4_FETCH                                                                                                 \
    ptl_handle_md_t result_md, ptl_size_t result_offset, PORTALS4_LOCAL, PORTALS4_REMOTE, ptl_hdr_data_t header
#define PORTALS4_ARITHMETIC ptl_op_t op, ptl_datatype_t datatype
#define PORTALS4_TRIGGER ptl_handle_ct_t trigger, ptl_size_t threshold

int PtlMDBind(ptl_handle_ni_t ni, const ptl_md_t *description, ptl_handle_md_t *md);
int PtlMDRelease(ptl_handle_md_t md);
int PtlPut(PORTALS4_PUT);
int PtlGet(PORTALS4_LOCAL, PORTALS4_REMOTE);
int PtlAtomic(PORTALS4_PUT, PORTALS4_ARITHMETIC);
int PtlFetchAtomic(PORTALS4_FETCH, PORTALS4_ARITHMETIC);
int PtlSwap(PORTALS4_FETCH, const void *operand, PORTALS4_ARITHMETIC);
int PtlAtomicSync(void);
int PtlTriggeredPut(PORTALS4_PUT, PORTALS4_TRIGGER);
int PtlTriggeredGet(PORTALS4_LOCAL, PORTALS4_REMOTE, PORTALS4_TRIGGER);
int PtlTriggeredAtomic(PORTALS4_PUT, PORTALS4_ARITHMETIC, PORTALS4_TRIGGER);
int PtlTriggeredFetchAtomic(PORTALS4_FETCH, PORTALS4_ARITHMETIC, PORTALS4_TRIGGER);
int PtlTriggeredSwap(PORTALS4_FETCH, const void *operand, PORTALS4_ARITHMETIC, PORTALS4_TRIGGER);
int PtlTriggeredCTInc(ptl_handle_ct_t ct, ptl_ct_event_t step, PORTALS4_TRIGGER);
int PtlTriggeredCTSet(ptl_handle_ct_t ct, ptl_ct_event_t value, PORTALS4_TRIGGER);

#endif
