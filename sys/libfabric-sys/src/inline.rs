//! The calls that the headers define as `static inline`: each goes through a table of its first argument.

use std::ffi::{c_char, c_int, c_void};

use crate::bindings::*;

macro_rules! through_tables {
    ($(
        $name:ident = $table:ident.$slot:ident($this:ident: $object:ty $(, $arg:ident: $type:ty)*) -> $result:ty;
    )*) => {$(
        #[doc = concat!("Calls `", stringify!($table), "->", stringify!($slot), "`, as its C namesake does.")]
        /// A provider that lacks the table or its entry gives `-FI_ENOSYS`.
        ///
        /// # Safety
        /// The object is open, and the arguments meet the rules of the call's manual page.
        #[inline]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $name($this: *mut $object $(, $arg: $type)*) -> $result {
            // SAFETY: an open object's tables are valid or null; the caller answers for the rest.
            unsafe {
                let table = (*$this).$table;
                match if table.is_null() { None } else { (*table).$slot } {
                    Some(call) => call($this.cast() $(, $arg)*),
                    None => -FI_ENOSYS as $result,
                }
            }
        }
    )*};
}

type In = *const c_void;
type Out = *mut c_void;

through_tables! {
    fi_close = ops.close(object: fid) -> c_int;
    fi_control = ops.control(object: fid, command: c_int, arg: Out) -> c_int;
    fi_ep_bind = ops.bind(ep: fid, other: *mut fid, flags: u64) -> c_int;
    fi_pep_bind = ops.bind(pep: fid, other: *mut fid, flags: u64) -> c_int;
    fi_mr_bind = ops.bind(mr: fid, other: *mut fid, flags: u64) -> c_int;

    fi_domain = ops.domain(fabric: fid_fabric, info: *mut fi_info, domain: *mut *mut fid_domain, context: Out) -> c_int;
    fi_passive_ep = ops.passive_ep(fabric: fid_fabric, info: *mut fi_info, pep: *mut *mut fid_pep, context: Out)
        -> c_int;
    fi_eq_open = ops.eq_open(fabric: fid_fabric, attr: *mut fi_eq_attr, eq: *mut *mut fid_eq, context: Out) -> c_int;
    fi_trywait = ops.trywait(fabric: fid_fabric, objects: *mut *mut fid, count: c_int) -> c_int;

    fi_av_open = ops.av_open(domain: fid_domain, attr: *mut fi_av_attr, av: *mut *mut fid_av, context: Out) -> c_int;
    fi_cq_open = ops.cq_open(domain: fid_domain, attr: *mut fi_cq_attr, cq: *mut *mut fid_cq, context: Out) -> c_int;
    fi_cntr_open = ops.cntr_open(domain: fid_domain, attr: *mut fi_cntr_attr, cntr: *mut *mut fid_cntr, context: Out)
        -> c_int;
    fi_endpoint = ops.endpoint(domain: fid_domain, info: *mut fi_info, ep: *mut *mut fid_ep, context: Out) -> c_int;
    fi_scalable_ep = ops.scalable_ep(domain: fid_domain, info: *mut fi_info, ep: *mut *mut fid_ep, context: Out)
        -> c_int;
    fi_mr_reg = mr.reg(domain: fid_domain, buf: In, len: usize, access: u64, offset: u64, key: u64, flags: u64,
        mr: *mut *mut fid_mr, context: Out) -> c_int;
    fi_mr_regattr = mr.regattr(domain: fid_domain, attr: *const fi_mr_attr, flags: u64, mr: *mut *mut fid_mr) -> c_int;

    fi_av_insert = ops.insert(av: fid_av, names: In, count: usize, addrs: *mut fi_addr_t, flags: u64, context: Out)
        -> c_int;
    fi_av_remove = ops.remove(av: fid_av, addrs: *mut fi_addr_t, count: usize, flags: u64) -> c_int;

    fi_cq_read = ops.read(cq: fid_cq, entries: Out, count: usize) -> isize;
    fi_cq_readfrom = ops.readfrom(cq: fid_cq, entries: Out, count: usize, sources: *mut fi_addr_t) -> isize;
    fi_cq_readerr = ops.readerr(cq: fid_cq, entry: *mut fi_cq_err_entry, flags: u64) -> isize;
    fi_cq_sread = ops.sread(cq: fid_cq, entries: Out, count: usize, condition: In, timeout: c_int) -> isize;
    fi_cq_sreadfrom = ops.sreadfrom(cq: fid_cq, entries: Out, count: usize, sources: *mut fi_addr_t, condition: In,
        timeout: c_int) -> isize;

    fi_eq_read = ops.read(eq: fid_eq, event: *mut u32, entry: Out, len: usize, flags: u64) -> isize;
    fi_eq_readerr = ops.readerr(eq: fid_eq, entry: *mut fi_eq_err_entry, flags: u64) -> isize;

    fi_listen = cm.listen(pep: fid_pep) -> c_int;
    fi_reject = cm.reject(pep: fid_pep, handle: *mut fid, data: In, len: usize) -> c_int;
    fi_connect = cm.connect(ep: fid_ep, name: In, data: In, len: usize) -> c_int;
    fi_accept = cm.accept(ep: fid_ep, data: In, len: usize) -> c_int;
    fi_shutdown = cm.shutdown(ep: fid_ep, flags: u64) -> c_int;

    fi_cntr_read = ops.read(cntr: fid_cntr) -> u64;
    fi_cntr_readerr = ops.readerr(cntr: fid_cntr) -> u64;
    fi_cntr_add = ops.add(cntr: fid_cntr, value: u64) -> c_int;
    fi_cntr_set = ops.set(cntr: fid_cntr, value: u64) -> c_int;
    fi_cntr_wait = ops.wait(cntr: fid_cntr, threshold: u64, timeout: c_int) -> c_int;

    fi_getname = cm.getname(ep: fid_ep, name: Out, len: *mut usize) -> c_int;
    fi_getopt = ops.getopt(ep: fid_ep, level: c_int, name: c_int, value: Out, len: *mut usize) -> c_int;
    fi_setopt = ops.setopt(ep: fid_ep, level: c_int, name: c_int, value: In, len: usize) -> c_int;
    fi_cancel = ops.cancel(ep: fid_ep, context: Out) -> isize;
    fi_tx_context = ops.tx_ctx(ep: fid_ep, index: c_int, attr: *mut fi_tx_attr, tx: *mut *mut fid_ep, context: Out)
        -> c_int;
    fi_rx_context = ops.rx_ctx(ep: fid_ep, index: c_int, attr: *mut fi_rx_attr, rx: *mut *mut fid_ep, context: Out)
        -> c_int;

    fi_recv = msg.recv(ep: fid_ep, buf: Out, len: usize, desc: Out, from: fi_addr_t, context: Out) -> isize;
    fi_send = msg.send(ep: fid_ep, buf: In, len: usize, desc: Out, to: fi_addr_t, context: Out) -> isize;
    fi_senddata = msg.senddata(ep: fid_ep, buf: In, len: usize, desc: Out, data: u64, to: fi_addr_t, context: Out)
        -> isize;
    fi_recvmsg = msg.recvmsg(ep: fid_ep, message: *const fi_msg, flags: u64) -> isize;
    fi_sendmsg = msg.sendmsg(ep: fid_ep, message: *const fi_msg, flags: u64) -> isize;
    fi_inject = msg.inject(ep: fid_ep, buf: In, len: usize, to: fi_addr_t) -> isize;
    fi_injectdata = msg.injectdata(ep: fid_ep, buf: In, len: usize, data: u64, to: fi_addr_t) -> isize;

    fi_trecv = tagged.recv(ep: fid_ep, buf: Out, len: usize, desc: Out, from: fi_addr_t, tag: u64, ignore: u64,
        context: Out) -> isize;
    fi_tsend = tagged.send(ep: fid_ep, buf: In, len: usize, desc: Out, to: fi_addr_t, tag: u64, context: Out) -> isize;
    fi_tsenddata = tagged.senddata(ep: fid_ep, buf: In, len: usize, desc: Out, data: u64, to: fi_addr_t, tag: u64,
        context: Out) -> isize;
    fi_trecvmsg = tagged.recvmsg(ep: fid_ep, message: *const fi_msg_tagged, flags: u64) -> isize;
    fi_tsendmsg = tagged.sendmsg(ep: fid_ep, message: *const fi_msg_tagged, flags: u64) -> isize;
    fi_tinject = tagged.inject(ep: fid_ep, buf: In, len: usize, to: fi_addr_t, tag: u64) -> isize;
    fi_tinjectdata = tagged.injectdata(ep: fid_ep, buf: In, len: usize, data: u64, to: fi_addr_t, tag: u64) -> isize;

    fi_read = rma.read(ep: fid_ep, buf: Out, len: usize, desc: Out, from: fi_addr_t, addr: u64, key: u64, context: Out)
        -> isize;
    fi_write = rma.write(ep: fid_ep, buf: In, len: usize, desc: Out, to: fi_addr_t, addr: u64, key: u64, context: Out)
        -> isize;
    fi_writedata = rma.writedata(ep: fid_ep, buf: In, len: usize, desc: Out, data: u64, to: fi_addr_t, addr: u64,
        key: u64, context: Out) -> isize;
    fi_readmsg = rma.readmsg(ep: fid_ep, message: *const fi_msg_rma, flags: u64) -> isize;
    fi_writemsg = rma.writemsg(ep: fid_ep, message: *const fi_msg_rma, flags: u64) -> isize;
    fi_inject_write = rma.inject(ep: fid_ep, buf: In, len: usize, to: fi_addr_t, addr: u64, key: u64) -> isize;

    fi_atomic = atomic.write(ep: fid_ep, buf: In, count: usize, desc: Out, to: fi_addr_t, addr: u64, key: u64,
        datatype: fi_datatype, op: fi_op, context: Out) -> isize;
    fi_fetch_atomic = atomic.readwrite(ep: fid_ep, buf: In, count: usize, desc: Out, result: Out, result_desc: Out,
        to: fi_addr_t, addr: u64, key: u64, datatype: fi_datatype, op: fi_op, context: Out) -> isize;
    fi_compare_atomic = atomic.compwrite(ep: fid_ep, buf: In, count: usize, desc: Out, compare: In, compare_desc: Out,
        result: Out, result_desc: Out, to: fi_addr_t, addr: u64, key: u64, datatype: fi_datatype, op: fi_op,
        context: Out) -> isize;
    fi_atomicmsg = atomic.writemsg(ep: fid_ep, message: *const fi_msg_atomic, flags: u64) -> isize;
    fi_fetch_atomicmsg = atomic.readwritemsg(ep: fid_ep, message: *const fi_msg_atomic, results: *mut fi_ioc,
        result_desc: *mut Out, result_count: usize, flags: u64) -> isize;
    fi_compare_atomicmsg = atomic.compwritemsg(ep: fid_ep, message: *const fi_msg_atomic, compare: *const fi_ioc,
        compare_desc: *mut Out, compare_count: usize, results: *mut fi_ioc, result_desc: *mut Out, result_count: usize,
        flags: u64) -> isize;
    fi_atomicvalid = atomic.writevalid(ep: fid_ep, datatype: fi_datatype, op: fi_op, count: *mut usize) -> c_int;
    fi_fetch_atomicvalid = atomic.readwritevalid(ep: fid_ep, datatype: fi_datatype, op: fi_op, count: *mut usize)
        -> c_int;
    fi_compare_atomicvalid = atomic.compwritevalid(ep: fid_ep, datatype: fi_datatype, op: fi_op, count: *mut usize)
        -> c_int;
}

/// Describes the provider's own code in an error entry. Gives null if the provider cannot.
///
/// # Safety
/// The queue is open, `errno` and `data` come from its latest error entry, and `buf` has room for `len` bytes.
pub unsafe fn fi_cq_strerror(cq: *mut fid_cq, errno: c_int, data: In, buf: *mut c_char, len: usize) -> *const c_char {
    // SAFETY: an open queue has its table; the caller answers for the rest.
    unsafe { (*(*cq).ops).strerror.map_or(std::ptr::null(), |call| call(cq, errno, data, buf, len)) }
}

/// The address of one receive context of the scalable endpoint at `addr`.
pub const fn fi_rx_addr(addr: fi_addr_t, index: u64, rx_ctx_bits: u32) -> fi_addr_t {
    if rx_ctx_bits == 0 { addr } else { (index << (64 - rx_ctx_bits)) | addr }
}
