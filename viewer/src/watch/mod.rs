//! Running a program under the Vulkan layer, and following the traces of its devices.

mod naming;
mod program;
mod tail;

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    path::PathBuf,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

pub use program::Program;
use rustix::fs::{StatVfsMountFlags, statvfs};
use serde_json::json;
use tempfile::TempDir;
use tenure_analysis::live::Live;

use self::{naming::Naming, tail::Tail};

const LIBRARY: &[u8] = include_bytes!(env!("TENURE_LAYER_LIBRARY"));
/// Within each folder of `XDG_DATA_DIRS`, where the loader finds the layers that come before all that a program asks for.
const MANIFESTS: &str = "vulkan/implicit_layer.d";

/// A folder with the layer in it, which its traces go to as well. Dropping this removes all.
pub struct Session {
    folder: TempDir,
    _lock: File,
    keeps_traces: bool,
    followed: BTreeSet<PathBuf>,
    has_ended: Arc<AtomicBool>,
}

/// One `VkDevice` of the program, or of a process that it started.
pub struct Watched {
    pub process: String,
    /// Where its trace is, if the session keeps those.
    pub path: PathBuf,
    pub live: Live,
}

impl Session {
    pub fn new(takes_stacks: bool, keeps_traces: bool) -> io::Result<Self> {
        let temporary = std::path::absolute(env::temp_dir())?;
        // The loader parts its list of folders at colons.
        let is_unfit = temporary.as_os_str().as_encoded_bytes().contains(&b':')
            || statvfs(&temporary)?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        if is_unfit {
            return Err(io::Error::other(format!(
                "no layer can be loaded from {temporary:?}; name another folder in TMPDIR"
            )));
        }
        let folder = tempfile::Builder::new().prefix("tenure-watch-").tempdir_in(temporary)?;
        let (library, manifests) =
            (folder.path().join("libtenure_layer.so"), folder.path().join(MANIFESTS));
        let layer = json!({
            "name": tenure_layer::NAME, "type": "GLOBAL", "library_path": library, "api_version": "1.4.0",
            "implementation_version": "1", "description": "Writes a trace for tenure watch",
            "disable_environment": {"TENURE_DO_NOT_WATCH": "1"},
        });
        fs::write(&library, LIBRARY)?;
        fs::create_dir_all(&manifests)?;
        fs::write(
            manifests.join("tenure.json"),
            json!({"file_format_version": "1.1.0", "layer": layer}).to_string(),
        )?;
        if !takes_stacks {
            File::create(folder.path().join(tenure_layer::NO_STACKS))?;
        }
        let lock = File::create(folder.path().join(tenure_layer::LOCK))?;
        lock.lock()?;
        Ok(Self {
            folder,
            _lock: lock,
            keeps_traces,
            followed: BTreeSet::new(),
            has_ended: Arc::default(),
        })
    }

    /// For `command` and the processes that it starts, and no others.
    pub fn enable(&self, command: &mut Command) {
        let mut put_first = |variable, folder: PathBuf, rest: Option<OsString>| {
            let mut list = folder.into_os_string();
            list.extend(rest.into_iter().flat_map(|rest| [":".into(), rest]));
            command.env(variable, list);
        };
        let (folder, set) =
            (self.folder.path(), |variable| env::var_os(variable).filter(|it| !it.is_empty()));
        put_first(
            "XDG_DATA_DIRS",
            folder.into(),
            set("XDG_DATA_DIRS").or(Some("/usr/local/share:/usr/share".into())),
        );
        // With this, the loader looks nowhere else.
        if let rest @ Some(_) = set("VK_IMPLICIT_LAYER_PATH") {
            put_first("VK_IMPLICIT_LAYER_PATH", folder.join(MANIFESTS), rest);
        }
        command.env(tenure_layer::FOLDER, folder);
    }

    /// Begins to follow the devices that have been made since the last call.
    pub fn new_devices(&mut self) -> io::Result<Vec<io::Result<Watched>>> {
        let mut paths: Vec<_> =
            fs::read_dir(&self.folder)?.map(|it| Ok(it?.path())).collect::<io::Result<_>>()?;
        paths.retain(|path| {
            path.extension() == Some(tenure_layer::EXTENSION.as_ref())
                && self.followed.insert(path.clone())
        });
        paths.sort();
        let follow = |path: PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let process = name.split('-').next().unwrap_or_default().to_owned();
            let tail = io::BufReader::new(Tail::new(&path, self.has_ended.clone())?);
            let path = path.with_extension("named");
            let copy = self.keeps_traces.then(|| File::create(&path)).transpose()?;
            Ok(Watched { process, live: Live::follow_made(move || Naming::new(tail, copy))?, path })
        };
        Ok(paths.into_iter().map(follow).collect())
    }

    /// The program has ended, so its traces end where their files do.
    pub fn end(&self) {
        self.has_ended.store(true, Relaxed);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
    }
}
