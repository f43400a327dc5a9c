//! Data representations, and the conversion of data to and from them.

use std::sync::Arc;

use mpi_base::{Guarded, Result, ensure, error};
use mpi_memory::Representation::External32;
use mpi_memory::{Basic, Buffer, Datatype, Format, Image, TypeMap};

/// The data of an access, in memory.
#[derive(Clone)]
pub struct Values {
    /// Its bytes.
    pub buffer: Buffer,
    /// Its type.
    pub datatype: Arc<Datatype>,
    /// The address that the type's displacements count from.
    pub origin: usize,
}

/// A user's conversion. It gets the values, which of their elements to convert, and the address of those in the file's
/// representation.
pub type ConversionFn = Box<dyn Fn(&Values, std::ops::Range<usize>, *mut u8) -> Result<()> + Send + Sync>;
/// A user's function that gives the bytes of a predefined type in the file.
pub type ExtentFn = Box<dyn Fn(Basic) -> Result<usize> + Send + Sync>;

/// A representation that a user has defined. With no conversion, data moves as it is in memory.
pub struct UserDatarep {
    /// Its name.
    pub name: Vec<u8>,
    /// From the file to memory.
    pub read: Option<ConversionFn>,
    /// From memory to the file.
    pub write: Option<ConversionFn>,
    /// The sizes in the file.
    pub extent: ExtentFn,
}

/// How a file stores data.
#[derive(Clone)]
pub enum Datarep {
    /// As it is in memory.
    Native,
    /// As the library likes, which is the same: all the machines that it runs on are alike.
    Internal,
    /// In the standard's portable form.
    External32,
    /// As a user's functions say.
    User(Arc<UserDatarep>),
}

static REGISTERED: Guarded<Vec<Datarep>> = Guarded::new(Vec::new());
/// A conversion is given at most so many elements at a time, since its count may be an `int`.
const MOST_ELEMENTS: usize = 1 << 30;

fn find(registered: &[Datarep], name: &[u8]) -> Option<Datarep> {
    let predefined = [Datarep::Native, Datarep::Internal, Datarep::External32];
    predefined.iter().chain(registered).find(|datarep| datarep.name() == name).cloned()
}

impl UserDatarep {
    /// Makes it known by its name.
    pub fn register(self) -> Result<()> {
        let mut registered = REGISTERED.lock();
        let is_new = find(&registered, &self.name).is_none();
        ensure!(is_new, DupDatarep, "there is a data representation \"{}\" already", self.name.escape_ascii());
        registered.push(Datarep::User(Arc::new(self)));
        Ok(())
    }

    /// The longest start of whole elements of `values` that takes at most `limit` bytes in the file.
    fn prefix(&self, values: &Values, limit: usize) -> Result<Prefix> {
        let (mut extents, mut found, mut goes_on) = ([None; Basic::ALL.len()], Prefix::default(), Ok(true));
        values.datatype.map.signature.for_each_run(values.buffer.len(), &mut |basic, count| {
            if matches!(goes_on, Ok(true)) {
                goes_on = extents[basic as usize].map_or_else(|| (self.extent)(basic), Ok).map(|extent| {
                    extents[basic as usize] = Some(extent);
                    let taken = (limit - found.stored).checked_div(extent).map_or(count, |room| room.min(count));
                    found.elements += taken;
                    found.native += taken * basic.size();
                    found.stored += taken * extent;
                    taken == count
                });
            }
        });
        goes_on.map(|_| found)
    }

    /// Converts the first elements of `values`, from or to packed bytes in the file's representation. The
    /// user's function runs on the host, so it gets a copy of values that are on a GPU, which this gives back.
    fn convert(
        &self,
        conversion: &ConversionFn,
        values: &Values,
        elements: usize,
        stored: &Buffer,
    ) -> Result<Option<Image>> {
        let base = stored.address().expect("converted data is contiguous");
        let (buffer, map) = (&values.buffer, &values.datatype.map);
        let image = buffer.is_on_gpu().then(|| Image::new(buffer, buffer.len() / map.size(), map)).transpose()?;
        let origin = image.as_ref().map_or(values.origin, |image| image.origin().expose_provenance());
        let values = &Values { origin, ..values.clone() };
        (0..elements).step_by(MOST_ELEMENTS).try_for_each(|first| {
            let before = values.buffer.slice(0, values.datatype.map.bytes_of(first));
            let skipped = self.prefix(&Values { buffer: before, ..values.clone() }, stored.len())?.stored;
            conversion(values, first..elements.min(first + MOST_ELEMENTS), base.wrapping_add(skipped))
        })?;
        Ok(image)
    }
}

