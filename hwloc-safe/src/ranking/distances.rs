//! Matrices of latency or bandwidth between objects.

use std::ptr::{self, NonNull};
use std::slice;

use hwloc_sys::Versioned;
use hwloc_sys::later::{self, hwloc_distances_s};

use crate::error::{c_string, call, call_with};
use crate::library::{exclusive, later};
use crate::object::text;
use crate::{Error, Object, ObjectType, Result, Topology, TopologyView};

/// What the values of [`Distances`] mean.
#[doc(alias = "hwloc_distances_kind_e")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DistanceKind {
    /// Lower is nearer. Firmware gives 10 for a node's own memory.
    Latency,
    /// Higher is nearer.
    Bandwidth,
    /// Something else, such as a number of hops.
    Other,
}

/// A copy of one matrix of distances.
///
/// ```
/// use hwloc_safe::{ObjectType, Topology};
///
/// let topology = Topology::load()?;
/// for matrix in topology.distances_of(ObjectType::NumaNode)? {
///     for (node, row) in matrix.rows() {
///         println!("{node}: {row:?}");
///     }
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_distances_s", alias = "hwloc_distances_release")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Distances<'t> {
    name: Option<String>,
    kind: DistanceKind,
    objects: Vec<Object<'t>>,
    /// Row by row, and square.
    values: Vec<u64>,
}

impl<'t> Distances<'t> {
    /// The name, such as `NUMALatency` or `NVLinkBandwidth`. hwloc has names from 2.1.
    #[doc(alias = "hwloc_distances_get_name")]
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What the values mean.
    pub fn kind(&self) -> DistanceKind {
        self.kind
    }

    /// The objects, in the order of the rows and of the columns.
    pub fn objects(&self) -> &[Object<'t>] {
        &self.objects
    }

    /// Each object, with its distance to every one.
    pub fn rows(&self) -> impl Iterator<Item = (Object<'t>, &[u64])> {
        self.objects.iter().copied().zip(self.values.chunks(self.objects.len().max(1)))
    }

    /// The distance from one object to another, if the matrix has both.
    #[doc(alias = "hwloc_distances_obj_pair_values", alias = "hwloc_distances_obj_index")]
    pub fn between(&self, from: Object<'_>, to: Object<'_>) -> Option<u64> {
        let position = |wanted: Object<'_>| self.objects.iter().position(|&object| object == wanted);
        Some(self.values[position(from)? * self.objects.len() + position(to)?])
    }
}

impl TopologyView {
    /// Every matrix. A machine with one NUMA node usually has none.
    #[doc(alias = "hwloc_distances_get")]
    pub fn distances(&self) -> Result<Vec<Distances<'_>>> {
        if matches!(self.library().as_raw().versioned, Versioned::V1(_)) {
            return Ok(self.distances_v1());
        }
        let get = later!(self.library(), hwloc_distances_get, "2.0")?;
        let release = later!(self.library(), hwloc_distances_release, "2.0")?;
        let _exclusive = exclusive();
        let mut count = 0;
        // SAFETY: the lock covers hwloc's rebuilding of the matrices. With room for none, it only counts.
        call("hwloc_distances_get", || unsafe { get(self.as_raw(), &mut count, ptr::null_mut(), 0, 0) })?;
        let mut matrices = vec![ptr::null_mut(); count as usize];
        // SAFETY: as above, and there is room for `count`.
        call("hwloc_distances_get", || unsafe { get(self.as_raw(), &mut count, matrices.as_mut_ptr(), 0, 0) })?;
        // SAFETY: hwloc has just given us each matrix, and this is its only release.
        let copies = matrices.into_iter().filter_map(NonNull::new).filter_map(|raw| unsafe {
            let copy = self.copy_distances(raw);
            release(self.as_raw(), raw.as_ptr());
            copy
        });
        Ok(copies.collect())
    }

    /// The matrices whose objects all have this type.
    #[doc(alias = "hwloc_distances_get_by_type")]
    pub fn distances_of(&self, wanted: ObjectType) -> Result<Vec<Distances<'_>>> {
        let mut matrices = self.distances()?;
        matrices.retain(|matrix| matrix.objects.iter().all(|object| object.object_type() == wanted));
        Ok(matrices)
    }

    /// The first matrix with this [name](Distances::name).
    #[doc(alias = "hwloc_distances_get_by_name")]
    pub fn distances_named(&self, name: &str) -> Result<Option<Distances<'_>>> {
        later!(self.library(), hwloc_distances_get_name, "2.1")?;
        Ok(self.distances()?.into_iter().find(|matrix| matrix.name() == Some(name)))
    }

    /// # Safety
    /// `hwloc_distances_get` must have given `raw` for this topology.
    unsafe fn copy_distances(&self, raw: NonNull<hwloc_distances_s>) -> Option<Distances<'_>> {
        let get_name = later!(self.library(), hwloc_distances_get_name, "2.1").ok();
        // SAFETY: the matrix has `nbobjs` objects of this topology, and the square of that many values.
        unsafe {
            let matrix = raw.read();
            let (count, has) = (matrix.nbobjs as usize, |flag| matrix.kind & u64::from(flag) != 0);
            Some(Distances {
                name: get_name.and_then(|get| text(get(self.as_raw(), raw.as_ptr()))).map(String::from),
                kind: if has(later::HWLOC_DISTANCES_KIND_MEANS_LATENCY) {
                    DistanceKind::Latency
                } else if has(later::HWLOC_DISTANCES_KIND_MEANS_BANDWIDTH) {
                    DistanceKind::Bandwidth
                } else {
                    DistanceKind::Other
                },
                objects: (0..count).map(|index| self.root().peer(*matrix.objs.add(index))).collect::<Option<_>>()?,
                values: slice::from_raw_parts(matrix.values, count * count).to_vec(),
            })
        }
    }

    /// hwloc 1.11 keeps a matrix in the object that holds all of its objects.
    fn distances_v1(&self) -> Vec<Distances<'_>> {
        let held = self.objects().flat_map(|holder| holder.latencies_v1().into_iter().map(move |it| (holder, it)));
        let matrices = held.map(|(holder, (depth, values))| {
            let objects = self.objects_at_depth(depth).filter(|object| object.is_in(holder)).collect();
            Distances { name: None, kind: DistanceKind::Latency, objects, values }
        });
        matrices.filter(|matrix| matrix.objects.len().pow(2) == matrix.values.len()).collect()
    }
}

