//! What a card lets pass, or does not explain, is a fault that says where.

use tenure_ptx::{Fault, Launch, Module};

use crate::device::{Buffers, HEADER, run};

const DATA: &str = ".shared .align 8 .b8 s[8]; .shared .align 8 .b8 neighbour[8]; \
    .extern .shared .align 4 .b8 dynamic[]; .const .u32 c = 1; .global .u32 g1; .global .u32 g2;";

fn message(body: &str, threads: u32) -> String {
    run(DATA, body, threads).expect_err(body).to_string()
}

#[test]
fn every_space_has_bounds() {
    for (body, expected) in [
        ("ld.global.u32 d, [out+8];", "illegal global read of 4 bytes at 0x100000008"),
        ("ld.global.u32 d, [0];", "illegal global read"),
        ("red.add.u32 [out+-4], 1;", "illegal global atomic"),
        ("st.global.u32 [g1+4], 1;", "illegal global write"),
        ("st.shared.u8 [neighbour], 1; st.shared.u8 [s+8], 1;", "illegal shared write"),
        ("ld.shared.u8 d, [s]; ld.shared.u8 d, [neighbour+-1];", "illegal shared read"),
        ("ld.shared.u32 d, [dynamic+252]; st.shared.u32 [dynamic+256], 1;", "illegal shared write"),
        (".local .u32 l[2]; ld.local.u32 d, [l+8];", "illegal local read"),
        (".local .u32 l; cvta.local.u64 A, l; atom.add.u32 d, [A], 1;", "illegal local atomic"),
        ("ld.const.u32 d, [c+4];", "illegal constant read"),
        ("cvta.const.u64 A, c; st.u32 [A], 1;", "illegal constant write"),
        ("ld.param.u32 d, [data+8];", "illegal parameter read"),
        ("cvta.shared.u64 A, s; ld.global.u32 d, [A];", "illegal global read"),
        ("mov.u64 A, s; ld.u32 d, [A];", "illegal global read"),
        ("ld.global.u32 d, [out+2];", "misaligned global read"),
        ("st.shared.v2.u16 [s+2], {1, 2};", "misaligned shared write of 4 bytes"),
    ] {
        let found = message(body, 1);
        assert!(found.starts_with(expected), "{body}: {found}");
    }
}

#[test]
fn a_fault_names_the_kernel_the_line_and_the_thread() {
    assert_eq!(
        message("setp.eq.u32 p, t, 37; @p trap;", 64),
        "trap: the kernel aborted (kernel k, PTX line 5, block [0, 0, 0], thread [37, 0, 0])"
    );
}

#[test]
fn fresh_shared_and_local_memory_hold_junk() {
    for body in
        ["ld.shared.u32 d, [s];", ".local .u32 l; ld.local.u32 d, [l]; st.local.u32 [l], 0;"]
    {
        assert_eq!(run(DATA, body, 2), Ok(vec![0xcdcd_cdcd; 2]));
    }
}

#[test]
fn a_wait_that_cannot_end_is_a_deadlock() {
    for body in [
        "shr.u32 a, t, 5; bar.sync a;",
        "bar.sync 0, 96;",
        "setp.lt.u32 p, t, 7; @p bar.sync 0; @!p bar.sync 0;",
        "setp.lt.u32 p, t, 7; @p bar.warp.sync -1; bar.sync 0;",
        "setp.lt.u32 p, t, 7; @p bar.warp.sync -1; @!p vote.sync.any.pred q, p, -1;",
    ] {
        assert!(matches!(run("", body, 64), Err(Fault::Deadlock { .. })), "{body}");
    }
}

#[test]
fn what_ptx_leaves_undefined_traps() {
    for (body, expected) in [
        ("bar.warp.sync 1;", "not in its own member mask"),
        ("bar.sync 16;", "below 16"),
        ("bar.sync 0, 33;", "multiple of 32"),
        ("T: .branchtargets X; brx.idx t, T; X:", "no target 1"),
        ("call out, ();", "no function"),
    ] {
        let found = message(body, 2);
        assert!(found.starts_with("trap") && found.contains(expected), "{body}: {found}");
    }
    let endless = run(".func f() { call f; }", "call f;", 1).unwrap_err();
    assert!(endless.to_string().contains("stack overflow"));
}

#[test]
fn a_launch_that_does_not_fit_is_refused() {
    let module =
        Module::parse(&format!("{HEADER}.entry k(.param .u32 n) .reqntid 8, 2 {{ }}")).unwrap();
    let kernel = module.kernel("k").unwrap();
    let good =
        Launch { grid: [1; 3], block: [8, 2, 1], dynamic_shared_bytes: 0, parameters: &[&[0; 4]] };
    assert_eq!(kernel.run(&good, &mut Buffers(&mut [])), Ok(()));
    for bad in [
        Launch { parameters: &[&[0; 8]], ..good },
        Launch { grid: [1, 0, 1], ..good },
        Launch { block: [16, 1, 1], ..good },
        Launch { block: [u32::MAX; 3], ..good },
        Launch { dynamic_shared_bytes: u32::MAX, ..good },
    ] {
        assert!(matches!(
            kernel.run(&bad, &mut Buffers(&mut [])),
            Err(Fault::InvalidLaunch { .. })
        ));
    }
}
