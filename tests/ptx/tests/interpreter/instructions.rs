//! Single instructions at their corners. The expected values are worked out from the PTX ISA.

use crate::device::run;

fn check(cases: &[(&str, u64)]) {
    let wrong = Vec::from_iter(cases.iter().filter_map(|&(body, expected)| {
        let found = run("", body, 1).unwrap()[0];
        (found != expected).then(|| format!("{body} gave {found:#x}, not {expected:#x}"))
    }));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn integers_wrap_widen_and_saturate() {
    check(&[
        ("add.s32 d, 0x7fffffff, 1;", 0x8000_0000),
        ("add.sat.s32 d, 0x7fffffff, 1;", 0x7fff_ffff),
        ("sub.sat.s32 d, -2, 0x7fffffff;", 0x8000_0000),
        ("add.u16 h, 0xffff, 2; shr.u16 h, h, 1; cvt.u32.u16 d, h;", 0),
        ("mul.hi.s32 d, -2, 3;", 0xffff_ffff),
        ("mul.hi.u32 d, -2, 3;", 2),
        ("mul.hi.u64 D, -1, -1;", u64::MAX - 1),
        ("mul.hi.s64 D, -1, -1;", 0),
        ("mul.wide.s16 d, -2, 3;", 0xffff_fffa),
        ("mul.wide.u32 D, -1, -1;", 0xffff_fffe_0000_0001),
        ("mad.wide.s32 D, -1, 2, 0x100000000;", 0xffff_fffe),
        ("mad.hi.sat.s32 d, 0x40000000, 8, 0x7ffffffe;", 0x7fff_ffff),
        ("mul24.lo.s32 d, 0x01ffffff, 2;", 0xffff_fffe),
        ("mul24.hi.u32 d, 0xffffff, 0xffffff;", 0xffff_fe00),
        ("mad24.lo.u32 d, 0x1000002, 3, 1;", 7),
        ("div.s32 d, -7, 2;", 0xffff_fffd),
        ("rem.s32 d, -7, 2;", 0xffff_ffff),
        ("div.s64 D, 0x8000000000000000, -1;", 1 << 63),
        ("div.u32 d, 7, 0;", 0xcdcd_cdcd),
        ("abs.s32 d, 0x80000000;", 0x8000_0000),
        ("min.u32 d, -1, 1;", 1),
        ("min.s32 d, -1, 1;", 0xffff_ffff),
        ("sad.s32 d, -3, 4, 10;", 17),
        ("vabsdiff4.s32.s32.s32.sat d, 0x7f0102ff, 0x80030101, 0;", 0x7f02_0102),
        ("vabsdiff2.u32.u32.u32.add d, 0xffff0001, 0x00010005, 7;", 0x1_0009),
        ("dp4a.s32.u32 d, 0xff020304, 0xff010101, 1000;", 754),
        ("dp2a.hi.s32.s32 d, 0xffff0002, 0x03040506, 0;", 5),
    ]);
}

#[test]
fn the_carry_flag_chains_words() {
    check(&[
        ("add.cc.u32 a, -1, 1; addc.u32 d, 0, 0;", 1),
        ("add.cc.s32 a, -1, 1; addc.cc.u32 a, -1, 0; addc.u32 d, 5, 0;", 6),
        ("add.cc.u64 A, -1, 1; addc.u64 B, 0, 0; addc.u64 D, B, 0;", 2),
        ("sub.cc.u32 a, 0, 1; subc.u32 d, 5, 1;", 3),
        ("sub.cc.u32 a, 1, 1; subc.u32 d, 5, 1;", 4),
        ("mad.lo.cc.u32 a, -1, -1, -1; madc.hi.u32 d, -1, -1, 0;", 0xffff_ffff),
    ]);
}

#[test]
fn bit_operations_clamp_as_documented() {
    check(&[
        ("shl.b32 d, 1, 32;", 0),
        ("shl.b64 D, 1, 64;", 0),
        ("shr.s32 d, -8, 200;", 0xffff_ffff),
        ("shr.b32 d, -8, 1;", 0x7fff_fffc),
        ("shf.l.wrap.b32 d, 0x80000000, 1, 33;", 3),
        ("shf.l.clamp.b32 d, 7, 1, 33;", 7),
        ("shf.r.clamp.b32 d, 7, 9, 99;", 9),
        ("shf.r.wrap.b32 d, 2, 1, 1;", 0x8000_0001),
        ("bfe.s32 d, 0xf0, 4, 4;", 0xffff_ffff),
        ("bfe.u32 d, 0xf0000000, 28, 8;", 0xf),
        ("bfe.s32 d, 0x80000000, 40, 8;", 0xffff_ffff),
        ("bfe.s32 d, -1, 4, 0;", 0),
        ("bfe.u64 D, -1, 64, 8;", 0),
        ("bfi.b32 d, 0xab, 0x11111111, 28, 8;", 0xb111_1111),
        ("bfi.b64 D, -1, 0, 0, 64;", u64::MAX),
        ("bfind.s32 d, -1;", 0xffff_ffff),
        ("bfind.s32 d, -5;", 2),
        ("bfind.shiftamt.u64 d, 1;", 63),
        ("clz.b32 d, 0;", 32),
        ("popc.b32 d, -1;", 32),
        ("brev.b32 d, 6;", 0x6000_0000),
        ("fns.b32 d, 0xaaaaaaaa, 2, -1;", 1),
        ("fns.b32 d, 0xaaaaaaaa, 3, 2;", 5),
        ("bmsk.clamp.b32 d, 30, 4;", 0xc000_0000),
        ("szext.wrap.s32 d, 0x80, 40;", 0xffff_ff80),
        ("prmt.b32 d, 0x33221180, 0x77665544, 0x7281;", 0x7722_ff11),
        ("prmt.b32.b4e d, 0x33221100, 0x77665544, 1;", 0x6677_0011),
        ("lop3.b32 d, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a),
        ("cnot.b32 d, 0;", 1),
        ("mov.b32 {h, g}, 0x12345678; mov.b64 D, {g, h, h, g};", 0x1234_5678_5678_1234),
        ("mov.b64 {_, d}, 0x1234567800000000;", 0x1234_5678),
    ]);
}

#[test]
fn floats_flush_saturate_and_treat_nan_as_documented() {
    check(&[
        ("add.f32 d, 0f00000001, 0f00000001;", 2),
        ("add.ftz.f32 d, 0f80000001, 0f80000001;", 0x8000_0000),
        ("mul.ftz.f32 d, 0f00800000, 0.5;", 0),
        ("add.sat.f32 d, 0.75, 7.5e-1;", 0x3f80_0000),
        ("mul.sat.f32 d, 0f7f800000, 0.0;", 0),
        ("mul.f32 d, 0f7f800000, 0.0;", 0x7fff_ffff),
        ("sub.rm.f32 d, 1.0, 1.0;", 0x8000_0000),
        ("mul.rz.f32 d, 0f7f7fffff, 2.0;", 0x7f7f_ffff),
        ("min.f32 d, 0.0, -0.0;", 0x8000_0000),
        ("max.f32 d, 0f7fc00000, -1.0;", 0xbf80_0000),
        ("copysign.f32 d, -1.0, 2.0;", 0xc000_0000),
        ("div.approx.f32 d, 0f7f000000, 0f7f000000;", 0),
        ("div.full.f32 d, 0f7f000000, 0f7f000000;", 0x3f80_0000),
        ("ex2.approx.ftz.f32 d, -130.0;", 0),
        ("rcp.approx.ftz.f64 D, 3.0;", 0x3fd5_5555_0000_0000),
        ("mov.b32 a, 0x3c004000; fma.rn.f16x2 d, a, a, a;", 0x4000_4600),
        ("mov.b32 a, 0xbc004000; neg.f16x2 d, a;", 0x3c00_c000),
    ]);
}

#[test]
fn comparisons_know_signs_and_nan() {
    check(&[
        ("set.lt.u32.s32 d, -1, 0;", 0xffff_ffff),
        ("set.lo.u32.u32 d, -1, 0;", 0),
        ("set.ne.f32.f32 d, 0f7fc00000, 1.0;", 0),
        ("set.neu.f32.f32 d, 0f7fc00000, 1.0;", 0x3f80_0000),
        ("set.eq.ftz.u32.f32 d, 0f00000001, -0.0;", 0xffff_ffff),
        ("mov.b32 a, 0x3c004000; mov.b32 b, 0x40003c00; set.lt.f16x2.f16x2 d, a, b;", 0x3c00_0000),
        ("mov.pred p, 0; setp.gt.and.s32 p|q, 1, 2, !p; selp.u32 d, 7, 9, q; @p trap;", 7),
        ("slct.u32.f32 d, 1, 2, -0.0;", 1),
        ("testp.subnormal.f32 p, 0f80000001; selp.u32 d, 1, 0, p;", 1),
        ("testp.normal.f32 p, 0f007fffff; selp.u32 d, 1, 0, p;", 0),
        ("testp.normal.f32 p, 0f00800000; selp.u32 d, 1, 0, p;", 1),
    ]);
}

#[test]
fn conversions_round_and_clamp() {
    check(&[
        ("cvt.s32.s8 d, 0x180;", 0xffff_ff80),
        ("cvt.u64.s32 D, -1;", u64::MAX),
        ("cvt.u8.u32 d, 0x1ff;", 0xff),
        ("cvt.sat.u8.s32 d, -1;", 0),
        ("cvt.sat.s16.u32 d, -1;", 0x7fff),
        ("cvt.rni.s32.f32 d, 2.5;", 2),
        ("cvt.rmi.s32.f32 d, -0.25;", 0xffff_ffff),
        ("cvt.rpi.ftz.s32.f32 d, 0f00000001;", 0),
        ("cvt.rzi.u32.f32 d, 1e20;", 0xffff_ffff),
        ("cvt.rzi.s32.f32 d, 0f7fc00000;", 0),
        ("cvt.rzi.s32.f64 d, 0d7ff8000000000000;", 0x8000_0000),
        ("cvt.rz.f32.u32 d, -1;", 0x4f7f_ffff),
        ("cvt.rn.f32.u64 d, -1;", 0x5f80_0000),
        ("cvt.rm.f32.s32 d, -16777217;", 0xcb80_0001),
        ("cvt.rp.f32.f64 d, 1e-300;", 1),
        ("cvt.rn.f16.f32 h, 65520.0; cvt.u32.u16 d, h;", 0x7c00),
        ("cvt.rz.f16.f32 h, 1e9; cvt.u32.u16 d, h;", 0x7bff),
        ("mov.b16 h, 1; cvt.f32.f16 d, h;", 0x3380_0000),
        ("cvt.rzi.f32.f32 d, -0.5;", 0x8000_0000),
        ("cvt.sat.f32.f32 d, -3.0;", 0),
        ("cvt.rn.f16x2.f32 d, 1.0, 2.0;", 0x3c00_4000),
        ("cvt.pack.sat.u8.s32.b32 d, 300, -4, 0x1234;", 0x1234_ff00),
    ]);
}

#[test]
fn loads_extend_and_atomics_return_the_old_value() {
    let after =
        |atomic: &str| format!("st.u32 [out], 5; {atomic} ld.u32 b, [out]; mov.b64 D, {{b, a}};");
    check(&[
        ("st.global.u8 [out], 0x180; ld.global.nc.s8 d, [out];", 0xffff_ff80),
        ("st.v2.u16 [out+4], {1, 2}; ld.v2.u32 {_, d}, [out];", 0x2_0001),
        (&after("atom.inc.u32 a, [out], 5;"), 5 << 32),
        (&after("atom.dec.u32 a, [out], 3;"), 5 << 32 | 3),
        (&after("atom.global.cas.b32 a, [out], 4, 9;"), 5 << 32 | 5),
        (&after("atom.relaxed.gpu.cas.b32 a, [out], 5, 9;"), 5 << 32 | 9),
        (&after("atom.min.s32 a, [out], -1;"), 5 << 32 | 0xffff_ffff),
        (&after("atom.min.u32 a, [out], -1;"), 5 << 32 | 5),
        (&after("atom.add.f32 a, [out], 0f00000001;"), 5 << 32),
        ("red.global.xor.b64 [out], 6; fence.sc.sys; ld.volatile.u64 D, [out];", 6),
    ]);
}

#[test]
fn branches_find_their_labels_in_the_nearest_scope() {
    check(&[
        ("{ bra L; trap; L: add.u32 d, d, 1; } { bra L; trap; L: add.u32 d, d, 1; }", 2),
        ("T: .branchtargets X, Y; mov.u32 a, 1; brx.idx a, T; X: trap; Y: mov.u32 d, 4;", 4),
        ("{ .reg.b32 d; mov.u32 d, 9; }", 0),
    ]);
}

#[test]
fn initial_values_may_be_addresses() {
    let data = ".const .u16 c[2][2] = {{1, 2}, {3, -4}}; .global .u64 to_c = generic(c)+6;";
    assert_eq!(run(data, "ld.global.u64 A, [to_c]; ld.s16 d, [A];", 1), Ok(vec![0xffff_fffc]));
}
