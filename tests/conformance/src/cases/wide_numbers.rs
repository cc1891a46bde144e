//! `f64`, `i64` and `u64`, against plain Rust.

use bytemuck::Pod;
use tenure::{BackendKind, Device, Error, KernelSource, Result};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    integer_operators_have_wgsls_meaning_in_64_bits,
    doubles_keep_all_their_digits,
    conversions_extend_truncate_and_saturate,
    wide_constants_and_overrides_are_computed_and_converted,
    wide_numbers_lie_in_structs_variables_and_workgroup_memory,
    functions_that_shaders_lack_work_or_are_refused_at_their_place,
    subgroups_move_all_64_bits,
    a_wide_binding_takes_its_own_type_or_bytes_at_any_offset,
];

const INTEGERS: [i64; 12] = [
    0,
    1,
    -1,
    7,
    -13,
    63,
    0xffff_ffff,
    1 << 32,
    -(1 << 32) - 5,
    0x1234_5678_9abc_def0,
    i64::MAX,
    i64::MIN,
];
const DOUBLES: [f64; 8] = [0.1, -2.5, 3.5, 1.0 + f64::EPSILON, 1e-5, -7.3, 1e10 + 0.25, 123.456];

/// An expression of `a` and `b`, and its value.
type Row<T> = (&'static str, fn(T, T) -> T);

async fn open(rig: &Rig) -> Check<Device> {
    let (device, _) = rig.open().await?;
    let has = &device.info().capabilities;
    needs(has.f64 && has.int64, "it lacks f64 or 64-bit integers")?;
    Ok(device)
}

fn source<T>(ty: &str, rows: &[Row<T>]) -> KernelSource {
    let stores = rows.iter().enumerate().map(|(at, (expression, _))| {
        format!("out[id.x * {} + {at}] = {expression};\n", rows.len())
    });
    KernelSource::wgsl(format!(
        "@group(0) @binding(0) var<storage> pairs: array<vec2<{ty}>>;
        @group(0) @binding(1) var<storage, read_write> out: array<{ty}>;
        @compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let a = pairs[id.x].x; let b = pairs[id.x].y;\n{}}}",
        String::from_iter(stores)
    ))
}

/// Evaluates each row for every two of `values`.
async fn compare<T: Pod + Send + std::fmt::Debug>(
    device: &Device,
    values: &[T],
    rows: &[Row<T>],
    agree: impl Fn(T, T) -> bool,
) -> Check {
    let (kernel, queue) =
        (device.kernel(source(std::any::type_name::<T>(), rows))?, device.queue());
    let pairs = Vec::from_iter(values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])));
    let (input, out) =
        (queue.upload(&pairs)?, queue.zeros::<T>((pairs.len() * rows.len()) as u64)?);
    queue.launch(&kernel).bind(&input).bind(&out).invocations([input.len(), 1, 1]).submit()?;
    for (&[a, b], results) in pairs.iter().zip(queue.read(&out).await?.chunks(rows.len())) {
        for (&(expression, reference), &got) in rows.iter().zip(results) {
            let expected = reference(a, b);
            ensure!(agree(got, expected), expression, a, b, got, expected);
        }
    }
    Ok(())
}

fn close(got: f64, expected: f64) -> bool {
    got == expected || (got - expected).abs() <= 1e-14 * expected.abs()
}

async fn integer_operators_have_wgsls_meaning_in_64_bits(rig: &Rig) -> Check {
    let device = open(rig).await?;
    let signed: &[Row<i64>] = &[
        ("a + b", i64::wrapping_add),
        ("-a - b", |a, b| a.wrapping_neg().wrapping_sub(b)),
        ("a * b", i64::wrapping_mul),
        ("a / b", |a, b| a.checked_div(b).unwrap_or(a)),
        ("a % b", |a, b| a.checked_rem(b).unwrap_or(0)),
        ("a >> (u32(b) & 63)", |a, b| a.wrapping_shr(b as u32)),
        ("(~a & b) ^ (a | 0x100000001li)", |a, b| (!a & b) ^ (a | 0x1_0000_0001)),
        ("select(a, -5000000000li, a < b)", |a, b| if a < b { -5_000_000_000 } else { a }),
        ("abs(a) + sign(b)", |a, b| a.wrapping_abs().wrapping_add(b.signum())),
        ("clamp(a, min(b, 0li), max(b, 9li))", |a, b| a.clamp(b.min(0), b.max(9))),
        ("dot(vec2(a, b), vec2(b, 3li))", |a, b| a.wrapping_add(3).wrapping_mul(b)),
        ("(vec3(a, b, 1li) * b).zxy[u32(a) & 1]", |a, b| [1, a][a as usize & 1].wrapping_mul(b)),
    ];
    compare(&device, &INTEGERS, signed, |a, b| a == b).await?;
    let unsigned: &[Row<u64>] = &[
        ("a / b", |a, b| a.checked_div(b).unwrap_or(a)),
        ("a % b", |a, b| a.checked_rem(b).unwrap_or(0)),
        ("a << (u32(b) & 63)", |a, b| a.wrapping_shl(b as u32)),
        ("a >> (u32(b) & 63)", |a, b| a.wrapping_shr(b as u32)),
        ("min(a, b) - max(a, b)", |a, b| a.min(b).wrapping_sub(a.max(b))),
        ("u64(a >= b) + 2 * u64(a == b)", |a, b| u64::from(a >= b) + 2 * u64::from(a == b)),
        ("array(1lu << 40, 7lu)[u32(a) & 1] ^ b", |a, b| [1 << 40, 7][a as usize & 1] ^ b),
    ];
    compare(&device, &INTEGERS.map(i64::cast_unsigned), unsigned, |a, b| a == b).await
}

