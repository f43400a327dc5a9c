//! The accelerators whose memory a provider can reach.

use crate::sys;

/// Where memory lies. A number is that of the device in this process, as its driver counts.
///
/// ```
/// use ofi_safe::{Access, Caps, Device, Endpoint, Hints, Wait};
///
/// let domain = Hints::new().provider("shm").caps(Caps::MSG | Caps::HMEM).first()?.open()?;
/// let endpoint: Endpoint = domain.endpoint(&domain.address_vector(1)?, domain.completion_queue(8, Wait::Poll)?, &[])?;
/// let mut memory = vec![0u8; 4096];
/// let start = std::ptr::NonNull::new(memory.as_mut_ptr()).unwrap();
/// // SAFETY: the vector owns these bytes, and they stay where they are when it moves.
/// let buffer = unsafe { endpoint.device_buffer(memory, start, 4096, Device::Host) }?;
/// assert_eq!((buffer.total_len(), buffer.len()), (4096, 0));
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias = "fi_hmem_iface")]
#[non_exhaustive]
pub enum Device {
    /// The host's own memory, pinned or not.
    Host,
    /// An NVIDIA GPU.
    Cuda(i32),
    /// An AMD GPU. libfabric finds out which.
    Rocr,
    /// An Intel GPU, through Level Zero.
    Ze(i32),
    /// An AWS Neuron device.
    Neuron(i32),
    /// An Intel Gaudi device.
    SynapseAi(i32),
}

impl Device {
    pub(crate) fn describe(self, attr: &mut sys::fi_mr_attr) {
        // Every member of the union that names a device is an `int`.
        (attr.iface, attr.device.cuda) = match self {
            Self::Host => (sys::FI_HMEM_SYSTEM, 0),
            Self::Cuda(number) => (sys::FI_HMEM_CUDA, number),
            Self::Rocr => (sys::FI_HMEM_ROCR, 0),
            Self::Ze(number) => (sys::FI_HMEM_ZE, number),
            Self::Neuron(number) => (sys::FI_HMEM_NEURON, number),
            Self::SynapseAi(number) => (sys::FI_HMEM_SYNAPSEAI, number),
        };
    }
}
