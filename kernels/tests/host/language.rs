//! Control flow, layout, memory and subgroups.

use crate::{by, check, dot, run_body};

#[test]
fn lanes_leave_loops_and_functions_on_their_own() {
    check("control_loops", 1, |b| {
        by(&b[0], |[n]| {
            let n = n as u32;
            let (mut i, mut odd) = (0, 0);
            while i == 0 || i < n {
                (i, odd) = (i + 1 + i % 3, odd + i % 2 * i);
            }
            let down = (i / 7 * 7..=i).filter(|&i| i > 0).map(|i| i + 5).sum();
            [(2..n).find(|&a| n.is_multiple_of(a)).unwrap_or(n), odd, down, n.div_ceil(4)]
        })
    });
}

#[test]
fn break_leaves_a_switch_and_continue_goes_through_it() {
    let interpret = |program: [f64; 16]| {
        let mut value = 1;
        for (code, at) in program.into_iter().zip(0..) {
            match (code as i32, at % 4) {
                (0 | -1, _) => value += at,
                (1, _) | (4, 1) => continue,
                (3, _) => value *= if value % 2 == 0 { 1 } else { -1 },
                (4, 3) => return [value],
                (4, _) => value -= 7,
                _ => value *= 3,
            }
            match value {
                5001.. => break,
                ..-5000 => value = 0,
                _ => value ^= 1,
            }
        }
        [value + 100_000]
    };
    check("control_switch", 1, |b| by(&b[0], interpret));
}

#[test]
fn operands_are_evaluated_from_the_left() {
    let row = |id: u32| {
        let counter = 3 + id % 2 + if id.is_multiple_of(3) { 10 } else { 1 };
        [112, 332, counter, 2 * counter + 5 + id % 2]
    };
    check("evaluation_order", 0, |_| (0..32).flat_map(row).collect());
}

#[test]
fn pointers_alias_and_values_do_not() {
    check("pointers", 0, |b| {
        by(&b[0], |[x, y, _, _]| [x.min(y), x.max(y), 2.0 * ((x.min(y) + 1.0) % 3.0 + 1.0), 2.0])
    });
    check("values", 0, |b| {
        by(&b[0], |given: [f64; 4]| {
            let given @ [preset, item, row, last] = given.map(|n| n as u32);
            let (open, row) = (1 - preset % 2, row as usize % 2);
            let before = [[1, 2], [3, 4]].map(|row| row.map(|n| n * open));
            let filled = |mut items: [[u32; 2]; 2], item: u32| {
                items[item as usize % 2][item as usize / 2 % 2] = item;
                items
            };
            let other = filled([[0; 2]; 2], last)[row][row] + given[last as usize % 4];
            [before[row][1] + 6 * open, filled(before, item)[1 - row].iter().sum(), 1 - open, other]
        })
    });
}

#[test]
fn bindings_have_the_layout_of_wgsl() {
    check("struct_layout", 1, |_| {
        let record = |id: u32| {
            let (at, mut words) = (|word| id * 32 + word, [999; 32]);
            let (late, list) = (at(16).wrapping_neg(), 24 + 4 * (id as usize % 2));
            (words[0], words[8], words[16]) = (at(30), at(7) + at(8), late);
            words[4..7].copy_from_slice(&[6, 5, 4].map(at));
            words[20..22].copy_from_slice(&[18, 21].map(at));
            words[list..list + 3].copy_from_slice(&[24, 25, 26].map(|word| at(word) + at(0)));
            words
        };
        (0..8).rev().flat_map(record).collect()
    });
    check("uniform_layout", 1, |_| {
        let row = |(i, j): (u32, u32)| {
            [2 + 2 * i + j % 2, 8 + 4 * i + j % 3, 20 + 4 * i + j, (32 + 4 * j + i) * (35 + 4 * j)]
        };
        (0..12).map(|id| (id % 3, id / 3)).flat_map(row).collect()
    });
    check("runtime_arrays", 2, |_| vec![5, 7, 6, 22, 20, 1]);
    check("f16_layout", 1, |b| {
        let half = |id: usize, at: usize| b[0][id * 20 + at];
        let passed =
            |id: usize| [0, 7].map(|at| half(id / 3 * 3 + 2 - id % 3, at)).iter().sum::<f64>();
        (0..18).map(|id| passed(id) + (id % 3) as f64 + half(id, 6) / 2.0).collect()
    });
}

#[test]
fn an_index_out_of_range_touches_nothing_else() {
    check("bounds_buffers", 3, |_| vec![1234; 16]);
    check("bounds_buffers", 4, |_| vec![1235; 128]);
    check("bounds_variables", 1, |_| [1102, 11, 0, 3, 112, 11, 0, 3].repeat(64));
    let body = "data[lane] = data[lane + 2u] + 10u;";
    assert_eq!(run_body(8, 1, vec![1, 2, 3], body), [13, 10, 10]);
}

