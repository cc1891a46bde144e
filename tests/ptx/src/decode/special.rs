//! Special registers.

use super::Decoder;
use crate::program::{Op, Reg, Special};

impl Decoder<'_, '_, '_> {
    pub(super) fn special_register(&mut self, name: &str) -> Option<Reg> {
        if let Some(special) = per_thread(name) {
            return Some(self.builder.special(special));
        }
        // One multiprocessor runs one block at a time.
        let value = match name {
            "WARP_SZ" | "%nwarpid" => 32,
            "%smid" => 0,
            "%nsmid" | "%gridid" => 1,
            "%clock" | "%clock64" | "%globaltimer" => {
                let slot = self.builder.new_register();
                self.builder.emit(Op::Clock(slot), None);
                return Some(slot);
            }
            _ => return None,
        };
        Some(self.builder.literal(value))
    }
}

fn per_thread(name: &str) -> Option<Special> {
    let (name, axis) = name.split_once('.').unwrap_or((name, ""));
    let axis = || ["x", "y", "z"].iter().position(|&known| known == axis);
    let lanes = |below, own, above| Special::LaneMask { below, own, above };
    Some(match name {
        "%tid" => Special::Thread(axis()?),
        "%ntid" => Special::BlockSize(axis()?),
        "%ctaid" => Special::Block(axis()?),
        "%nctaid" => Special::GridSize(axis()?),
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%lanemask_lt" => lanes(true, false, false),
        "%lanemask_le" => lanes(true, true, false),
        "%lanemask_eq" => lanes(false, true, false),
        "%lanemask_ge" => lanes(false, true, true),
        "%lanemask_gt" => lanes(false, false, true),
        "%dynamic_smem_size" => Special::DynamicSharedBytes,
        "%total_smem_size" => Special::TotalSharedBytes,
        _ => return None,
    })
}
