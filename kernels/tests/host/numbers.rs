//! Operators and built-in functions, above all where WGSL's meaning is not C's or Rust's.

use crate::{by, check, dot, run_body};

#[test]
fn integers_wrap() {
    check("integer_wrapping", 1, |b| {
        by(&b[0], |pair: [f64; 2]| {
            let [a, b] = pair.map(|n| n as i64);
            let (grows, halved) = (a < i32::MAX.into(), i64::from((a * 2) as i32) / 2);
            [a + b, a - b, a * b, -a, a.abs(), grows.into(), halved, (a * b) << 1].map(|n| n as i32)
        })
    });
}

#[test]
fn division_by_zero_gives_the_dividend_and_no_remainder() {
    check("integer_division", 1, |b| {
        assert!(b[0].chunks(2).any(|pair| pair == [i32::MIN.into(), -1.0]));
        let divide =
            |a: i64, b: i64| if b == 0 { [a, 0] } else { [a / b, a % b] }.map(|n| n as i32);
        by(&b[0], |[a, b]| {
            let (a, b) = (a as i64, b as i64);
            [divide(a, b), divide(a & 0xffff_ffff, b & 0xffff_ffff)].concat()
        })
    });
}

#[test]
fn shift_counts_are_taken_modulo_32() {
    check("integer_shifts", 1, |b| {
        by(&b[0], |[value, count]| {
            let (value, count) = (value as u32, count as u32 % 32);
            [value << count, value >> count, value << count, (value as i32 >> count) as u32]
        })
    });
}

#[test]
fn floats_saturate_on_their_way_to_integers() {
    check("float_to_integer", 1, |b| {
        by(&b[0], |[x]| {
            let unsigned = x.clamp(0.0, 4_294_967_040.0) as u32;
            [unsigned, x.min(2_147_483_520.0) as i32 as u32, unsigned, (x != 0.0).into()]
        })
    });
    let special = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(f32::to_bits).to_vec();
    let body = "data[lane] = u32(i32(bitcast<f32>(data[lane])));";
    assert_eq!(run_body(3, 1, special, body), [0, 2_147_483_520, 1 << 31]);
}

#[test]
fn halves_round_to_even() {
    check("rounding", 1, |b| {
        by(&b[0], |[x]| {
            let sign = if x == 0.0 { 0.0 } else { x.signum() };
            let fraction = x.rem_euclid(1.0);
            [x.round_ties_even(), x.floor(), x.ceil(), x.trunc(), fraction, sign, x % 2.0, x.abs()]
        })
    });
}

#[test]
fn bit_functions_agree_with_a_walk_over_the_bits() {
    check("builtins_bits", 2, |b| {
        let rows = b[0].chunks(2).zip(b[1].chunks(2));
        let row = |(pair, field): (&[f64], &[f64])| {
            let [u, new, offset, count] = [pair[0], pair[1], field[0], field[1]].map(|n| n as u32);
            let bit = |word: u32, at: u32| word >> at & 1;
            let word = |at: &dyn Fn(u32) -> u32| (0..32).map(|i| at(i) << i).sum::<u32>();
            let highest = |value| (0..32).rfind(|&i| bit(u, i) == value).unwrap_or(u32::MAX);
            let lowest = (0..32).find(|&i| bit(u, i) == 1);
            let field = offset.min(32)..(offset + count).min(32);
            let sign = field.clone().next_back().map_or(0, |last| bit(u, last));
            let inside = |i| field.contains(&i);
            let extract =
                |fill| word(&|i| if inside(i + offset) { bit(u, i + offset) } else { fill });
            let insert = |new| word(&|i| if inside(i) { bit(new, i - offset) } else { bit(u, i) });
            let leading = 31u32.wrapping_sub(highest(1));
            [
                [(0..32).map(|i| bit(u, i)).sum(), leading, lowest.unwrap_or(32)],
                [word(&|i| bit(u, 31 - i)), highest(1), highest(1 - bit(u, 31))],
                [lowest.unwrap_or(u32::MAX), leading, extract(0)],
                [extract(sign), insert(new), insert(u32::MAX)],
            ]
            .concat()
        };
        rows.flat_map(row).collect()
    });
}

#[test]
fn float_functions_agree_with_f64() {
    check("builtins_trigonometry", 1, |b| {
        by(&b[0], |[x]| {
            [
                [(3.0 * x).sin(), (3.0 * x).cos(), x.tan(), x.asin()],
                [x.acos(), (5.0 * x).atan(), x.atan2(-0.5), 0.5f64.atan2(x)],
                [x.sinh(), x.cosh(), (3.0 * x).tanh(), x.asinh()],
                [(x + 2.0).acosh(), x.atanh(), x.to_degrees(), (100.0 * x).to_radians()],
            ]
            .concat()
        })
    });
    check("builtins_exponentials", 1, |b| {
        by(&b[0], |[x, y]| {
            [x.exp(), (-x).exp2(), x.ln(), y.log2(), x.powf(y), x.sqrt(), y.powf(-0.5), x / y]
        })
    });
    check("builtins_interpolation", 1, |b| {
        by(&b[0], |[x, y, z, w]| {
            let t = ((w + 1.0) / 2.5).clamp(0.0, 1.0);
            [
                [
                    x.clamp(-0.5, y.abs()),
                    z.clamp(0.0, 1.0),
                    (x <= y).into(),
                    t * t * (3.0 - 2.0 * t),
                ],
                [x + (y - x) * z, y + (w - y) / 4.0, x * y + z, x.max(y) - z.min(w)],
            ]
            .concat()
        })
    });
}

