//! Compiled images on disk. Whatever goes wrong here costs a compilation, and nothing else.
//!
//! A file is named by its key, and holds a checksum of key and image, then the image.

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{Image, Key, digest, hexadecimal};

const MOST_BYTES: u64 = 256 << 20;
const SUFFIX: &str = ".kernel";

pub(super) struct Folder {
    path: PathBuf,
    most_bytes: u64,
}

impl Folder {
    pub fn of_this_user() -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let root = match variable("TENURE_CACHE") {
            Some(chosen) if chosen == Path::new("off") => return None,
            Some(chosen) => chosen,
            None if cfg!(windows) => variable("LOCALAPPDATA")?.join("tenure"),
            None => variable("XDG_CACHE_HOME")
                .filter(|path| path.is_absolute())
                .or_else(|| Some(variable("HOME")?.join(".cache")))?
                .join("tenure"),
        };
        let path = root.join("cuda");
        let made = make_private(&path);
        made.inspect_err(|error| log::info!("{path:?} is not used as a cache: {error}")).ok()?;
        Some(Self { path, most_bytes: MOST_BYTES })
    }

    fn file(&self, key: &Key) -> PathBuf {
        self.path.join(hexadecimal(key) + SUFFIX)
    }

    pub fn read(&self, key: &Key) -> Option<Image> {
        let (path, mut bytes) = (self.file(key), Vec::new());
        // Opening a pipe would wait for a writer.
        fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let file = File::open(path).ok()?;
        (&file).take(self.most_bytes).read_to_end(&mut bytes).ok()?;
        let (checksum, image) = bytes.split_first_chunk()?;
        // Marks it as used. Where that fails, it is evicted sooner.
        drop(file.set_modified(SystemTime::now()));
        (*checksum == digest([key, image])).then(|| image.into())
    }

    /// The file appears whole or not at all. One that a power cut tears fails its checksum.
    pub fn write(&self, key: &Key, image: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.path)?;
        file.write_all(&digest([key, image]))?;
        file.write_all(image)?;
        file.persist(self.file(key))?;
        self.evict()
    }

    /// Keeps the most recently used files that fit. Those that a killed writer left age out too.
    fn evict(&self) -> io::Result<()> {
        let files = fs::read_dir(&self.path)?.filter_map(|entry| {
            let entry =
                entry.ok().filter(|it| it.file_name().to_string_lossy().ends_with(SUFFIX))?;
            let found = entry.metadata().ok()?;
            Some((found.modified().ok()?, found.len(), entry.path()))
        });
        let mut files: Vec<_> = files.collect();
        files.sort_unstable();
        let mut bytes = 0u64;
        for (_, len, path) in files.into_iter().rev() {
            bytes = bytes.saturating_add(len);
            if bytes > self.most_bytes {
                // Another process may have been quicker.
                drop(fs::remove_file(path));
            }
        }
        Ok(())
    }
}

/// What is in the folder gets run, so nobody else may be able to write there.
#[cfg(unix)]
fn make_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let found = fs::symlink_metadata(path)?;
    #[allow(unsafe_code)]
    // SAFETY: `geteuid` has no preconditions, and cannot fail.
    let user = unsafe { libc::geteuid() };
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not a folder that only this user can write to"));
    }
    Ok(())
}

// The folder inherits the access list of the user's profile, which admits no other user.
#[cfg(not(unix))]
fn make_private(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_damaged_or_misplaced_file_is_a_miss() {
        let root = tempfile::tempdir().unwrap();
        let (folder, key) = (Folder { path: root.path().into(), most_bytes: 1000 }, [1; 32]);
        folder.write(&key, b"image").unwrap();
        assert_eq!(folder.read(&key).as_deref(), Some(&b"image"[..]));
        let whole = fs::read(folder.file(&key)).unwrap();
        fs::write(folder.file(&[2; 32]), &whole).unwrap();
        assert_eq!(folder.read(&[2; 32]), None);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(folder.file(&key), damaged).unwrap();
                assert_eq!(folder.read(&key), None);
            }
        }
    }

    #[test]
    fn the_longest_unused_image_gives_way_and_other_files_stay() {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder { path: root.path().into(), most_bytes: 300 };
        fs::write(root.path().join("notes"), [0; 500]).unwrap();
        for number in [1, 2] {
            folder.write(&[number; 32], &[0; 100]).unwrap();
            let file = File::options().write(true).open(folder.file(&[number; 32])).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(number.into())).unwrap();
        }
        folder.read(&[1; 32]).unwrap();
        folder.write(&[3; 32], &[0; 100]).unwrap();
        assert_eq!(
            [1, 2, 3].map(|number| folder.file(&[number; 32]).exists()),
            [true, false, true]
        );
        assert!(root.path().join("notes").exists());
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_others_can_write_to_is_not_used() {
        use std::os::unix::fs::PermissionsExt;

        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("cuda");
        make_private(&path).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(make_private(&path).is_err());
    }
}