async fn doubles_keep_all_their_digits(rig: &Rig) -> Check {
    let device = open(rig).await?;
    let exact: &[Row<f64>] = &[
        ("a + b", |a, b| a + b),
        ("-a * b", |a, b| -a * b),
        ("a - 0.1lf", |a, _| a - 0.1),
        ("floor(a) + ceil(b)", |a, b| a.floor() + b.ceil()),
        ("round(a) - trunc(b)", |a, b| a.round_ties_even() - b.trunc()),
        ("select(abs(a), sign(b), a < b)", |a, b| if a < b { b.signum() } else { a.abs() }),
        ("clamp(a, min(b, 0lf), max(b, 1lf))", |a, b| a.clamp(b.min(0.0), b.max(1.0))),
        ("floor(a) % 7", |a, _| a.floor() % 7.0),
        ("f64(frexp(vec2(a, 0lf) * 0x1p-900).exp.x)", |a, _| a.abs().log2().floor() - 899.0),
        ("fract(a) + step(a, b)", |a, b| a - a.floor() + f64::from(a <= b)),
        ("ldexp(a, i32(b) % 600)", |a, b| a * 2f64.powi(b as i32 % 600)),
        ("ldexp(frexp(a).fract, frexp(a).exp) + modf(b).whole", |a, b| a + b.trunc()),
    ];
    // Without AVX-512, lavapipe takes every double over 2^24 for a whole number, and rounds halves its own way.
    let tame =
        |value: f64| value.min(1e7 + 0.25) + if value.fract().abs() == 0.5 { 0.125 } else { 0.0 };
    let is_wgpu = device.info().backend == tenure::BackendKind::Wgpu;
    compare(&device, &if is_wgpu { DOUBLES.map(tame) } else { DOUBLES }, exact, |a, b| a == b)
        .await?;
    let rounded: &[Row<f64>] = &[
        ("a / b", |a, b| a / b),
        ("sqrt(abs(a)) * inverseSqrt(abs(b))", |a, b| (a / b).abs().sqrt()),
        ("fma(a, a, abs(b))", |a, b| a * a + b.abs()),
        ("length(vec2(a, b))", f64::hypot),
        ("normalize(vec2(a, b)).x", |a, b| a / a.hypot(b)),
        ("determinant(mat2x2(a, b, -b, a))", |a, b| a * a + b * b),
        ("(transpose(mat2x2(a, b, 1lf, a)) * vec2(a, b)).x", |a, b| a * a + b * b),
        ("mix(abs(a), abs(b), 0.5lf)", |a, b| (a.abs() + b.abs()) / 2.0),
    ];
    compare(&device, &DOUBLES, rounded, close).await
}

