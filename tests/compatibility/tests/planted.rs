//! Changes are planted in a crate that users see only through another, as they see `tenure-core`.

use std::{fs, process::Command};

use tempfile::TempDir;

const CORE: &str = "
    pub use self::buffer::Buffer;
    mod buffer {
        #[derive(Clone)]
        pub struct Buffer { len: u64 }
        impl Buffer {
            pub fn view(&self, start: u64) -> Option<Buffer> { None }
            pub fn fill<T: Copy>(&self, value: T) {}
        }
    }
    pub enum Closed { One }
    #[non_exhaustive]
    pub enum Open { First }
    pub struct Size { pub width: u32 }
    pub trait Element { fn bytes() -> u64; }
    mod private { pub trait Sealed {} }
    pub trait Extension: private::Sealed { fn raw(); }
    pub mod trace { pub fn open(path: &str) {} }
    pub fn internal(buffer: Buffer) {}
";
const TENURE: (&str, &str) =
    ("tenure", "pub use tenure_core::{Buffer, Closed, Element, Extension, Open, Size, trace::*};");
const VIEWER: (&str, &str) = ("tenure_viewer", "pub fn show(buffer: &tenure_core::Buffer) {}");

/// Returns a folder with the JSON of `CORE` after the changes, and of the crate that uses it.
fn describe((name, text): (&str, &str), changes: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let core = changes.iter().fold(CORE.to_owned(), |core, (old, new)| {
        assert!(core.contains(old), "{old}");
        core.replace(old, new)
    });
    let run = |program: &str, name: &str, text: &str, option: &str| {
        let file = folder.path().join(format!("{name}.rs"));
        fs::write(&file, text).unwrap();
        let mut command = Command::new(program);
        command.current_dir(&folder).arg(file).arg(option);
        command.args(["--edition=2024", "--crate-type=lib", "--cap-lints=allow", "--out-dir=."]);
        assert!(command.status().unwrap().success(), "{command:?}");
    };
    let rustdoc = concat!(env!("CARGO_MANIFEST_DIR"), "/rustdoc");
    run("rustc", "tenure_core", &core, "--emit=metadata");
    run(rustdoc, "tenure_core", &core, "-L.");
    run(rustdoc, name, text, "--extern=tenure_core=libtenure_core.rmeta");
    folder
}

/// Returns the report if the crate is broken.
fn breaks(name: &str, released: &TempDir, current: &TempDir) -> Option<String> {
    let mut compare = Command::new(env!("CARGO_BIN_EXE_tenure-compatibility"));
    let output = compare.arg(name).args([released.path(), current.path()]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    (!output.status.success()).then(|| String::from_utf8(output.stdout).unwrap())
}

#[test]
fn each_break_behind_a_re_export_is_reported() {
    let released = describe(TENURE, &[]);
    for (old, new, reported) in [
        ("start: u64", "start: u32", "Buffer::view"),
        ("Option<Buffer>", "Option<u8>", "Buffer::view"),
        ("T: Copy", "T: Copy + Send", "Buffer::fill"),
        ("pub fn fill", "fn fill", "Buffer::fill"),
        ("path: &str", "path: String", "tenure::open"),
        ("#[derive(Clone)]", "", "Clone for tenure::Buffer"),
        ("len: u64", "len: *const u8", "Send for tenure::Buffer"),
        ("One", "One, Two", "tenure::Closed"),
        ("pub width: u32", "pub width: u32, depth: u32", "tenure::Size"),
        ("fn bytes() -> u64;", "fn bytes() -> u64; fn name();", "tenure::Element"),
    ] {
        let report = breaks(TENURE.0, &released, &describe(TENURE, &[(old, new)]));
        let report = report.unwrap_or_else(|| panic!("{old} can become {new}"));
        assert!(report.contains(reported), "{new}: {report}");
    }
}

#[test]
fn additions_deprecations_and_private_changes_pass() {
    let changes = [
        ("First", "First, Second"),
        ("pub fn fill", "pub fn added() {} #[deprecated] pub fn fill"),
        ("fn bytes() -> u64;", "fn bytes() -> u64; fn provided() {}"),
        ("fn raw();", "fn raw(); fn other();"),
        ("#[derive(Clone)]", "impl Clone for Buffer { fn clone(&self) -> Self { todo!() } }"),
        ("start: u64", "first: u64"),
        ("len: u64", "bytes: Vec<u8>"),
        ("self::buffer", "self::moved"),
        ("mod buffer", "mod moved"),
        ("pub fn internal(buffer: Buffer) {}", ""),
    ];
    for user in [TENURE, VIEWER] {
        assert_eq!(breaks(user.0, &describe(user, &[]), &describe(user, &changes)), None);
    }
}
