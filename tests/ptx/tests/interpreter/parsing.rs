//! What loads, and how the rest is refused.

use tenure_ptx::{Module, ptx_in_cubin};

use crate::device::{HEADER, bytes, launch, source};

#[test]
fn whatever_is_not_understood_is_an_error_with_its_line() {
    for (body, expected) in [
        ("frobnicate.u32 d, a;", "`frobnicate.u32`: unknown instruction"),
        ("add.relu.u32 d, a, a;", "unknown suffix `.relu`"),
        ("add.u32.u32 d, a, a;", "unknown suffix `.u32`"),
        ("add.u24 d, a, a;", "unknown type"),
        ("mul.u32 d, a, a;", "needs a suffix"),
        ("fma.f32 d, a, a, a;", "needs a rounding"),
        ("add.u32 d, a;", "too few operands"),
        ("add.u32 d, a, a, a;", "too many operands"),
        ("add.u32 1, a, a;", "must be a register"),
        (".reg .b32 %r<4>; mov.u32 d, %r4;", "`%r4` is not declared"),
        ("mov.u32 d, %pm0;", "`%pm0` is not declared"),
        ("ld.v2.u32 d, [out];", "expected 2 values"),
        ("ld.shared.u32 d, [data];", "not in that state space"),
        ("@a trap;", "not a predicate"),
        ("bra nowhere;", "label `nowhere` is not defined"),
        ("call absent;", "function `absent` is not defined"),
        (".local .b8 huge[4000000000];", "the limit is"),
    ] {
        let error = Module::parse(&source(".extern .func absent();", body)).unwrap_err();
        assert!(error.line == 5 && error.message.contains(expected), "{body}: {error}");
    }
}

#[test]
fn a_module_describes_its_kernels() {
    let ptx = format!(
        "{HEADER}.shared .b8 used[3]; .shared .b8 unused[100];
         .func helper() {{ .shared .u64 own[2]; st.shared.u64 [own], 0; }}
         .visible .entry k(.param .u64 .ptr.global.align 4 a, .param .align 4 .b8 b[12])
         .maxntid 16, 4, 1 .minnctapersm 2 {{ st.shared.u8 [used], 0; call helper; }}"
    );
    let module = Module::parse(&ptx).unwrap();
    assert_eq!((module.isa_version(), module.target()), ((8, 0), 75));
    assert!(module.kernel("helper").is_none());
    let kernel = module.kernel("k").unwrap();
    assert_eq!(kernel.parameter_sizes(), [8, 12]);
    assert_eq!((kernel.static_shared_bytes(), kernel.max_threads()), (24, Some(64)));
}

#[test]
fn global_variables_belong_to_one_loaded_module() {
    let ptx = source(".global .u32 count = 10;", "atom.global.add.u32 d, [count], 1;");
    let [first, second] = [(); 2].map(|()| Module::parse(&ptx).unwrap());
    let counts = [&first, &first, &second].map(|module| {
        let mut count = [0u64];
        launch(module, "k", [1, 1], &mut [bytes(&mut count)]).unwrap();
        count[0]
    });
    assert_eq!(counts, [10, 11, 10]);
}

#[test]
fn damaged_text_loads_or_is_refused_without_a_panic() {
    let ptx = source(
        ".global .u32 x[2] = {1, 0xFF(generic(y))}; .func (.param .b32 r) f() { ret; } /* é */ .file 1 \"é\"\n"
            .replace(".global", ".const .u8 y; .global")
            .as_str(),
        "L: activemask.b32 a; mov.b32 {h, g}, -1.5e+3; @!p bra L; { .param .b32 r; call (r), f, (); }",
    );
    Module::parse(&ptx).unwrap();
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(4), 0);
    let original = Vec::from_iter(ptx.chars());
    for _ in 0..5000 {
        let mut text = original.clone();
        for _ in 0..rng.usize(1..4) {
            text[rng.usize(..original.len())] = original[rng.usize(..original.len())];
        }
        text.truncate(rng.usize(..4 * original.len()));
        refused += u32::from(Module::parse(&String::from_iter(text)).is_err());
    }
    assert!((4000..5000).contains(&refused), "{refused}");
}

#[test]
fn bytes_that_are_no_cubin_carry_no_ptx() {
    assert_eq!(ptx_in_cubin(HEADER.as_bytes()), None);
    assert_eq!(ptx_in_cubin(&[&b"\x7fELF\x02\x01"[..], &[0xff; 100]].concat()), None);
}
