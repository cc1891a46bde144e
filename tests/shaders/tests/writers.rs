//! Every kernel passes through naga's HLSL and Metal writers, or lacks a feature that is named here.
//!
//! The translations are left in cargo's folder for tests' files, where `tests/shaders/run` finds them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tenure_corpus::{case::Case, constants, loops::Pair, random};
use tenure_kernels::{Features, Module, Options, entry_points};
use tenure_shader_tests::Target;

const RANDOM_KERNELS: u64 = 3;
/// For the examples' kernels. The two flags turn on all the code of a linear layer.
const OVERRIDES: [(&str, f64); 7] = [
    ("width", 96.0),
    ("heads", 12.0),
    ("epsilon", 1e-5),
    ("activate", 1.0),
    ("accumulate", 1.0),
    ("side", 512.0),
    ("longest_life", 8.0),
];

struct Kernel {
    name: String,
    source: String,
    entry_point: Option<String>,
    overrides: Vec<(String, f64)>,
}

impl Kernel {
    fn parse(&self, features: Features) -> Result<Module, tenure_kernels::Error> {
        let (entry_point, overrides) = (self.entry_point.as_deref(), &self.overrides);
        Module::parse(&self.source, &Options { entry_point, overrides, features })
    }

    /// The features that it cannot do without, of those that are not `offered`.
    fn lacks(&self, offered: Features) -> Vec<&'static str> {
        let all = Features::ALL;
        let without_each = [
            ("f16", offered.f16, Features { f16: false, ..all }),
            ("subgroups", offered.subgroups, Features { subgroups: false, ..all }),
            ("f64", offered.f64, Features { f64: false, ..all }),
            ("int64", offered.int64, Features { int64: false, ..all }),
            ("float_atomics", offered.float_atomics, Features { float_atomics: false, ..all }),
        ];
        let lacking = without_each.into_iter().filter(|&(_, is_offered, without)| {
            !is_offered && self.parse(without).is_err() && self.parse(all).is_ok()
        });
        lacking.map(|(name, ..)| name).collect()
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each compute entry point of each WGSL file in `folder`, with `suffix` after its text.
fn kernels_in(folder: &str, group: &str, suffix: &str) -> Vec<Kernel> {
    let files = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut kernels = Vec::new();
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "wgsl")) {
        let source = fs::read_to_string(&file).unwrap() + suffix;
        let declared = OVERRIDES.iter().filter(|it| source.contains(&format!("override {}", it.0)));
        let overrides = Vec::from_iter(declared.map(|&(name, value)| (name.into(), value)));
        kernels.extend(entry_points(&source).into_iter().map(|entry_point| Kernel {
            name: format!("{group}.{}.{entry_point}", file.file_stem().unwrap().display()),
            source: source.clone(),
            entry_point: Some(entry_point.into()),
            overrides: overrides.clone(),
        }));
    }
    assert!(!kernels.is_empty(), "{folder} has no kernel");
    kernels
}

fn corpus() -> impl Iterator<Item = Kernel> {
    let written = Case::all().into_iter().map(|case| ("corpus", case));
    let loops = Pair::all().into_iter().map(|pair| ("loops", pair.case));
    let random = (0..RANDOM_KERNELS).flat_map(|seed| {
        let sources = [
            ("integers", random::integer_kernel(seed, 48)),
            ("floats", random::float_kernel(seed, 48)),
            ("constants", constants::kernel(seed)),
        ];
        sources.map(|(kind, source)| ("random", Case::parse(&format!("{kind}_{seed}"), &source)))
    });
    written.chain(loops).chain(random).map(
        |(group, Case { name, source, entry_point, overrides, .. })| Kernel {
            name: format!("{group}.{name}"),
            source,
            entry_point,
            overrides,
        },
    )
}

fn kernels() -> impl Iterator<Item = Kernel> {
    let common = fs::read_to_string(root().join("examples/transformer/src/common.wgsl")).unwrap();
    let files = [
        kernels_in("web/src", "built_in", ""),
        kernels_in("tests/shaders/kernels", "features", ""),
        kernels_in("examples/particles/src", "particles", ""),
        kernels_in("examples/transformer/src", "transformer", &common),
        kernels_in("examples/encoder/src/kernels", "encoder", &common),
        kernels_in("examples/generate/src/kernels", "generate", &common),
    ];
    files.into_iter().flatten().chain(corpus())
}

/// Returns the kernels that the target cannot have, each with what it lacks.
fn translate_all(target: Target, extension: &str) -> Vec<String> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("shaders/{target:?}"));
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let mut left_out = Vec::new();
    for kernel in kernels() {
        let name = &kernel.name;
        match kernel.parse(target.features()) {
            Ok(module) => {
                let text = target.translate(&module).unwrap_or_else(|why| panic!("{name}: {why}"));
                fs::write(folder.join(format!("{name}.{extension}")), text).unwrap();
            }
            Err(error) => {
                let lacking = kernel.lacks(target.features());
                assert!(!lacking.is_empty(), "{name}: {error}");
                left_out.push(format!("{name} needs {}", lacking.join(" and ")));
            }
        }
    }
    left_out.sort();
    left_out
}

#[test]
fn kernels_translate_to_hlsl_for_dxc() {
    let left_out =
        ["features.doubles.main needs f64", "features.float_atomics.main needs float_atomics"];
    assert_eq!(translate_all(Target::Dxc, "hlsl"), left_out);
}

#[test]
fn kernels_translate_to_hlsl_for_fxc() {
    let left_out = [
        "corpus.f16_arithmetic needs f16",
        "corpus.f16_bits needs f16",
        "corpus.f16_layout needs f16",
        "corpus.subgroup_exchange needs subgroups",
        "corpus.subgroup_ids_in_a_block needs subgroups",
        "corpus.subgroup_reduce needs subgroups",
        "corpus.subgroup_signed_bits needs subgroups",
        "features.doubles.main needs f64",
        "features.float_atomics.main needs float_atomics",
        "features.long_integers.main needs int64",
        "loops.halves needs f16 and subgroups",
        "loops.scores needs subgroups",
    ];
    assert_eq!(translate_all(Target::Fxc, "hlsl"), left_out);
}

#[test]
fn kernels_translate_to_metal() {
    assert_eq!(translate_all(Target::Metal, "metal"), ["features.doubles.main needs f64"]);
}
