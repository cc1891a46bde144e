//! An indirect launch where the driver has none: each block of a fixed grid runs workgroups in turn.

use naga::AddressSpace;

use super::dialect::AXES;
use super::text::block;
use super::unit::Unit;

/// The most invocations, and the most blocks, that a multiprocessor or compute unit holds at a time.
const INVOCATIONS_TO_A_UNIT: u32 = 2048;
const BLOCKS_TO_A_UNIT: u32 = 32;

/// The number of blocks that fills a device of so many `units`.
pub fn fixed_grid(workgroup_size: [u32; 3], units: u32) -> u32 {
    let invocations = workgroup_size.into_iter().fold(1, u32::saturating_mul).max(1);
    units.max(1) * (INVOCATIONS_TO_A_UNIT / invocations).clamp(1, BLOCKS_TO_A_UNIT)
}

impl Unit<'_> {
    pub fn workgroup_id(&self, axis: usize) -> String {
        match self.indirect_limit {
            Some(_) => format!("group_{}", AXES[axis]),
            None => (self.spelling.workgroup_id)(axis),
        }
    }

    pub fn workgroup_count(&self, axis: usize) -> String {
        match self.indirect_limit {
            Some(_) => format!("groups_{}", AXES[axis]),
            None => (self.spelling.workgroup_count)(axis),
        }
    }

    /// The parameters that give the counts, and the loop that runs `body` for each workgroup.
    pub fn loop_over_workgroups(&self, [x, y, z]: [u32; 3], body: &str) -> (Vec<String>, String) {
        let spelling = self.spelling;
        let space = (spelling.space)(AddressSpace::Uniform);
        let (mut declared, mut address) =
            (vec![format!("{space}const u8* counts_base")], "counts_base".to_owned());
        if spelling.takes_offsets {
            declared.push("u64 counts_offset".into());
            address += " + counts_offset";
        }
        // The next workgroup clears the memory that this one may still be reading.
        let mut variables = self.ir.global_variables.iter();
        let shares_memory = variables.any(|(_, it)| it.space == AddressSpace::WorkGroup);
        let barrier = if shares_memory { spelling.barrier } else { "" };
        let turn = block(&format!(
            "u32 group_x = (u32)group, group_y = 0u, group_z = 0u;\n\
             if (group >= groups_x) {}\n\
             {body}{barrier}",
            block(
                "const u64 row = group / groups_x;\n\
                 group_x = (u32)(group - row * groups_x);\n\
                 group_z = (u32)(row / groups_y);\n\
                 group_y = (u32)(row - (u64)group_z * groups_y);"
            )
        ));
        let (first, step) = ((spelling.workgroup_id)(0), (spelling.workgroup_count)(0));
        let code = format!(
            "{space}const u32* counts = ({space}const u32*)({address});\n\
             const u32 groups_x = counts[0], groups_y = counts[1], groups_z = counts[2];\n\
             const bool fits = groups_x <= {x}u && groups_y <= {y}u && groups_z <= {z}u;\n\
             const u64 groups = fits ? (u64)groups_x * groups_y * groups_z : 0u;\n\
             for (u64 group = {first}; group < groups; group += {step}) {turn}\n"
        );
        (declared, code)
    }
}
