//! The corpus's whole algorithms.

use crate::{by, check, dot};

fn sorted<const N: usize>(mut keys: [f64; N]) -> [f64; N] {
    keys.sort_by(f64::total_cmp);
    keys
}

fn product(a: &[f64], b: &[f64], inner: usize) -> Vec<f64> {
    let columns = b.len() / inner;
    let element = |row: &[f64], x| (0..inner).map(|k| row[k] * b[k * columns + x]).sum();
    a.chunks(inner).flat_map(|row| (0..columns).map(move |x| element(row, x))).collect()
}

fn softmax(scores: &[f64]) -> Vec<f64> {
    let sum: f64 = scores.iter().map(|score| score.exp()).sum();
    scores.iter().map(|score| score.exp() / sum).collect()
}

#[test]
fn reductions_sum_and_find_the_largest() {
    check("reduce_sum", 1, |b| b[0].chunks(512).map(|part| part.iter().sum::<f64>()).collect());
    check("reduce_argmax", 1, |b| {
        by(&b[0], |row: [f64; 500]| {
            let largest = sorted(row)[499];
            [largest, row.iter().position(|&value| value == largest).unwrap() as f64]
        })
    });
}

#[test]
fn scans_give_prefix_sums() {
    let prefix = |row: &[f64], end: usize| row[..end].iter().sum::<f64>();
    check("scan_inclusive", 0, |b| {
        by(&b[0], |row: [f64; 128]| (1..=128).map(move |end| prefix(&row, end) as u64 as u32))
    });
    check("scan_exclusive", 1, |b| {
        by(&b[0], |row: [f64; 256]| (0..256).map(move |end| prefix(&row, end)))
    });
}

#[test]
fn sorts_sort() {
    check("radix_sort", 0, |b| by(&b[0], sorted::<128>));
    check("bitonic_sort", 0, |b| by(&b[0], sorted::<256>));
    check("insertion_sort", 0, |b| by(&b[0], sorted::<12>));
}

#[test]
fn linear_algebra_is_right() {
    check("saxpy", 2, |b| b[1].iter().zip(&b[2]).map(|(x, y)| 2.5 * x + y).collect());
    check("matmul_tiled", 3, |b| product(&b[1], &b[2], 70));
    check("matmul_blocked", 2, |b| product(&b[0], &b[1], 32));
    check("transpose", 1, |b| (0..960).map(|at| b[0][at % 24 * 40 + at / 24]).collect());
}

#[test]
fn the_layers_of_a_network_are_right() {
    check("softmax", 0, |b| by(&b[0], |row: [f64; 300]| softmax(&row)));
    check("layer_norm", 1, |b| {
        by(&b[1], |row: [f64; 96]| {
            let centred = row.map(|x| x - row.iter().sum::<f64>() / 96.0);
            let deviation = (dot(&centred, &centred) / 96.0 + 1e-5).sqrt();
            (0..96).map(move |i| centred[i] / deviation * b[0][i] + b[0][96 + i])
        })
    });
    check("attention", 1, |b| {
        let tokens: Vec<_> = b[0].chunks(12).collect();
        let output = |at: usize| {
            let seen = &tokens[..=at / 4];
            let scores = seen.iter().map(|other| dot(&tokens[at / 4][..4], &other[4..8]) / 2.0);
            let shares = softmax(&scores.collect::<Vec<_>>());
            shares.iter().zip(seen).map(|(share, other)| share * other[8 + at % 4]).sum::<f64>()
        };
        (0..192).map(output).collect()
    });
}

#[test]
fn a_histogram_counts_every_byte() {
    check("histogram", 1, |b| {
        let mut bins = vec![0u32; 256];
        by(&b[0], |[word]| (word as u32).to_le_bytes())
            .iter()
            .for_each(|&it| bins[it as usize] += 1);
        bins
    });
}

#[test]
fn stencils_see_their_neighbours() {
    check("convolution", 2, |b| {
        let pixel = |x: i32, y: i32| b[1][(y.clamp(0, 28) * 37 + x.clamp(0, 36)) as usize];
        let window =
            |at: i32| (0..25).map(move |i| pixel(at % 37 + i % 5 - 2, at / 37 + i / 5 - 2));
        (0..1073).map(|at| dot(&b[0], &window(at).collect::<Vec<_>>())).collect()
    });
    check("life", 1, |b| {
        let cell =
            |at: usize, i: usize| b[0][(at / 32 + 23 + i / 3) % 24 * 32 + (at + 31 + i % 3) % 32];
        let nine = |at| (0..9).map(|i| cell(at, i)).sum::<f64>();
        (0..768).map(|at| nine(at) == 3.0 || nine(at) == 4.0 && b[0][at] == 1.0).collect()
    });
}

#[test]
fn bodies_pull_each_other_and_padding_is_left_alone() {
    check("nbody", 1, |b| {
        by(&b[0], |here: [f64; 4]| {
            b[0].chunks(4).fold([0.0, 0.0, 0.0, 7.0], |pull, other| {
                let apart = [other[0] - here[0], other[1] - here[1], other[2] - here[2], 0.0];
                let force = other[3] * (dot(&apart, &apart) + 0.25).powf(-1.5);
                std::array::from_fn(|axis| pull[axis] + apart[axis] * force)
            })
        })
    });
}

#[test]
fn a_fast_fourier_transform_equals_the_slow_one() {
    check("fft", 0, |b| {
        by(&b[0], |signal: [f64; 128]| {
            (0..64).flat_map(move |k| {
                signal.chunks(2).zip(0..).fold([0.0; 2], |[re, im], (x, n)| {
                    let (sin, cos) = (-std::f64::consts::TAU * f64::from(k * n) / 64.0).sin_cos();
                    [re + x[0] * cos - x[1] * sin, im + x[0] * sin + x[1] * cos]
                })
            })
        })
    });
}

#[test]
fn loops_run_as_long_as_each_lane_needs() {
    check("binary_search", 0, |b| by(&b[0], |[n]| [(n as u32).isqrt()]));
    let next = |&n: &u32| (n > 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    check("collatz", 0, |b| {
        by(&b[0], |[n]| [std::iter::successors(Some(n as u32), next).count() as u32 - 1])
    });
    let shift = |crc: u32, _| crc >> 1 ^ ((crc & 1) * 0xedb8_8320);
    check("crc32", 1, |b| {
        by(&b[0], |words: [f64; 8]| {
            [!words.iter().fold(!0, |crc, &word| (0..32).fold(crc ^ word as u32, shift))]
        })
    });
}
