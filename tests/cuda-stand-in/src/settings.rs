//! What a test can choose. `CUDA_STAND_IN_<NAME>` and the exported setter share one parser.

use crate::abi::CUresult;

pub const MAX_DEVICES: usize = 2;
const PREFIX: &str = "CUDA_STAND_IN_";

pub struct Settings {
    pub seed: u64,
    pub devices: usize,
    /// What `CUDA_VISIBLE_DEVICES` lists.
    pub cards: Vec<usize>,
    pub memory: usize,
    pub pinned_memory: usize,
    /// The bytes of all live reservations.
    pub addresses: usize,
    /// How many more times a primary context may be made.
    pub contexts: u64,
    pub version: i32,
    pub stub: bool,
    pub vmm: bool,
    pub pools: bool,
    pub peer_access: bool,
    pub descriptors: bool,
    pub dma_buf: bool,
    pub rdma: bool,
    pub rdma_access: bool,
    pub host_pointers: bool,
    pub read_only_pages: bool,
    pub pageable_async: bool,
    pub leak_check: bool,
    pub collect: bool,
    pub work: bool,
    pub fail: Option<Failure>,
}

/// A call that is to fail.
pub struct Failure {
    /// Counts down to the call; 1 is the next.
    pub countdown: u64,
    pub error: CUresult,
    pub sticky: bool,
    /// Only calls of this name count.
    pub only: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 0,
            devices: MAX_DEVICES,
            cards: (0..MAX_DEVICES).collect(),
            memory: 8 << 30,
            pinned_memory: 8 << 30,
            addresses: 32 << 40,
            contexts: u64::MAX,
            version: 13050,
            stub: false,
            vmm: true,
            pools: true,
            peer_access: true,
            descriptors: true,
            dma_buf: true,
            rdma: true,
            rdma_access: true,
            host_pointers: true,
            read_only_pages: true,
            pageable_async: true,
            leak_check: true,
            collect: false,
            work: true,
            fail: None,
        }
    }
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let mut settings = Self::default();
        if let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") {
            settings.cards = crate::visible::parse(&list);
        }
        for (variable, value) in std::env::vars_os() {
            if let Some(name) = variable.to_string_lossy().strip_prefix(PREFIX) {
                settings
                    .set(&name.to_lowercase(), &value.to_string_lossy())
                    .map_err(|why| format!("{PREFIX}{name}: {why}"))?;
            }
        }
        Ok(settings)
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "seed" => self.seed = number(value)?,
            "devices" => match number(value)? {
                count @ 0..=MAX_DEVICES => self.devices = count,
                _ => return Err(format!("there are at most {MAX_DEVICES} devices")),
            },
            "memory" => self.memory = size(value)?,
            "pinned_memory" => self.pinned_memory = size(value)?,
            "addresses" => self.addresses = size(value)?,
            "version" => match number(value)? {
                version @ 11000..=13050 => self.version = version,
                _ => return Err("a version lies between 11000 (11.0) and 13050 (13.5)".into()),
            },
            "stub" => self.stub = switch(value)?,
            "vmm" => self.vmm = switch(value)?,
            "pools" => self.pools = switch(value)?,
            "peer_access" => self.peer_access = switch(value)?,
            "descriptors" => self.descriptors = switch(value)?,
            "dma_buf" => self.dma_buf = switch(value)?,
            "rdma" => self.rdma = switch(value)?,
            "rdma_access" => self.rdma_access = switch(value)?,
            "contexts" => self.contexts = number(value)?,
            "host_pointers" => self.host_pointers = switch(value)?,
            "read_only_pages" => self.read_only_pages = switch(value)?,
            "pageable_async" => self.pageable_async = switch(value)?,
            "leak_check" => self.leak_check = switch(value)?,
            "collect" => self.collect = switch(value)?,
            "work" => self.work = switch(value)?,
            // `visible` reads it, since other processes must agree.
            "uuid" if value.is_empty() || u128::from_str_radix(value, 16).is_ok() => {}
            "uuid" => return Err(format!("{value:?} is not 32 hexadecimal digits")),
            "fail" => self.fail = failure(value)?,
            _ => return Err(format!("no setting is named {name:?}")),
        }
        Ok(())
    }
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{text:?} is not a whole number in range"))
}

fn size(text: &str) -> Result<usize, String> {
    let (digits, unit) = [("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30), ("TiB", 1 << 40)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1));
    let bytes = number::<usize>(digits)?.checked_mul(unit).filter(|&bytes| bytes <= 1 << 47);
    bytes.ok_or_else(|| format!("{text} is above 128 TiB"))
}

fn switch(text: &str) -> Result<bool, String> {
    match text {
        "1" => Ok(true),
        "0" => Ok(false),
        _ => Err(format!("{text:?} is neither 0 nor 1")),
    }
}

/// `N[,error=CODE][,sticky][,only=NAME]`, where an `N` of 0 fails nothing.
fn failure(text: &str) -> Result<Option<Failure>, String> {
    let mut parts = text.split(',');
    let countdown = number(parts.next().unwrap_or_default())?;
    let mut failure = Failure { countdown, error: CUresult::UNKNOWN, sticky: false, only: None };
    for part in parts {
        match part.split_once('=') {
            Some(("error", code)) => failure.error = CUresult(number(code)?),
            Some(("only", name)) if crate::api::entries().any(|entry| entry.name == name) => {
                failure.only = Some(name.into());
            }
            None if part == "sticky" => failure.sticky = true,
            _ => return Err(format!("{part:?} is not error=CODE, sticky, or only= a known call")),
        }
    }
    if failure.error == CUresult::SUCCESS && (failure.sticky || failure.only.is_none()) {
        return Err("error=0 skips a call: it needs only=, and cannot be sticky".into());
    }
    Ok((countdown > 0).then_some(failure))
}
