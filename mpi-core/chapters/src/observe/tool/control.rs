//! Control variables. Each is a setting, as text.

use mpi_base::peer;
use mpi_base::settings::{SETTINGS, Setting};

use super::{Listed, ToolError, ToolHandle, ToolResult, Tools, with};

/// A control variable.
pub type ControlVariable = Setting;

impl Listed for Setting {
    fn all() -> &'static [Self] {
        SETTINGS
    }

    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        self.meaning
    }
}

impl Tools {
    /// The room that the value of a control variable needs, with the null after it.
    pub const CONTROL_ROOM: usize = 1024;

    /// A handle of a control variable.
    pub fn open_control(index: i32) -> ToolResult<ToolHandle> {
        with(|held, handle| {
            held.controls.insert(handle, Setting::at(index)?);
            Ok(handle)
        })
    }

    /// Ends the handle of a control variable.
    pub fn close_control(handle: ToolHandle) -> ToolResult<()> {
        with(|held, _| held.controls.remove(&handle).map(drop).ok_or(ToolError::InvalidHandle))
    }

    fn control(handle: ToolHandle) -> ToolResult<&'static Setting> {
        with(|held, _| held.controls.get(&handle).copied().ok_or(ToolError::InvalidHandle))
    }

    /// The value that holds.
    pub fn read_control(handle: ToolHandle) -> ToolResult<String> {
        Self::control(handle).map(|setting| setting.value().unwrap_or_else(|| setting.default.into()))
    }

    /// Replaces a value that MPI has yet to read. The start of MPI checks it, as it would the variable's.
    pub fn write_control(handle: ToolHandle, value: &[u8]) -> ToolResult<()> {
        let setting = Self::control(handle)?;
        if !setting.is_read_at_start() || peer::this().is_some() {
            return Err(ToolError::SetNever);
        }
        setting
            .set(str::from_utf8(value).ok().filter(|text| text.len() < Self::CONTROL_ROOM).ok_or(ToolError::Invalid)?);
        Ok(())
    }
}
