//! The predefined operations as kernels for a GPU. Each rounds as its loop on the host does, so both give the same bits,
//! but for those of a NaN.

#![allow(unsafe_code)]

use super::Builtin::{self, *};
use crate::buffer::Buffer;
use crate::datatype::basic::{Basic, Format};

/// What `reduce.ptx` needs for one operation on one type.
struct Recipe {
    /// The type of `%a` to `%f`.
    register: &'static str,
    body: String,
}

/// `%a = %a op %b`, for the operations that only compare. `min` and `max` would treat a NaN otherwise.
fn ordered(operation: Builtin, kind: &str) -> Option<String> {
    let comparison = match operation {
        Min => "lt",
        Max => "gt",
        _ => return None,
    };
    Some(format!("setp.{comparison}.{kind} %p, %a, %b; selp.{kind} %a, %a, %b, %p;"))
}

/// All widths are computed in 64 bits: a load extends, and a store cuts.
fn integer(operation: Builtin, sign: char, size: usize) -> Option<Recipe> {
    let logical =
        |name| format!("setp.ne.u64 %p, %a, 0; setp.ne.u64 %q, %b, 0; {name}.pred %p, %p, %q; selp.u64 %a, 1, 0, %p;");
    let step = match operation {
        Sum => "add.u64 %a, %a, %b;".into(),
        Product => "mul.lo.u64 %a, %a, %b;".into(),
        BitAnd => "and.b64 %a, %a, %b;".into(),
        BitOr => "or.b64 %a, %a, %b;".into(),
        BitXor => "xor.b64 %a, %a, %b;".into(),
        And => logical("and"),
        Or => logical("or"),
        Xor => logical("xor"),
        _ => ordered(operation, &format!("{sign}64"))?,
    };
    let kind = format!("{sign}{}", 8 * size);
    let body = format!("ld.{kind} %a, [%l]; ld.{kind} %b, [%r]; {step} st.{kind} [%o], %a;");
    (size <= 8).then_some(Recipe { register: "b64", body })
}

/// `%a = %a op %b`. Naming the rounding keeps the compiler from fusing steps.
fn arithmetic(operation: Builtin, kind: &str) -> Option<String> {
    match operation {
        Sum => Some(format!("add.rn.{kind} %a, %a, %b;")),
        Product => Some(format!("mul.rn.{kind} %a, %a, %b;")),
        _ => ordered(operation, kind),
    }
}

fn float(operation: Builtin, kind: &'static str) -> Option<Recipe> {
    let step = arithmetic(operation, kind)?;
    Some(Recipe { register: kind, body: format!("ld.{kind} %a, [%l]; ld.{kind} %b, [%r]; {step} st.{kind} [%o], %a;") })
}

/// Floats of 16 bits are computed in 32.
fn half(operation: Builtin, kind: &str) -> Option<Recipe> {
    let load = |register, place| match kind {
        "f16" => format!("ld.b16 %half, [{place}]; cvt.f32.f16 {register}, %half;"),
        _ => format!("ld.u16 {register}, [{place}]; shl.b32 {register}, {register}, 16;"),
    };
    let (loads, step) = (load("%a", "%l") + &load("%b", "%r"), arithmetic(operation, "f32")?);
    Some(Recipe { register: "b32", body: format!("{loads} {step} cvt.rn.{kind}.f32 %half, %a; st.b16 [%o], %half;") })
}

/// `(a + ci) op (b + di)`.
fn complex(operation: Builtin, kind: &'static str, part: usize) -> Option<Recipe> {
    let step = match operation {
        Sum => "add.T %e, %a, %b; add.T %f, %c, %d;",
        Product => {
            "mul.T %e, %a, %b; mul.T %f, %c, %d; sub.T %e, %e, %f; mul.T %a, %a, %d; mul.T %c, %c, %b; add.T %f, %a, %c;"
        }
        _ => return None,
    };
    let step = step.replace('T', &format!("rn.{kind}"));
    let body = format!(
        "ld.{kind} %a, [%l]; ld.{kind} %c, [%l+{part}]; ld.{kind} %b, [%r]; ld.{kind} %d, [%r+{part}]; {step} \
         st.{kind} [%o], %e; st.{kind} [%o+{part}], %f;"
    );
    Some(Recipe { register: kind, body })
}

