//! Copies PMIx's structs. It reads field by field, since PMIx leaves the rest of a name uninitialised.
//!
//! Each function needs `raw` to lead to a struct that PMIx filled in.

use pmix_sys::*;

use super::memory::{elements, proc_from_c, text};
use crate::{
    AttributeSupport, Coordinates, DeviceDistance, DeviceType, Endpoint, EnvVar, Geometry, ProcInfo, ProcState,
};

pub(super) unsafe fn variable(raw: *const pmix_envar_t) -> EnvVar {
    // SAFETY: the caller vouches for the struct and its strings.
    unsafe { EnvVar { name: text((*raw).envar), value: text((*raw).value), separator: (*raw).separator as _ } }
}

pub(super) unsafe fn proc_info(raw: *const pmix_proc_info_t) -> ProcInfo {
    // SAFETY: the caller vouches for the struct and its strings.
    unsafe {
        ProcInfo {
            proc: proc_from_c(&raw const (*raw).proc_),
            host: text((*raw).hostname),
            executable: text((*raw).executable_name),
            pid: (*raw).pid,
            exit_code: (*raw).exit_code,
            state: ProcState((*raw).state),
        }
    }
}

pub(super) unsafe fn endpoint(raw: *const pmix_endpoint_t) -> Endpoint {
    // SAFETY: the caller vouches for the struct, its strings and its bytes.
    unsafe {
        let address = elements((*raw).endpt.bytes.cast(), (*raw).endpt.size).to_vec();
        Endpoint { uuid: text((*raw).uuid), name: text((*raw).osname), address }
    }
}

pub(super) unsafe fn distance(raw: *const pmix_device_distance_t) -> DeviceDistance {
    // SAFETY: the caller vouches for the struct and its strings.
    unsafe {
        DeviceDistance {
            uuid: text((*raw).uuid),
            name: text((*raw).osname),
            device_type: DeviceType((*raw).type_),
            least: (*raw).mindist,
            most: (*raw).maxdist,
        }
    }
}

pub(super) unsafe fn geometry(raw: *const pmix_geometry_t) -> Geometry {
    // SAFETY: the caller vouches for the struct, its strings and its arrays.
    unsafe {
        let copy = |it: &pmix_coord_t| Coordinates { view: it.view, position: elements(it.coord, it.dims).to_vec() };
        let coordinates = elements((*raw).coordinates, (*raw).ncoords).iter().map(copy).collect();
        Geometry { fabric: (*raw).fabric, uuid: text((*raw).uuid), name: text((*raw).osname), coordinates }
    }
}

pub(super) unsafe fn attribute(raw: *const pmix_regattr_t) -> AttributeSupport {
    // SAFETY: the caller vouches for the struct and its strings. The description is null, or ends in a null pointer.
    unsafe {
        let lines = (*raw).description;
        let lines = (0..).map_while(|index| (!lines.is_null()).then(|| *lines.add(index)).filter(|it| !it.is_null()));
        AttributeSupport {
            name: text((*raw).name),
            key: text((&raw const (*raw).string).cast()),
            data_type: (*raw).type_,
            description: lines.map(|line| text(line)).collect(),
        }
    }
}
