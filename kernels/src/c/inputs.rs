//! The built-in inputs of an entry point.

use naga::{AddressSpace, BuiltIn, Handle, Type, TypeInner};

use super::shape::Kind;
use super::types::Ty;
use super::unit::Unit;

impl Unit<'_> {
    pub fn invocations(&self) -> u32 {
        self.module.workgroup_size().into_iter().fold(1, u32::saturating_mul)
    }

    /// The `min` tells the compiler the range, so that it drops most clamps on workgroup arrays.
    fn local_id(&mut self, axis: usize) -> String {
        let mut variables = self.ir.global_variables.iter();
        match self.module.workgroup_size()[axis] {
            1 => "0u".to_owned(),
            // It would turn sums into `|`, which hides their ranges.
            _ if !variables.any(|(_, it)| it.space == AddressSpace::WorkGroup) => {
                (self.spelling.local_id)(axis)
            }
            size => {
                self.expand(&format!("@min({}, {}u)", (self.spelling.local_id)(axis), size - 1))
            }
        }
    }

    pub fn local_index(&mut self) -> String {
        if self.is_new("local_index") {
            let [width, height, depth] = self.module.workgroup_size();
            let [x, y, z] = [0, 1, 2].map(|axis| self.local_id(axis));
            let body = match (height, depth) {
                (1, 1) => format!("return {x};"),
                _ => format!("return {x} + {width}u * ({y} + {height}u * {z});"),
            };
            self.define_helper("u32 local_index(void)", &body);
        }
        "local_index()".to_owned()
    }

    /// The mask of the invocations in this subgroup. The last one may not be full.
    pub fn all_lanes(&mut self) -> String {
        let invocations = self.invocations();
        match invocations % 32 {
            0 => "0xffffffffu".to_owned(),
            rest => {
                let (index, mask) = (self.local_index(), (1u32 << rest) - 1);
                format!("({index} >= {}u ? {mask:#x}u : 0xffffffffu)", invocations - rest)
            }
        }
    }

    /// The value of an argument of the entry point, which is a built-in or a struct of them.
    pub fn input(&mut self, ty: Handle<Type>, binding: Option<&naga::Binding>) -> String {
        match (binding, &self.ir.types[ty].inner) {
            (Some(naga::Binding::BuiltIn(built_in)), _) => self.built_in(*built_in),
            (None, TypeInner::Struct { members, .. }) => {
                let parts =
                    members.iter().map(|it| self.input(it.ty, it.binding.as_ref())).collect();
                self.compose(self.ty(ty), parts)
            }
            (other, _) => self.refuse(other),
        }
    }

    fn built_in(&mut self, built_in: BuiltIn) -> String {
        let size = self.module.workgroup_size();
        let parts = match built_in {
            BuiltIn::LocalInvocationIndex => return self.local_index(),
            BuiltIn::SubgroupSize => return "32u".to_owned(),
            BuiltIn::SubgroupInvocationId => return self.lane(),
            BuiltIn::SubgroupId => return format!("({} / 32u)", self.local_index()),
            BuiltIn::NumSubgroups => return format!("{}u", self.invocations().div_ceil(32)),
            BuiltIn::LocalInvocationId => [0, 1, 2].map(|axis| self.local_id(axis)),
            BuiltIn::WorkGroupId => [0, 1, 2].map(|axis| self.workgroup_id(axis)),
            BuiltIn::NumWorkGroups => [0, 1, 2].map(|axis| self.workgroup_count(axis)),
            BuiltIn::GlobalInvocationId => [0, 1, 2].map(|axis| {
                let workgroup = self.workgroup_id(axis);
                match size[axis] {
                    1 => workgroup,
                    size => format!("({workgroup} * {size}u + {})", self.local_id(axis)),
                }
            }),
            other => return self.refuse(other),
        };
        self.compose(Ty::Numeric(Kind::U32.vector(3)), parts.into())
    }
}
