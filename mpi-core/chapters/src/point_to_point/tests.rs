//! What becomes of an operation that its starter leaves behind, in a job of one rank.

#![allow(unsafe_code)]

use mpi_memory::Buffer;

use super::SendMode::{Standard, Synchronous};
use crate::runtime::ThreadLevel;

const LONG: usize = 1 << 20;

#[test]
fn a_dropped_request_never_uses_borrowed_memory_again() {
    let comm = &crate::life::initialize(ThreadLevel::Single).unwrap().comm_self;
    let mut memory = vec![1u8; LONG];
    // SAFETY: the vector outlives each request, and is read only once those have gone.
    let borrowed = unsafe { Buffer::from_raw(memory.as_mut_ptr(), LONG) };
    let receive = |tag| {
        let whole = Buffer::scratch(LONG).unwrap();
        let status = comm.receive(&whole, 0, tag).unwrap().into_result().unwrap();
        whole.slice(0, status.bytes).to_vec().unwrap()
    };

    // A receive is withdrawn, so its message goes to the next.
    drop(comm.start_receive(borrowed.clone(), 0, 0).unwrap());
    comm.send(Standard, &Buffer::holding(&[7u8; 4]).unwrap(), 0, 0).unwrap();
    assert_eq!(receive(0), [7; 4]);
    assert_eq!(borrowed.to_vec().unwrap(), [1; LONG]);

    // So is a send that has not been matched.
    drop(comm.start_send(Standard, &borrowed, 0, 1).unwrap());
    assert_eq!(comm.probe(0, 1, false).unwrap(), None);

    // One that has been is seen through.
    let whole = Buffer::scratch(LONG).unwrap();
    let receiving = comm.start_receive(whole.clone(), 0, 2).unwrap();
    drop(comm.start_send(Standard, &borrowed, 0, 2).unwrap());
    borrowed.zero();
    assert_eq!(receiving.finish().into_result().unwrap().bytes, LONG);
    assert_eq!(whole.to_vec().unwrap(), [1; LONG]);

    // One that owns its memory goes on.
    drop(comm.start_send(Synchronous, &Buffer::holding(&[9u8; 4]).unwrap(), 0, 3).unwrap());
    assert_eq!(receive(3), [9; 4]);
}
