//! The two jumps on the way of a watched call, which Rust cannot write.
//!
//! The second is a stub that gets the call's return address. It copies that to the first register for floating-point
//! arguments, which no watched function has. So the function finds it as one more argument, however many of the others
//! are on the stack.

/// The bits of the address that a call returns to; or zero on a processor that has no stub.
pub type Caller = f64;

/// Defines a function that goes on to `$target` with the same arguments and its [`Caller`].
macro_rules! with_caller {
    ($stub:ident($($name:ident: $type:ty),*) => $target:ident) => {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        // SAFETY: it changes only a register that the caller does not expect back, and leaves the stack alone.
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $stub($($name: $type),*) -> c_int {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("movq xmm0, qword ptr [rsp]", "jmp {}", sym $target);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("fmov d0, x30", "b {}", sym $target);
        }

        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        unsafe extern "C-unwind" fn $stub($($name: $type),*) -> c_int {
            $target($($name,)* 0.0)
        }
    };
}
pub(crate) use with_caller;

/// Defines an exported function that jumps to where `$way` points. The compiler would load that first, in a second
/// instruction.
macro_rules! export_by {
    ($function:ident($($name:ident: $type:ty),*) => $way:ident) => {
        #[cfg(target_arch = "x86_64")]
        #[unsafe(no_mangle)]
        // SAFETY: it changes no register, and `$way` points to a function with the same signature.
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $function($($name: $type),*) -> c_int {
            std::arch::naked_asm!(".cfi_startproc", "jmp qword ptr [rip + {}]", ".cfi_endproc", sym $way);
        }

        #[cfg(not(target_arch = "x86_64"))]
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $function($($name: $type),*) -> c_int {
            $way($($name),*)
        }
    };
}
pub(crate) use export_by;
