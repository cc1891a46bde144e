//! Where the parts of a type are.

use std::borrow::Cow;

use naga::proc::{Alignment, IndexableLength};
use naga::{ArraySize, Handle, Type, TypeInner};

use super::{Result, unsupported};

#[derive(Clone, Copy)]
pub(super) enum Unit {
    /// WGSL's layout, which only bindings let anyone see.
    Bytes,
    /// Scalars side by side, as in values, variables and workgroup memory.
    Scalars,
}

/// The parts of a vector, matrix or array.
pub(super) struct Elements<'a> {
    ty: Cow<'a, TypeInner>,
    /// None for a runtime-sized array.
    pub count: Option<u32>,
    pub stride: u32,
}

pub(super) struct Layout<'a> {
    ir: &'a naga::Module,
    /// For each type, so that a struct of structs is not counted again and again.
    scalars: Vec<usize>,
}

impl<'a> Layout<'a> {
    pub fn new(ir: &'a naga::Module) -> Self {
        let mut layout = Self { ir, scalars: Vec::new() };
        for (_, ty) in ir.types.iter() {
            layout.scalars.push(layout.count(&ty.inner));
        }
        layout
    }

    /// The scalars of a type, not counting a runtime-sized array.
    pub fn scalars(&self, ty: Handle<Type>) -> usize {
        self.scalars[ty.index()]
    }

    pub fn count(&self, ty: &TypeInner) -> usize {
        match *ty {
            TypeInner::Vector { size, .. } => size as usize,
            TypeInner::Matrix { columns, rows, .. } => columns as usize * rows as usize,
            TypeInner::Array { base, size, .. } => {
                self.scalars(base).saturating_mul(self.length(size).unwrap_or(0) as usize)
            }
            TypeInner::Struct { ref members, .. } => {
                members.iter().map(|member| self.scalars(member.ty)).fold(0, usize::saturating_add)
            }
            _ => 1,
        }
    }

    fn length(&self, size: ArraySize) -> Option<u32> {
        match size.resolve(self.ir.to_ctx()) {
            Ok(IndexableLength::Known(count)) => Some(count),
            _ => None,
        }
    }

    pub fn pointee(&self, pointer: &TypeInner) -> Result<Cow<'a, TypeInner>> {
        match *pointer {
            TypeInner::Pointer { base, .. } => Ok(Cow::Borrowed(&self.ir.types[base].inner)),
            TypeInner::ValuePointer { size: None, scalar, .. } => {
                Ok(Cow::Owned(TypeInner::Scalar(scalar)))
            }
            TypeInner::ValuePointer { size: Some(size), scalar, .. } => {
                Ok(Cow::Owned(TypeInner::Vector { size, scalar }))
            }
            _ => Err(unsupported(pointer)),
        }
    }

    pub fn elements(&self, of: &TypeInner, unit: Unit) -> Result<Elements<'a>> {
        let (ty, count, bytes) = match *of {
            TypeInner::Vector { size, scalar } => {
                (Cow::Owned(TypeInner::Scalar(scalar)), Some(size as u32), scalar.width.into())
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let bytes = Alignment::from(rows) * u32::from(scalar.width);
                (Cow::Owned(TypeInner::Vector { size: rows, scalar }), Some(columns as u32), bytes)
            }
            TypeInner::Array { base, size, stride } => {
                (Cow::Borrowed(&self.ir.types[base].inner), self.length(size), stride)
            }
            _ => return Err(unsupported(of)),
        };
        let stride = match unit {
            Unit::Bytes => bytes,
            Unit::Scalars => self.count(&ty) as u32,
        };
        Ok(Elements { ty, count, stride })
    }

    /// The offset of a member or element. An index past a fixed end is clamped.
    pub fn offset(&self, of: &TypeInner, index: u32, unit: Unit) -> Result<u64> {
        match (of, unit) {
            (TypeInner::Struct { members, .. }, Unit::Bytes) => {
                Ok(members[index as usize].offset.into())
            }
            (TypeInner::Struct { members, .. }, Unit::Scalars) => {
                let before = &members[..index as usize];
                Ok(before.iter().map(|member| self.scalars(member.ty) as u64).sum())
            }
            _ => {
                let elements = self.elements(of, unit)?;
                Ok(u64::from(index.min(elements.last())) * u64::from(elements.stride))
            }
        }
    }

    /// Appends the byte offset of each scalar, and whether it is an f16.
    pub fn leaves(&self, of: &TypeInner, at: u64, leaves: &mut Vec<(u64, bool)>) -> Result<()> {
        match *of {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                leaves.push((at, scalar == naga::Scalar::F16));
            }
            TypeInner::Struct { ref members, .. } => {
                for member in members {
                    let ty = &self.ir.types[member.ty].inner;
                    self.leaves(ty, at + u64::from(member.offset), leaves)?;
                }
            }
            _ => {
                let Elements { ty, count, stride } = self.elements(of, Unit::Bytes)?;
                for index in 0..u64::from(count.ok_or_else(|| unsupported(of))?) {
                    self.leaves(&ty, at + index * u64::from(stride), leaves)?;
                }
            }
        }
        Ok(())
    }
}

impl Elements<'_> {
    /// What to clamp an index to. A runtime-sized array ends with its binding, which is checked.
    pub fn last(&self) -> u32 {
        self.count.map_or(u32::MAX, |count| count - 1)
    }
}
