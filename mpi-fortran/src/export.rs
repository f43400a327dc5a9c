//! The names under which each ABI's library exports the procedures, and the C files that define them.

use mpi_table::Abi;

use crate::body::{bind_c_body, body, descriptor_body};
use crate::interface::{PREFIXES, f08_specific, f08_suffix, label};
use crate::procedure::{Procedure, Type, prefixed};
use crate::rules::{Predefined, predefined_callbacks, section};

/// One C file of procedures.
#[derive(Clone, Copy)]
pub struct Unit {
    pub abi: Abi,
    /// What its names begin with.
    pub prefixes: &'static [&'static str],
    /// What the names of the C functions that it calls begin with.
    pub callee: &'static str,
}

impl Unit {
    /// The names that compilers and their options give an external procedure. Our own modules and `mpif.h` name their
    /// constants for one of these only, so with any other a program must fail to link.
    fn spellings(self, name: &str) -> Vec<String> {
        let lower = name.to_lowercase();
        match self.abi {
            Abi::Standard => vec![format!("{lower}_")],
            _ => vec![format!("{lower}_"), format!("{lower}__"), name.to_uppercase(), lower],
        }
    }

    /// The procedure's name with each prefix, and for Open MPI with those of its extensions too.
    fn stems(self, procedure: &Procedure, prefixes: &[&str]) -> Vec<String> {
        let marks: &[_] = if self.abi == Abi::OpenMpi && procedure.openmpi_extension { &["", "X"] } else { &[""] };
        marks
            .iter()
            .flat_map(|mark| prefixes.iter().map(move |it| prefixed(&format!("{it}{mark}_"), procedure.name)))
            .collect()
    }

    /// The names in `mpif.h` and the module `mpi`, which have no large counts.
    fn older_names(self, procedure: &Procedure) -> Vec<String> {
        let mut names = Vec::new();
        if procedure.large {
            return names;
        }
        let endings: &[_] = if procedure.has(Type::Base) { &["", "_cptr"] } else { &[""] };
        for ending in endings {
            for stem in self.stems(procedure, self.prefixes) {
                names.extend(self.spellings(&format!("{stem}{ending}")));
                if self.abi == Abi::OpenMpi {
                    names.extend([format!("{stem}{ending}_f"), format!("{stem}{ending}_f08")]);
                }
            }
        }
        names
    }

    /// The names in `mpi_f08`.
    fn f08_names(self, procedure: &Procedure) -> Vec<String> {
        if !procedure.is_in_f08() {
            return Vec::new();
        }
        let prefixes = if self.abi == Abi::Mpich { &["MPI", "PMPI", "PMPIR"] } else { self.prefixes };
        let mut stems = self.stems(procedure, prefixes);
        for (name, alias) in section(&format!("also in {}", self.abi.name())).filter_map(|line| line.split_once(' ')) {
            if name == procedure.name {
                stems.extend(prefixes.iter().map(|prefix| format!("{prefix}_{alias}")));
            }
        }
        let suffix = f08_suffix(procedure);
        let endings = match (self.abi, procedure.large) {
            (Abi::OpenMpi, false) => vec!["_f08".into()],
            (_, false) => vec![suffix.into()],
            // MPICH 4.0 has the second, and later versions the first.
            (Abi::Mpich, true) => vec![format!("_c{suffix}"), format!("{suffix}_large")],
            (_, true) => vec![format!("_c{suffix}")],
        };
        stems
            .iter()
            .flat_map(|stem| endings.iter().map(move |ending| format!("{stem}{ending}_").to_lowercase()))
            .collect()
    }

    fn callback_names(self, callback: &Predefined) -> Vec<String> {
        let external = self.prefixes.iter().flat_map(|it| self.spellings(&format!("{it}_{}", callback.name)));
        let in_module = format!("__mpi_f08_callbacks_MOD_mpi_{}", callback.name.to_lowercase());
        external.chain((self.abi != Abi::Standard && callback.interface.is_some()).then_some(in_module)).collect()
    }

    fn procedure(self, procedure: &Procedure) -> String {
        let plain = format!("call_{}", procedure.c_name());
        let mut text = String::new();
        if !(procedure.large && procedure.has(Type::Detached)) {
            text += &(body(procedure, &plain, self.callee, false) + &exports(&self.older_names(procedure), &plain));
        }
        let mut f08 = format!("{plain}_f08");
        if procedure.has(Type::Detached) {
            text += &body(procedure, &f08, self.callee, true);
        } else if procedure.has_buffer() && procedure.is_in_f08() {
            text += &descriptor_body(procedure, &f08, &plain);
        } else {
            f08 = plain.clone();
        }
        // Open MPI's own `mpi_f08` passes addresses where ours passes descriptors, and has no large counts.
        if self.abi == Abi::OpenMpi && !procedure.large && procedure.is_in_f08() && procedure.has_buffer() {
            let ours = PREFIXES.map(|prefix| f08_specific(prefix, procedure).to_lowercase() + "_");
            text += &exports(&ours, &f08);
            f08 = if procedure.has(Type::Detached) { f08 } else { plain };
        }
        text + &exports(&self.f08_names(procedure), &f08) + "\n"
    }

    pub fn source(self, procedures: &[Procedure]) -> String {
        let callbacks = predefined_callbacks().map(|each| exports(&self.callback_names(&each), each.function));
        let opening = "#include \"own.h\"\n#include \"predefined.h\"\n\n".to_owned();
        [opening].into_iter().chain(procedures.iter().map(|each| self.procedure(each))).chain(callbacks).collect()
    }
}

pub fn exports(names: &[String], function: &str) -> String {
    names.iter().map(|name| format!("EXPORT({name}, {function})\n")).collect()
}

/// The text of `conversions.c`. It is a file of its own, so that it takes each address from the dynamic linker.
pub fn conversions(units: &[Unit]) -> String {
    let nulls: Vec<_> = predefined_callbacks().filter(|each| each.function == "null_conversion").collect();
    let names: Vec<_> = units.iter().flat_map(|unit| nulls.iter().flat_map(|it| unit.callback_names(it))).collect();
    let declarations: String = names.iter().map(|name| format!("IMPORT({name})\n")).collect();
    let test = names.iter().map(|name| format!("it == symbol_{name}")).collect::<Vec<_>>().join(" || ");
    format!("#include \"binding.h\"\n\n{declarations}\nbool is_no_conversion(procedure *it) {{ return {test}; }}\n")
}

/// The text of `bind_c.c`. Each function calls the procedure of the standard's name through the dynamic linker, so that
/// a profiler can take its place.
pub fn bind_c(procedures: &[Procedure]) -> String {
    let function = |specific: String, procedure| {
        let name = format!("call_{specific}");
        bind_c_body(procedure, &name, &(specific.to_lowercase() + "_")) + &exports(&[label(&specific)], &name) + "\n"
    };
    let bound = procedures.iter().filter(|each| each.is_in_f08() && each.keeps_buffer());
    let functions: String = bound.flat_map(|each| PREFIXES.map(|it| function(f08_specific(it, each), each))).collect();
    format!("#include \"descriptor/gfortran.h\"\n\n{functions}")
}