async fn conversions_extend_truncate_and_saturate(rig: &Rig) -> Check {
    const LARGEST: i64 = i64::MAX - 1023;
    let device = open(rig).await?;
    let rows: &[Row<i64>] = &[
        ("i64(i32(a))", |a, _| (a as i32).into()),
        ("i64(u32(a))", |a, _| (a as u32).into()),
        ("i64(u64(i32(a)))", |a, _| (a as i32).into()),
        ("vec2<i64>(vec2(u32(b), u32(i64(u32(a)) >> 1)),).y", |a, _| (a as u32 >> 1).into()),
        ("i64(bool(a))", |a, _| (a != 0).into()),
        ("bitcast<i64>(f64(a))", |a, _| (a as f64).to_bits() as i64),
        ("bitcast<i64>(f64(u64(a)))", |a, _| (a as u64 as f64).to_bits() as i64),
        ("bitcast<i64>(f64(f32(i32(b) >> 8)))", |_, b| f64::from(b as i32 >> 8).to_bits() as i64),
        ("i64(f64(a) * 1.5)", |a, _| ((a as f64 * 1.5) as i64).min(LARGEST)),
        ("i64(u64(f64(a) * 4))", |a, _| ((a as f64 * 4.0) as u64).min(u64::MAX - 2047) as i64),
        ("i64(i32(f64(a)))", |a, _| (a as f64 as i32).into()),
        ("i64(u32(f64(a)))", |a, _| (a as f64 as u32).into()),
        ("i64(f32(i32(a) >> 8) * 0x1p42)", |a, _| {
            i64::from(a as i32 >> 8).saturating_mul(1 << 42).min(i64::MAX - (1 << 39) + 1)
        }),
    ];
    compare(&device, &INTEGERS, rows, |a, b| a == b).await
}

async fn wide_constants_and_overrides_are_computed_and_converted(rig: &Rig) -> Check {
    let device = open(rig).await?;
    let source = "
        const PRIME = (1lu << 61) - 1;
        const THIRD = 1lf / 3;
        const LOW = u32(PRIME >> 50);
        override count: u32;
        override scale: f64;
        @group(0) @binding(0) var<storage, read_write> x: array<f64, 6>;
        @compute @workgroup_size(1) fn main() {
            const twice = THIRD * 2;
            let large = 5000000001lu;
            x = array(
                f64(PRIME % 1000), twice, f64(LOW), f64(large) + f64(f32(0.1lf)),
                f64(u64(count) * large), f64(f32(scale)) + scale * 2,
            );
        }";
    let kernel =
        device.kernel(KernelSource::wgsl(source).constant("count", 3).constant("scale", 0.1))?;
    let (queue, tenth) = (device.queue(), f64::from(0.1f32));
    let x = queue.zeros::<f64>(6)?;
    queue.launch(&kernel).bind(&x).workgroups([1; 3]).submit()?;
    let expected =
        [951.0, 2.0 / 3.0, 2047.0, 5_000_000_001.0 + tenth, 15_000_000_003.0, tenth + 0.2];
    same(&queue.read(&x).await?, &expected)
}

async fn wide_numbers_lie_in_structs_variables_and_workgroup_memory(rig: &Rig) -> Check {
    let device = open(rig).await?;
    let source = "
        struct Item { tag: u32, position: vec3<f64>, count: u64, weight: f32 }
        @group(0) @binding(0) var<storage, read_write> items: array<Item>;
        @group(0) @binding(1) var<uniform> shift: f64;
        override scale: f64;
        var<workgroup> tile: array<Item, 8>;
        var<private> powers = array(1lu, 1 << 33, 1 << 50);
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
            tile[i] = items[i];
            workgroupBarrier();
            var pair = array(tile[7 - i], Item());
            for (var turn = 0u; turn < i % 3; turn++) { pair[i / 8].count += powers[turn + 1]; }
            pair[i / 8].position[i % 3] = pair[i / 8].position[i % 3] * scale + shift;
            items[i] = pair[i / 8];
        }";
    let item = |i: u64| {
        let [x, y, z] = [0.1, 0.2, 0.3].map(|part: f64| (part + i as f64).to_bits());
        [i, 0, 0, 0, x, y, z, i << 40, 1f32.to_bits().into(), 0, 0, 0]
    };
    let kernel = device.kernel(KernelSource::wgsl(source).constant("scale", 2f64.powi(200)))?;
    let queue = device.queue();
    let items = queue.upload(&Vec::from_iter((0..8).map(item)))?;
    queue.launch(&kernel).bind(&items).value(1e60f64).workgroups([1; 3]).submit()?;
    let expected = (0..8).map(|i| {
        let (mut item, axis) = (item(7 - i), i as usize % 3);
        item[7] += [0, 1 << 33, (1 << 33) + (1 << 50)][axis];
        item[4 + axis] = (f64::from_bits(item[4 + axis]) * 2f64.powi(200) + 1e60).to_bits();
        item
    });
    same(&queue.read(&items).await?, &Vec::from_iter(expected))
}

