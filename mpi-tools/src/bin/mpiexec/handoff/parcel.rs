//! All that a rank needs to know, on its way through the launcher.
//!
//! It travels in variables, which unlike arguments are hidden from other users. Base64 keeps launchers from splitting
//! or trimming anything. Inside are words, separated by NUL.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};

use super::environment::{self, PARCEL_PREFIX};
use super::launcher::Launcher;
use crate::options::Variable;
use crate::placement::{Layout, Share};
use crate::verdict::{Context, Verdict};

/// Bytes in each variable: well below the limits of the kernel and the launchers.
const PIECE: usize = 24 << 10;
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Parcel {
    pub rank_variable: OsString,
    pub directory: OsString,
    pub layout: Layout,
    pub environment: Vec<Variable>,
    /// Those of the first `mpiexec`.
    pub arguments: Vec<OsString>,
}

impl Parcel {
    pub fn pack(launcher: &Launcher, layout: &Layout) -> Result<Vec<Variable>, Verdict> {
        let program = |shares: &Vec<Share>| shares.iter().map(|(host, count)| format!("{host}:{count} ")).collect();
        let mut words: Vec<OsString> = vec![
            VERSION.into(),
            launcher.kind.rank_variable().into(),
            env::current_dir().context("find the working directory")?.into(),
            layout.by_node.to_string().into(),
            layout.programs.iter().map(program).collect::<Vec<String>>().join(";").into(),
        ];
        words.extend(environment::for_parcel().flat_map(<[OsString; 2]>::from));
        // No variable has an empty name, so this ends them.
        words.push(OsString::new());
        words.extend(env::args_os().skip(1));
        let bytes = words.join(OsStr::new("\0"));
        // The last piece is always short, so that pieces of an enclosing job's parcel are never taken for more.
        let pieces = bytes.as_bytes().chunks(PIECE).map(|piece| BASE64.encode(piece));
        let pieces = pieces.chain(bytes.len().is_multiple_of(PIECE).then(String::new));
        Ok(pieces
            .enumerate()
            .map(|(nth, piece)| (format!("{PARCEL_PREFIX}{nth}").into(), format!(".{piece}").into()))
            .collect())
    }

    /// `None` if it is missing, damaged or from another version.
    pub fn unpack() -> Option<Self> {
        let mut bytes = Vec::new();
        for nth in 0.. {
            BASE64.decode_vec(env::var(format!("{PARCEL_PREFIX}{nth}")).ok()?.strip_prefix('.')?, &mut bytes).ok()?;
            if bytes.len() != (nth + 1) * PIECE {
                break;
            }
        }
        let mut words = bytes.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).to_owned());
        words.next().filter(|version| version == VERSION)?;
        let (rank_variable, directory, by_node) = (words.next()?, words.next()?, words.next()? == "true");
        let share = |text: &str| text.split_once(':').and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
        let program = |text: &str| text.split_whitespace().map(share).collect();
        let programs = words.next()?.to_str()?.split(';').map(program).collect::<Option<_>>()?;
        let variable = || Some((words.next().filter(|name| !name.is_empty())?, words.next()?));
        let environment = std::iter::from_fn(variable).collect();
        let layout = Layout { programs, by_node };
        Some(Self { rank_variable, directory, layout, environment, arguments: words.collect() })
    }
}