impl Topology {
    /// Adds a matrix between all objects of a type, row by row in their logical order. It needs hwloc 2.5.
    #[doc(alias = "hwloc_distances_add_create", alias = "hwloc_distances_add_values")]
    #[doc(alias = "hwloc_distances_add_commit", alias = "hwloc_distances_add")]
    pub fn add_distances(&mut self, name: &str, kind: DistanceKind, of: ObjectType, values: &[u64]) -> Result<()> {
        let create = later!(self.library(), hwloc_distances_add_create, "2.5")?;
        let add_values = later!(self.library(), hwloc_distances_add_values, "2.5")?;
        let commit = later!(self.library(), hwloc_distances_add_commit, "2.5")?;
        let mut objects: Vec<_> = self.objects_of_type(of).map(|object| object.as_raw().cast_mut().cast()).collect();
        let count = objects.len();
        // hwloc squares the count in 32 bits.
        if !(2..1 << 16).contains(&count) || values.len() != count * count {
            return Err(Error::Argument(format!(
                "{} values are no matrix of the {count} objects of type {of}: give one for each pair of 2 to 65535",
                values.len()
            )));
        }
        let meaning = match kind {
            DistanceKind::Latency => later::HWLOC_DISTANCES_KIND_MEANS_LATENCY,
            DistanceKind::Bandwidth => later::HWLOC_DISTANCES_KIND_MEANS_BANDWIDTH,
            DistanceKind::Other => 0,
        };
        let (raw, name, kind) = (self.as_raw(), c_string(name)?, meaning | later::HWLOC_DISTANCES_KIND_FROM_USER);
        self.forget_objects();
        // SAFETY: the topology is borrowed exclusively. hwloc copies the name and both arrays, which have the lengths
        // that it expects, and frees the handle when either later step fails.
        unsafe {
            let handle =
                call_with("hwloc_distances_add_create", || NonNull::new(create(raw, name.as_ptr(), kind.into(), 0)))?;
            call("hwloc_distances_add_values", || {
                add_values(raw, handle.as_ptr(), count as u32, objects.as_mut_ptr(), values.as_ptr().cast_mut(), 0)
            })?;
            call("hwloc_distances_add_commit", || commit(raw, handle.as_ptr(), 0))
        }
    }

    /// Removes every matrix. It needs hwloc 2.0.
    #[doc(alias = "hwloc_distances_remove")]
    pub fn remove_distances(&mut self) -> Result<()> {
        let remove = later!(self.library(), hwloc_distances_remove, "2.0")?;
        // SAFETY: the topology is borrowed exclusively.
        call("hwloc_distances_remove", || unsafe { remove(self.as_raw()) })
    }
}