async fn functions_that_shaders_lack_work_or_are_refused_at_their_place(rig: &Rig) -> Check {
    fn all_refused<T>(device: &Device, ty: &str, rows: &[Row<T>]) -> Check {
        for row in rows.chunks(1) {
            let kernel = device.kernel(source(ty, row));
            let error = refused!(kernel, Error::Compile { position: Some((5, _)), .. });
            mentions(&error, &["this device has this function only for"])?;
        }
        Ok(())
    }
    let device = open(rig).await?;
    let floats: &[Row<f64>] = &[
        ("sin(a) * cos(b)", |a, b| a.sin() * b.cos()),
        ("exp(-abs(a)) * log(abs(b))", |a, b| (-a.abs()).exp() * b.abs().ln()),
        ("pow(abs(a), min(b, 4lf))", |a, b| a.abs().powf(b.min(4.0))),
        ("atan2(a, b) * tanh(b)", |a, b| a.atan2(b) * b.tanh()),
        ("radians(a)", |a, _| a.to_radians()),
    ];
    let bits: &[Row<i64>] = &[
        ("countOneBits(a)", |a, _| a.count_ones().into()),
        ("countLeadingZeros(a)", |a, _| a.leading_zeros().into()),
        ("countTrailingZeros(a)", |a, _| a.trailing_zeros().into()),
        ("reverseBits(a)", |a, _| a.reverse_bits()),
        ("firstLeadingBit(a)", |a, _| 63 - i64::from(a.max(!a).leading_zeros())),
        ("firstTrailingBit(a)", |a, _| if a == 0 { -1 } else { a.trailing_zeros().into() }),
        ("extractBits(a, 20, 30)", |a, _| a << 14 >> 34),
        ("insertBits(a, b, 24, 90)", |a, b| a & 0xff_ffff | b << 24),
    ];
    if device.info().backend == BackendKind::Wgpu {
        return all_refused(&device, "f64", floats).and(all_refused(&device, "i64", bits));
    }
    compare(&device, &DOUBLES, floats, close).await?;
    compare(&device, &INTEGERS, bits, |a, b| a == b).await
}

async fn subgroups_move_all_64_bits(rig: &Rig) -> Check {
    let device = open(rig).await?;
    needs(device.info().capabilities.subgroups, "it has no subgroups")?;
    let queue = device.queue();
    // Four invocations are one subgroup on any device.
    let kernel = |ty: &str| -> Result<_> {
        device.kernel(KernelSource::wgsl(format!(
            "enable subgroups; @group(0) @binding(0) var<storage, read_write> x: array<vec4<{ty}>>;
            @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {{
                let own = x[i].x;
                x[i] = vec4(subgroupAdd(own), subgroupExclusiveAdd(own), subgroupMax(own), subgroupShuffleXor(own, 1u));
            }}"
        )))
    };
    let own = [0xffff_ffff, 1 << 40 | 1, 3 << 40, 5u64];
    let before = |end: usize| own[..end].iter().sum::<u64>();
    let expected = [0, 1, 2, 3].map(|i| [before(4), before(i), own[2], own[i ^ 1]]);
    let x = queue.upload(&own.map(|it| [it as f64; 4]))?;
    queue.launch(&kernel("f64")?).bind(&x).workgroups([1; 3]).submit()?;
    same(&queue.read(&x).await?, &expected.map(|row| row.map(|it| it as f64)))?;
    if device.info().backend == BackendKind::Wgpu {
        refused!(kernel("u64"), Error::Compile { position: Some((4, _)), .. });
        return Ok(());
    }
    let x = queue.upload(&own.map(|it| [it; 4]))?;
    queue.launch(&kernel("u64")?).bind(&x).workgroups([1; 3]).submit()?;
    same(&queue.read(&x).await?, &expected)
}

async fn a_wide_binding_takes_its_own_type_or_bytes_at_any_offset(rig: &Rig) -> Check {
    let device = open(rig).await?;
    let queue = device.queue();
    let declarations = "@group(0) @binding(0) var<storage, read_write> x: array<i64>;";
    let kernel = single(&device, declarations, "x[arrayLength(&x) - 1] += 0xffffffff;")?;
    let launch = || queue.launch(&kernel).workgroups([1; 3]);
    let words = queue.upload(&[1u32, 2, 3, 4, 5, 6])?;
    let (floats, unsigned) = (words.cast::<f64>()?, words.cast::<u64>()?);
    for (launch, given) in [
        (launch().bind(&floats), "got f64"),
        (launch().bind(&unsigned), "got u64"),
        (launch().bind(&words), "got u32"),
    ] {
        mentions(&refused!(launch.submit(), Error::BadLaunch { .. }), &["holds i64", given])?;
    }
    let (bytes, own) = (words.view(1..5)?.cast::<u8>()?, words.view(..2)?.cast::<i64>()?);
    queue.launch(&kernel).bind(&bytes).workgroups([1; 3]).submit()?;
    queue.launch(&kernel).bind(&own).workgroups([1; 3]).submit()?;
    same(&queue.read(&words).await?, &[0, 3, 3, 3, 6, 6])
}