/// The PTX text for an operation that the standard defines on a type. Pairs and types wider than a `double` have none.
fn text(operation: Builtin, basic: Basic) -> Option<String> {
    let Recipe { register, body } = match basic.format() {
        Format::Signed(size) => integer(operation, 's', size),
        Format::Unsigned(size) | Format::Logical(size) => integer(operation, 'u', size),
        Format::Bits => integer(operation, 'u', 1),
        Format::Float(2) => half(operation, "f16"),
        Format::BrainFloat => half(operation, "bf16"),
        Format::Float(4) => float(operation, "f32"),
        Format::Float(8) => float(operation, "f64"),
        Format::Complex(8) => complex(operation, "f32", 4),
        Format::Complex(16) => complex(operation, "f64", 8),
        _ => None,
    }?;
    let (version, target) = if basic.format() == Format::BrainFloat { ("7.0", "sm_80") } else { ("6.0", "sm_60") };
    let size = basic.size().to_string();
    let words = [("VERSION", version), ("TARGET", target), ("REGISTER", register), ("SIZE", &size), ("BODY", &body)];
    Some(words.into_iter().fold(include_str!("reduce.ptx").into(), |text, (word, value)| text.replace(word, value)))
}

/// The address of a buffer on a GPU, if a kernel can load its values.
fn address_of(buffer: &Buffer, basic: Basic) -> Option<u64> {
    let is_aligned = |address: &usize| address.is_multiple_of(basic.size().min(8));
    buffer.location().filter(|_| buffer.is_on_gpu()).map(<*mut u8>::addr).filter(is_aligned).map(|it| it as u64)
}

/// Whether the GPU of a buffer can compute an operation.
pub(super) fn can_compute(operation: Builtin, basic: Basic, buffer: &Buffer) -> bool {
    buffer.has_kernel([operation as u8, basic as u8], || text(operation, basic))
}

/// Whether it can do so on that very buffer.
pub(super) fn can_load(basic: Basic, buffer: &Buffer) -> bool {
    address_of(buffer, basic).is_some()
}

/// `out = left op right`. False, with nothing done, unless one GPU can do that where they lie.
pub(super) fn apply(operation: Builtin, basic: Basic, operands: [&Buffer; 3]) -> bool {
    let [Some(left), Some(right), Some(out)] = operands.map(|buffer| address_of(buffer, basic)) else { return false };
    let count = operands.iter().map(|buffer| buffer.len() / basic.size()).min().unwrap_or(0);
    let (reduction, arguments) = ([operation as u8, basic as u8], [left, right, out, count as u64]);
    operands.iter().all(|buffer| buffer.is_beside(operands[2]))
        // SAFETY: all three hold `count` aligned values on this GPU. `out` is an operand or lies apart from both.
        && unsafe { operands[2].run_kernel(reduction, || text(operation, basic), count, &arguments) }
}

#[cfg(all(test, feature = "gpu"))]
mod tests {
    use std::collections::BTreeSet;
    use std::process::Command;

    use super::{Basic, Builtin, text};

    #[test]
    fn ptxas_accepts_every_kernel() {
        let install = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/cuda")).output().unwrap();
        assert!(install.status.success(), "{install:?}");
        let ptxas = format!("{}/cuda_nvcc/bin/ptxas", String::from_utf8(install.stdout).unwrap().trim_end());
        let pairs = Basic::ALL.iter().flat_map(|&basic| Builtin::ALL.iter().map(move |&operation| (operation, basic)));
        let defined = pairs.filter(|&(operation, basic)| operation.kernel(basic).is_ok());
        let reductions = defined.filter_map(|(operation, basic)| text(operation, basic));
        let texts: BTreeSet<_> = reductions.chain([crate::gpu::copier::COPY.into()]).collect();
        assert!(texts.len() > 100);
        for text in texts {
            let options = ["-arch=sm_90", "--warning-as-error", "-o", "/dev/null", "--input-as-string", &text];
            let output = Command::new(&ptxas).args(options).output().unwrap();
            assert!(output.status.success(), "{text}\n{}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