/// Three measures of the start of some data.
#[derive(Default)]
struct Prefix {
    elements: usize,
    native: usize,
    stored: usize,
}

impl Datarep {
    /// The representation of this name.
    pub fn named(name: &[u8]) -> Result<Self> {
        find(&REGISTERED.lock(), name).ok_or_else(|| {
            let shown = name.escape_ascii();
            error!(UnsupportedDatarep, "datarep is \"{shown}\", but must be native, internal, external32 or registered")
        })
    }

    /// Its name.
    pub fn name(&self) -> &[u8] {
        match self {
            Self::Native => b"native",
            Self::Internal => b"internal",
            Self::External32 => b"external32",
            Self::User(user) => &user.name,
        }
    }

    /// Whether types have the same maps in the file as in memory.
    pub fn is_native(&self) -> bool {
        matches!(self, Self::Native | Self::Internal)
    }

    /// The map of a predefined type in the file.
    pub fn map_of(&self, basic: Basic) -> Result<TypeMap> {
        let size = match (self, basic.format()) {
            (Self::Native | Self::Internal, _) => return Ok(TypeMap::of(basic)),
            (Self::External32, _) => basic.external_size(),
            (Self::User(user), Format::Pair(value, index)) => (user.extent)(value)? + (user.extent)(index)?,
            (Self::User(user), _) => (user.extent)(basic)?,
        };
        TypeMap::of(Basic::Byte).contiguous(size)
    }

    /// The bytes to write for these values.
    pub(super) fn encode(&self, values: &Values) -> Result<Buffer> {
        let map = &values.datatype.map;
        match self {
            Self::External32 => {
                let stored = Buffer::scratch(External32.size(map, values.buffer.len()))?;
                External32.pack(map, &values.buffer, &stored, 0).map(|_| stored)
            }
            Self::User(user) if user.write.is_some() => {
                let all = user.prefix(values, usize::MAX)?;
                let stored = Buffer::scratch(all.stored)?;
                // What the conversion leaves out must not be an earlier use's bytes.
                stored.zero();
                user.write.iter().try_for_each(|write| user.convert(write, values, all.elements, &stored).map(drop))?;
                Ok(stored)
            }
            _ => Ok(values.buffer.clone()),
        }
    }

    /// Where to read the bytes of these values to.
    pub(super) fn room_for(&self, values: &Values) -> Result<Buffer> {
        match self {
            Self::External32 => Buffer::scratch(External32.size(&values.datatype.map, values.buffer.len())),
            Self::User(user) if user.read.is_some() => Buffer::scratch(user.prefix(values, usize::MAX)?.stored),
            _ => Ok(values.buffer.clone()),
        }
    }

    /// Fills values from the first `len` bytes of their room. Gives how many bytes that makes in memory.
    pub(super) fn decode(&self, room: &Buffer, len: usize, values: &Values) -> Result<usize> {
        let map = &values.datatype.map;
        match self {
            Self::External32 if len == room.len() => {
                External32.unpack(map, &values.buffer, room, 0).map(|_| values.buffer.len())
            }
            Self::External32 => {
                // Only whole values can be unpacked, and only the elements that were read may reach the user.
                let (present, _) = map.signature.prefix(len, |totals| totals.external_bytes);
                let whole = Buffer::scratch(present.next_multiple_of(map.size()))?;
                External32.unpack(map, &whole, room, 0)?;
                whole.slice(0, present).copy_to(&values.buffer);
                Ok(present)
            }
            Self::User(user) if user.read.is_some() => {
                let present = user.prefix(values, len)?;
                if let Some(read) = &user.read
                    && let Some(image) = user.convert(read, values, present.elements, room)?
                {
                    image.copy_to(&values.buffer);
                }
                Ok(present.native)
            }
            _ => Ok(len),
        }
    }
}
