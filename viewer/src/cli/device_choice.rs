//! The options that choose a device, which several commands share.

use clap::{Args, ValueEnum};
use tenure::{BackendKind, DeviceOptions, Pooling};

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub(super) struct DeviceChoice {
    /// host, wgpu, cuda or opencl
    #[arg(long, value_name = "B")]
    pub backend: Option<BackendKind>,
    /// Which of the backend's devices, as `tenure devices` numbers them
    #[arg(long, value_name = "INDEX")]
    pub device: Option<usize>,
    /// How freed memory is kept
    #[arg(long, value_enum, default_value_t = Pool::Auto, ignore_case = true)]
    pool: Pool,
    /// Hold the device to the limits that every browser grants
    #[arg(long)]
    portable: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Pool {
    /// In the form that suits the backend
    Auto,
    /// As whole buffers, recycled by size
    Whole,
    /// Not at all: it goes back to the driver
    Off,
}

impl DeviceChoice {
    pub fn options(&self) -> DeviceOptions {
        let pool = match self.pool {
            Pool::Auto => Pooling::Auto,
            Pool::Whole => Pooling::WholeBuffers,
            Pool::Off => Pooling::Off,
        };
        let mut options = DeviceOptions::new().pool(pool).portable(self.portable);
        (options.backend, options.index) = (self.backend, self.device);
        options
    }
}