#[test]
fn workgroup_memory_starts_as_zero() {
    let row = |id: u32| [0, 1101 + id % 2 + (500 - (15 - id % 16)).div_ceil(16)];
    check("workgroup_zeroed", 0, |_| (0..640).flat_map(row).collect());
}

#[test]
fn a_uniform_load_gives_all_lanes_one_value() {
    check("workgroup_uniform_load", 0, |b| {
        let round = |v: [f64; 32], _| std::array::from_fn(|i| 2.0 * v[i] + 3.0 * v[(i + 1) % 32]);
        by(&b[0], |start: [f64; 32]| (0..start[31] as u32).fold(start, round))
    });
}

#[test]
fn atomics_lose_no_update_and_return_the_old_value() {
    check("atomics_storage", 1, |b| {
        let all = || b[0].iter().map(|&n| n as i32);
        let (sum, parity) = (all().fold(0, i32::wrapping_add), all().fold(0, |a, b| a ^ b));
        let unsigned = |&n: &i32| n as u32;
        let ends =
            [all().min_by_key(unsigned), all().max_by_key(unsigned), all().min(), all().max()];
        let positive = all().filter(|&n| n > 0).count() as i32;
        [&[sum, -sum, 0xf0f0, 0x0ff0, parity][..], &ends.map(Option::unwrap), &[positive]].concat()
    });
    check("atomics_results", 1, |b| {
        by(&b[0], |[n]| {
            let n = n as i32;
            let (raised, less) = (n.wrapping_sub(5).max(-3), n.wrapping_sub(5));
            let lowered = (raised ^ n).min(40);
            [n, less, raised, raised ^ n, lowered, lowered | 6, (lowered | 6) & !1, n]
        })
    });
    check("atomics_results", 2, |_| [vec![128], vec![1; 128]].concat());
    check("atomics_compare_exchange", 1, |b| {
        (0..8).map(|bin| b[0].iter().skip(bin).step_by(8).sum::<f64>()).collect()
    });
}

#[test]
fn invocations_know_where_they_are() {
    let row = |index: u32| {
        let (lane, group) = (index % 30, index / 30);
        let (local, group) =
            ([lane % 5, lane / 5 % 3, lane / 15], [group % 2, group / 2 % 3, group / 6]);
        let global = [0, 1, 2].map(|axis| group[axis] * [5, 3, 2][axis] + local[axis]);
        [global, local, group, [2, 3, 4]].map(|[x, y, z]| x + 100 * y + 10_000 * z)
    };
    check("invocation_ids", 0, |_| (0..720).flat_map(row).collect());
}

#[test]
fn overrides_groups_and_entry_points_are_those_asked_for() {
    check("overrides", 0, |b| {
        by(&b[0], |row: [f64; 24]| row.into_iter().rev().map(|x| x / 2.0 - 1.0))
    });
    check("bind_groups", 2, |b| by(&b[0], |[n]| [n / 4.0]));
    check("bind_groups", 3, |b| b[0].iter().zip(&b[3]).map(|(n, old)| old + 3.0 * n).collect());
    check("entry_points", 0, |b| by(&b[0], |[n]| [-2.0 * n]));
    check("c_names", 0, |b| by(&b[0], |[n]| [(n as u32 + 1) ^ (n as u32 + 16)]));
}

#[test]
fn subgroups_reduce_scan_and_shuffle() {
    check("subgroup_exchange", 0, |_| vec![0xffff; 256]);
    check("subgroup_reduce", 1, |b| {
        by(&b[0], |row: [f64; 128]| {
            let all = || row.into_iter().map(|n| n as i32);
            let (sum, parity) = (all().sum(), all().fold(0, |a, b| a ^ b));
            let (least, most) = (all().min().unwrap(), all().max().unwrap());
            let positive = all().filter(|&n| n > 0).count() as i32;
            [sum, dot(&row, &row) as i32, sum, least, most, parity, 0x157, positive]
        })
    });
}

#[test]
fn a_subgroup_is_the_active_lanes_among_32() {
    let results = |operation: &str| {
        let body = format!("if lane % 3u == 1u {{ data[lane] = {operation}; }}");
        run_body(40, 1, vec![0; 40], &body).into_iter().skip(1).step_by(3).collect::<Vec<_>>()
    };
    let each = |first: u32, second: u32| [vec![first; 11], vec![second; 2]].concat();
    assert_eq!(results("subgroupAdd(1u)"), each(11, 2));
    assert_eq!(results("subgroupBroadcastFirst(lane)"), each(1, 34));
    assert_eq!(results("subgroupBallot(lane > 3u).x"), each(0x9249_2490, 0b100100));
    assert_eq!(results("subgroupExclusiveAdd(1u)"), (0..11).chain(0..2).collect::<Vec<_>>());
    assert_eq!(
        results("subgroupShuffle(lane, lane + 99u)"),
        (1..40).step_by(3).collect::<Vec<_>>()
    );
}
