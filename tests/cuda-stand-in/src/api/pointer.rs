//! Questions about an address. Asking about a wrong one is an error, and no offence.

use std::ffi::c_void;

use super::pool::pool_of;
use super::require;
use crate::abi::*;
use crate::driver::{Driver, Locked};
use crate::memory::Kind;

entry_points!(
    #[since(3020)]
    fn cuMemGetAddressRange_v2(
        d: &mut Locked,
        base: Out<CUdeviceptr>,
        size: Out<usize>,
        address: CUdeviceptr,
    ) -> Status {
        d.current()?;
        let mapping = d.memory.live(address).ok_or(CUresult::NOT_FOUND)?;
        base.offer(mapping.start);
        size.offer(mapping.len);
        Ok(())
    }

    #[since(4000)]
    fn cuPointerGetAttribute(
        d: &mut Locked,
        value: Out<c_void>,
        attribute: CUpointer_attribute,
        address: CUdeviceptr,
    ) -> Status {
        let answer = answer(d, attribute, address)?;
        require(answer.is_some())?;
        give(value, attribute, answer)
    }

    #[since(7000)]
    fn cuPointerGetAttributes(
        d: &mut Locked,
        count: u32,
        attributes: Out<CUpointer_attribute>,
        values: Out<Out<c_void>>,
        address: CUdeviceptr,
    ) -> Status {
        (0..count as usize).try_for_each(|index| {
            let attribute = attributes.at(index).get()?;
            give(values.at(index).get()?, attribute, answer(d, attribute, address)?)
        })
    }
);

/// `None` where the address has no such attribute.
fn answer(d: &mut Driver, attribute: CUpointer_attribute, address: u64) -> Status<Option<u64>> {
    type A = CUpointer_attribute;
    let Some(mapping) = d.memory.live(address) else { return Ok(None) };
    let range = d.memory.reservation(address).unwrap_or(mapping.start..mapping.end());
    Ok(Some(match attribute {
        A::CONTEXT => mapping.owner.map_or(0, |owner| owner.handle.0),
        A::MEMORY_TYPE => match mapping.kind {
            Kind::Pinned | Kind::Registered | Kind::Aliased => CUmemorytype::HOST.0.into(),
            _ => CUmemorytype::DEVICE.0.into(),
        },
        A::HOST_POINTER if mapping.kind.is_on_device() => return Ok(None),
        A::HOST_POINTER => mapping.block.host_address() + (address - mapping.start),
        A::DEVICE_POINTER => mapping.device_address(address),
        A::BUFFER_ID => mapping.made_at,
        A::IS_MANAGED => (mapping.kind == Kind::Managed).into(),
        A::DEVICE_ORDINAL => mapping.device as u64,
        A::RANGE_START_ADDR => range.start,
        A::RANGE_SIZE => range.end - range.start,
        A::MAPPED => 1,
        A::MEMPOOL_HANDLE if mapping.kind == Kind::Pooled => pool_of(mapping.device).0,
        A::MEMPOOL_HANDLE => 0,
        A::MAPPING_BASE_ADDR => mapping.start,
        A::MAPPING_SIZE => mapping.len as u64,
        _ => return d.unsupported(format_args!("pointer attribute {}", attribute.0)),
    }))
}

fn give(out: Out<c_void>, attribute: CUpointer_attribute, answer: Option<u64>) -> Status {
    type A = CUpointer_attribute;
    let answer = answer.unwrap_or(0);
    match attribute {
        A::MEMORY_TYPE | A::IS_MANAGED | A::DEVICE_ORDINAL | A::MAPPED => {
            out.cast().set(answer as u32)
        }
        _ => out.cast().set(answer),
    }
}