#[test]
fn frexp_and_ldexp_reach_subnormals_and_saturate() {
    let body = "let parts = frexp(bitcast<f32>(data[0]));
        data[1] = bitcast<u32>(parts.fract);
        data[2] = u32(parts.exp);
        data[3] = bitcast<u32>(ldexp(parts.fract, parts.exp));
        data[4] = bitcast<u32>(ldexp(parts.fract, i32(data[4])));";
    let result = run_body(1, 1, vec![3, 0, 0, 0, 1 << 31], body);
    assert_eq!(result, [3, 0.75f32.to_bits(), -147i32 as u32, 3, 0]);
}

#[test]
fn geometry_is_right() {
    check("builtins_geometry", 1, |b| {
        by(&b[0], |v: [f64; 8]| {
            let (a, b, length) = (&v[..3], &v[4..7], |v: &[f64]| dot(v, v).sqrt());
            let mix =
                |s: f64, t: f64, w| [0, 1, 2].map(|i| s * a[i] + t * b[i]).into_iter().chain([w]);
            let apart: Vec<_> = mix(1.0, -1.0, 0.0).collect();
            let cross = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]);
            let cos = dot(a, b) / length(a) / length(b);
            let bend = 0.5 * cos - (1.0 - 0.25 * (1.0 - cos * cos)).sqrt();
            [
                length(a),
                a[0],
                length(&apart),
                apart[0].abs(),
                cross[0],
                cross[1],
                cross[2],
                dot(a, b),
            ]
            .into_iter()
            .chain(mix(0.0, 1.0 / length(b), length(&v[..4])))
            .chain(mix(1.0, -2.0 * dot(a, b) / dot(b, b), 0.0))
            .chain(mix(-1.0, 0.0, 0.0).chain(mix(1.0, 0.0, 0.0)))
            .chain(mix(-0.5 / length(a), bend / length(b), 0.0))
            .chain([0.0, 0.0, 1.0, 1.0])
            .collect::<Vec<_>>()
        })
    });
}

#[test]
fn matrices_are_columns() {
    let body = "let k = f32(data[0]);
        let m = mat2x3(k, 2, 3, 4, 5, 6);
        let square = transpose(m) * m;
        let large = mat4x4(k, 0, 2, 0, 0, 3, 0, 1, 4, 0, 1, 0, 0, 2, 0, 5);
        let results = array((m * vec2(10.0, 1.0)).z, (vec3(100.0, 10.0, 1.0) * m).y, square[1][0],
            determinant(square), -determinant(large));
        data[lane] = u32(results[lane]);";
    assert_eq!(run_body(5, 1, vec![1; 5], body), [36, 456, 32, 54, 91]);
}

#[test]
fn packing_puts_the_first_component_lowest() {
    let body = "let k = f32(data[0]);
        let f = vec4(k, -k, 0.2, 3.0);
        let i = vec4(i32(k), -1, 200, -300);
        data[lane] = array(
            pack4x8snorm(f), pack4x8unorm(f), pack2x16snorm(f.xy), pack2x16unorm(f.zw),
            pack2x16float(f.yw), pack4xI8(i), pack4xI8Clamp(i), pack4xU8Clamp(vec4u(i)))[lane];";
    let floats = [0x7f19_817f, 0xff33_00ff, 0x8001_7fff, 0xffff_3333, 0x4200_bc00];
    let integers = [0xd4c8_ff01, 0x807f_ff01, 0xffc8_ff01];
    assert_eq!(run_body(8, 1, vec![1; 8], body), [&floats[..], &integers].concat());

    check("builtins_unpacking", 1, |b| {
        by(&b[0], |[word]| {
            let (bytes, halves) =
                ((word as u32).to_le_bytes(), [0, 16].map(|at| word as u32 >> at));
            let (unsigned, signed) =
                (bytes.map(f64::from), bytes.map(|byte| f64::from(byte as i8)));
            let floats = halves.map(|it| half::f16::from_bits(it as u16 & 0xbfff | 0x400).to_f64());
            [
                &signed.map(|it| (it / 127.0).max(-1.0))[..],
                &unsigned.map(|it| it / 255.0),
                &halves.map(|it| (f64::from(it as i16) / 32767.0).max(-1.0)),
                &halves.map(|it| f64::from(it as u16) / 65535.0),
                &floats.repeat(2),
                &signed,
                &unsigned,
            ]
            .concat()
        })
    });
    check("quantised_dot", 1, |b| {
        by(&b[0], |pair: [f64; 2]| {
            let [a, b] = pair.map(|word| (word as u32).to_le_bytes());
            [|byte| f64::from(byte as i8), f64::from].map(|widen| dot(&a.map(widen), &b.map(widen)))
        })
    });
}

#[test]
fn f16_is_rounded_after_each_operation() {
    let body = "let big = f16(data[0]);
        data[0] = u32(big + 1h + 1h);
        data[1] = u32(f16(data[1]));
        data[2] = u32(big * big);";
    assert_eq!(run_body(1, 1, vec![2048, 2051, 0], body), [2048, 2052, 65504]);
    check("f16_arithmetic", 1, |b| {
        by(&b[0], |v @ [x, y, z, w]| {
            let stepped = x.clamp(0.75, 1.25) + y.floor();
            [x + y, x * y - 1.5, z / w, x.sqrt(), dot(&v, &v), (-y).exp(), y * w + w * x, stepped]
        })
    });
}
