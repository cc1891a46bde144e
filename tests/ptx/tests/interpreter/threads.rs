//! Barriers, warp operations and the order in which threads run.

use crate::device::run;

const SHARED: &str = ".shared .u32 s[128];";

#[track_caller]
fn check(body: &str, threads: u32, expected: impl Fn(u64) -> u64) {
    assert_eq!(
        run(SHARED, body, threads).unwrap(),
        Vec::from_iter((0..threads.into()).map(expected))
    );
}

#[test]
fn a_missing_barrier_gives_wrong_results() {
    for threads in [4, 32, 128] {
        // From the first thread, from the last, and from each neighbour.
        let sources = ["mov.u32 a, 0;", "mov.u32 a, -1;", "add.u32 a, t, 1;", "sub.u32 a, t, 1;"];
        for source in sources {
            let exchange = |barrier| {
                let body = format!(
                    "mov.u32 b, s; mad.lo.u32 a, t, 4, b; st.shared.u32 [a], 7; {barrier} {source}
                     rem.u32 a, a, {threads}; mad.lo.u32 a, a, 4, b; ld.shared.u32 d, [a];"
                );
                run(SHARED, &body, threads).unwrap()
            };
            assert_eq!(exchange("bar.sync 0;"), vec![7; threads as usize]);
            assert_ne!(exchange(""), vec![7; threads as usize], "{source} with {threads} threads");
        }
    }
}

#[test]
fn barriers_reduce_over_the_threads_that_have_not_exited() {
    check("setp.lt.u32 p, t, 10; bar.red.popc.u32 d, 0, !p;", 70, |_| 60);
    check("setp.ne.u32 p, t, 69; bar.red.and.pred q, 1, p; selp.u32 d, 1, 2, q;", 70, |_| 2);
    check("setp.eq.u32 p, t, 69; barrier.red.or.pred q, 1, p; selp.u32 d, 1, 2, q;", 70, |_| 1);
    check("setp.lt.u32 p, t, 40; @!p exit; bar.red.popc.u32 d, 0, p;", 128, |t| {
        if t < 40 { 40 } else { 0 }
    });
}

#[test]
fn a_producer_arrives_without_waiting() {
    let body = "setp.lt.u32 p, t, 32; @p st.shared.u32 [s], 5; @p bar.arrive 3, 64;
                @!p bar.sync 3, 64; ld.shared.u32 d, [s];";
    check(body, 64, |_| 5);
}

#[test]
fn a_spinning_thread_lets_the_others_run() {
    let in_turn =
        "L: ld.volatile.u32 d, [turn]; setp.ne.u32 p, d, t; @p bra L; red.add.u32 [turn], 1;";
    assert_eq!(run(".global .u32 turn;", in_turn, 8).unwrap(), Vec::from_iter(0..8));
}

#[test]
fn shuffles_stay_within_their_segment() {
    check("shfl.sync.down.b32 d, t, 3, 0x181f, -1;", 64, |t| if t % 8 < 5 { t + 3 } else { t });
    check("shfl.sync.up.b32 d, t, 3, 0x1800, -1;", 64, |t| if t % 8 >= 3 { t - 3 } else { t });
    check("shfl.sync.bfly.b32 d, t, 5, 31, -1;", 64, |t| t ^ 5);
    check("shfl.sync.idx.b32 d, t, 18, 0x101f, -1;", 64, |t| t / 16 * 16 + 2);
    check("shfl.sync.down.b32 a|p, t, 1, 31, -1; selp.u32 d, 1, 0, p;", 32, |t| (t < 31).into());
    check("shfl.sync.idx.b32 d, t, 9, 31, -1;", 4, |_| 0xcdcd_cdcd);
}

#[test]
fn votes_and_matches_see_their_members_alone() {
    let halves = "setp.lt.u32 p, t, 16; selp.u32 b, 0xffff, 0xffff0000, p;";
    let own_half = |t: u64| 0xffff_u64 << (t & 16);
    check(&format!("{halves} setp.ne.u32 q, t, 3; vote.sync.ballot.b32 d, q, b;"), 32, |t| {
        own_half(t) & !8
    });
    check(&format!("{halves} vote.sync.uni.pred q, p, b; selp.u32 d, 1, 0, q;"), 32, |_| 1);
    check(&format!("{halves} match.all.sync.b32 d, b, b;"), 32, own_half);
    check("match.all.sync.b32 d, t, -1;", 32, |_| 0);
    check("and.b32 a, t, 1; match.any.sync.b32 d, a, -1;", 8, |t| 0x55 << (t & 1));
}

#[test]
fn lanes_meet_across_the_arms_of_a_branch() {
    let body = "setp.lt.u32 p, t, 16; @p bra X; shfl.sync.bfly.b32 d, 1, 16, 31, -1; bra Y;
                X: shfl.sync.bfly.b32 d, 2, 16, 31, -1; Y:";
    check(body, 32, |t| 1 + t / 16);
}

#[test]
fn the_active_mask_splits_at_a_branch_and_is_whole_after_it() {
    // The taken arm is written after the join, as compilers do with cold code.
    let body = "setp.lt.u32 p, t, 4; @p bra X; activemask.b32 a; J: activemask.b32 b; bra E;
                X: activemask.b32 a; bra J; E: mov.b64 D, {a, b};";
    check(body, 12, |t| 0xfff << 32 | if t < 4 { 0xf } else { 0xff0 });
}

#[test]
fn lanes_take_the_turns_of_a_loop_together() {
    // Each lane looks on one turn alone, and leaves after its own number of turns.
    let body = "mov.u32 a, 0; and.b32 b, t, 3;
                L: setp.eq.u32 p, a, b; @!p bra S; activemask.b32 d;
                S: add.u32 a, a, 1; setp.le.u32 p, a, t; @p bra L;
                activemask.b32 a; mov.b64 D, {0, a};";
    check(body, 16, |t| 0xffff << 32 | 0x1111 << (t & 3));
}

#[test]
fn a_lane_that_waits_to_converge_is_not_starved_by_one_that_spins_for_it() {
    for (setter, spin) in [(0, ""), (32, ""), (0, "activemask.b32 a;")] {
        let body = format!(
            "setp.eq.u32 p, t, {setter}; @p bra X; setp.ne.u32 p, t, 1; @p bra E;
             L: {spin} ld.volatile.u32 a, [flag]; setp.eq.u32 p, a, 0; @p bra L;
             X: activemask.b32 a; st.volatile.u32 [flag], 1; E: mov.u32 d, 7;"
        );
        assert_eq!(run(".global .u32 flag;", &body, 33), Ok(vec![7; 33]));
    }
}

#[test]
fn lane_masks_split_the_warp_at_the_lane() {
    check("mov.b64 D, {%lanemask_lt, %lanemask_ge};", 40, |t| {
        let below = (1 << (t % 32)) - 1;
        below | !below << 32
    });
}
