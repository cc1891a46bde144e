//! What a kernel asks of its arguments.

use std::{any::TypeId, sync::Arc};

use bytemuck::Pod;
use half::{bf16, f16};
use tenure_kernels::{Binding, Module, Scalar, Space};

use super::{fault::Object, rules::Rules};
use crate::values::{Access, BackendKind, element_bytes};

/// How a kernel takes an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A buffer.
    Buffer(Access),
    /// A value.
    Value,
    /// WGSL's `var<uniform>`: a value, or a buffer that is read.
    Uniform,
}

/// One parameter of a kernel.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// A declared binding that the entry point does not use may be given, and is then ignored.
    pub(crate) used: bool,
    pub(crate) alignment: u64,
    pub(crate) shape: Shape,
    pub(crate) number: Option<Number>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    /// This many bytes. A buffer may have more.
    Fixed(u64),
    /// WGSL's runtime-sized array, which starts at `offset` and cannot be bound empty.
    Array { offset: u64, stride: u64, min_bytes: u64 },
    /// Any number of elements of this size.
    Slice(u64),
}

impl Parameter {
    /// A buffer of any number of `T`.
    pub fn buffer<T: Pod>(access: Access) -> Self {
        Self::native::<T>(Role::Buffer(access), Shape::Slice(element_bytes::<T>()))
    }

    /// One `T`, by value.
    pub fn value<T: Pod>() -> Self {
        Self::native::<T>(Role::Value, Shape::Fixed(size_of::<T>() as u64))
    }

    /// How the kernel takes it.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The size of its value, if it takes one.
    pub fn value_bytes(&self) -> Option<u64> {
        match (self.role, self.shape) {
            (Role::Value | Role::Uniform, Shape::Fixed(bytes)) => Some(bytes),
            _ => None,
        }
    }

    fn native<T: Pod>(role: Role, shape: Shape) -> Self {
        let (name, alignment) = (std::any::type_name::<T>().into(), align_of::<T>() as u64);
        Self { name, role, used: true, alignment, shape, number: Number::of::<T>() }
    }

    /// One for each binding that the source declares.
    pub(crate) fn of_module(module: &Module, rules: &Rules) -> Vec<Self> {
        let bindings = module.bindings();
        // A translation to C has one alignment for all its bindings.
        let least = if bindings.iter().any(|binding| binding.used && binding.wide) { 8 } else { 1 };
        let parameters = bindings.iter().map(|binding| Self::of_binding(binding, rules));
        parameters.map(|each| Self { alignment: each.alignment.max(least), ..each }).collect()
    }

    fn of_binding(binding: &Binding, rules: &Rules) -> Self {
        let (role, alignment) = match binding.space {
            Space::Uniform if binding.immediate => (Role::Value, 1),
            Space::Uniform => (Role::Uniform, rules.uniform_alignment),
            Space::Storage => (Role::Buffer(Access::Read), rules.storage_alignment),
            Space::WritableStorage => (Role::Buffer(Access::Write), rules.storage_alignment),
        };
        let min_bytes = binding.min_bytes;
        let shape = binding.array.map_or(Shape::Fixed(min_bytes), |array| Shape::Array {
            offset: array.offset,
            stride: array.stride,
            min_bytes,
        });
        let number = binding.scalar.and_then(|scalar| match scalar {
            Scalar::F32 => Number::of::<f32>(),
            Scalar::I32 => Number::of::<i32>(),
            Scalar::U32 => Number::of::<u32>(),
            Scalar::F16 => Number::of::<f16>(),
            Scalar::F64 => Number::of::<f64>(),
            Scalar::I64 => Number::of::<i64>(),
            Scalar::U64 => Number::of::<u64>(),
        });
        Self { name: binding.name.clone(), role, used: binding.used, alignment, shape, number }
    }

    pub(crate) fn access(&self) -> Access {
        if self.role == Role::Buffer(Access::Write) { Access::Write } else { Access::Read }
    }
}

/// A type of number that is a mistake where another is declared. Bytes, 16-bit words and structs
/// have none: they are how packed data travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    F16,
    Bf16,
    F32,
    U32,
    I32,
    F64,
    U64,
    I64,
}

impl Number {
    #[inline]
    pub fn of<T: 'static>() -> Option<Self> {
        macro_rules! first_of {
            ($($number:ty = $variant:ident),*) => {$(
                if TypeId::of::<T>() == TypeId::of::<$number>() {
                    return Some(Self::$variant);
                }
            )*};
        }
        first_of!(
            f16 = F16,
            bf16 = Bf16,
            f32 = F32,
            u32 = U32,
            i32 = I32,
            f64 = F64,
            u64 = U64,
            i64 = I64
        );
        None
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The number of workgroups that does the work of so many invocations.
pub type OwnGrid = Arc<dyn Fn([u64; 3]) -> [u64; 3] + Send + Sync>;

/// Code that only one backend understands. Each backend offers its own way to make it.
#[derive(Clone)]
pub struct NativeCode {
    /// The backend that it is for.
    pub backend: BackendKind,
    /// The kernel's name.
    pub name: String,
    /// Its parameters, or `None` if it is a compiled form of the source's WGSL.
    pub parameters: Option<Vec<Parameter>>,
    /// The size of its workgroups, if it has them and parameters of its own.
    pub workgroup_size: Option<[u32; 3]>,
    /// Its own grid. Without one it has a workgroup for each of the WGSL's.
    pub grid: Option<OwnGrid>,
    /// Of several for one backend, the highest is tried first.
    pub rank: u32,
    /// What that backend's [`compile`](crate::backend::Backend::compile) gets.
    pub payload: Object,
}

impl NativeCode {
    /// Code with no parameters, workgroups or grid of its own.
    pub fn new(backend: BackendKind, name: String, payload: Object) -> Self {
        Self { backend, name, parameters: None, workgroup_size: None, grid: None, rank: 0, payload }
    }
}
