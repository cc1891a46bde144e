//! `tenure::dlpack`, with tensors that are made and read by hand. `test_dlpack.py` has NumPy's.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

use std::{
    mem::offset_of,
    ptr::{self, NonNull},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use tenure::{
    Access, BackendKind, Device, DeviceOptions, Element, Error, Queue, Result,
    dlpack::{
        DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor,
        Tensor,
    },
};

fn open(backend: BackendKind) -> Result<Queue> {
    Ok(Device::open(&DeviceOptions::new().backend(backend)).wait()?.queue())
}

/// Another library's tensor: 1 to 6 as two rows, one element into its memory.
#[repr(C)]
struct Foreign {
    managed: DLManagedTensorVersioned,
    elements: [u32; 7],
    shape: [i64; 3],
    strides: [i64; 3],
    deletions: Arc<AtomicUsize>,
}

/// Returns the tensor as `change` leaves it, and the count of its deletions.
fn foreign(change: impl FnOnce(&mut Foreign)) -> (Result<Tensor>, Arc<AtomicUsize>) {
    unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
        unsafe { Box::from_raw(managed.cast::<Foreign>()) }.deletions.fetch_add(1, SeqCst);
    }
    let (deletions, null) = (Arc::<AtomicUsize>::default(), ptr::null_mut());
    let made = Box::leak(Box::new(Foreign {
        managed: DLManagedTensorVersioned {
            version: DLPackVersion { major: 1, minor: 9 },
            manager_ctx: null,
            deleter: Some(delete),
            flags: 0,
            dl_tensor: DLTensor {
                data: null,
                device: DLDevice { device_type: 1, device_id: 0 },
                ndim: 3,
                dtype: DLDataType { code: 1, bits: 32, lanes: 1 },
                shape: null.cast(),
                strides: null.cast(),
                byte_offset: 4,
            },
        },
        elements: [0, 1, 2, 3, 4, 5, 6],
        shape: [2, 1, 3],
        strides: [3, 99, 1],
        deletions: deletions.clone(),
    }));
    let tensor = &mut made.managed.dl_tensor;
    tensor.data = made.elements.as_mut_ptr().cast();
    (tensor.shape, tensor.strides) = (made.shape.as_mut_ptr(), made.strides.as_mut_ptr());
    change(made);
    (unsafe { Tensor::from_raw(NonNull::from(made).cast()) }, deletions)
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_structs_lie_as_a_c_compiler_lays_out_the_header() {
    use {DLManagedTensor as Old, DLManagedTensorVersioned as New, DLTensor as T};
    let tensor = [offset_of!(T, device), offset_of!(T, ndim), offset_of!(T, dtype)];
    assert_eq!((tensor, size_of::<T>()), ([8, 16, 20], 48));
    let axes = [offset_of!(T, shape), offset_of!(T, strides), offset_of!(T, byte_offset)];
    assert_eq!(axes, [24, 32, 40]);
    let new = [offset_of!(New, deleter), offset_of!(New, flags), offset_of!(New, dl_tensor)];
    assert_eq!((new, size_of::<New>()), ([16, 24, 32], 80));
    assert_eq!((offset_of!(Old, deleter), size_of::<Old>()), (56, 64));
}

#[test]
fn a_bad_tensor_is_refused_and_deleted_once() -> Result<()> {
    type Change = fn(&mut Foreign);
    let changes: [(&str, Change); 14] = [
        ("DLPack 2.9", |it| it.managed.version.major = 2),
        ("4 lanes", |it| it.managed.dl_tensor.dtype.lanes = 4),
        ("type 5", |it| it.managed.dl_tensor.dtype.code = 5),
        ("holds f32, not u32", |it| it.managed.dl_tensor.dtype.code = 2),
        ("-1 dimensions", |it| it.managed.dl_tensor.ndim = -1),
        ("no shape", |it| it.managed.dl_tensor.shape = ptr::null_mut()),
        ("the shape [-2", |it| it.shape[0] = -2),
        ("overflows", |it| it.shape = [0, i64::MAX, 3]),
        ("make it contiguous", |it| it.strides = [1, 1, 2]),
        ("make it contiguous", |it| it.strides[0] = 0),
        ("no address", |it| it.managed.dl_tensor.data = ptr::null_mut()),
        ("no address", |it| it.managed.dl_tensor.byte_offset = u64::MAX),
        ("not aligned", |it| it.managed.dl_tensor.byte_offset = 1),
        ("device 0 of type 2", |it| it.managed.dl_tensor.device.device_type = 2),
    ];
    let queue = open(BackendKind::Host)?;
    for (expected, change) in changes {
        let (tensor, deletions) = foreign(change);
        let error = tensor.and_then(|tensor| tensor.import::<u32>(&queue)).unwrap_err();
        assert!(matches!(error, Error::BadShare { .. } | Error::Unsupported { .. }), "{error}");
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(deletions.load(SeqCst), 1, "{expected}");
    }
    Ok(())
}

#[test]
fn a_tensor_may_lack_strides_dimensions_or_elements() -> Result<()> {
    let queue = open(BackendKind::Host)?;
    let read =
        |change: fn(&mut Foreign)| queue.read(&foreign(change).0?.import::<u32>(&queue)?).wait();
    assert_eq!(read(|it| it.managed.dl_tensor.strides = ptr::null_mut())?, [1, 2, 3, 4, 5, 6]);
    assert_eq!(read(|it| it.managed.dl_tensor.ndim = 0)?, [1]);
    assert_eq!(read(|it| (it.shape[2], it.managed.dl_tensor.data) = (0, ptr::null_mut()))?, [0; 0]);
    Ok(())
}

fn an_import_is_deleted_once_when_it_is_no_longer_needed(backend: BackendKind) -> Result<()> {
    let queue = open(backend)?;
    let (tensor, deletions) = foreign(|it| it.managed.flags = 1);
    let tensor = tensor?;
    assert_eq!((tensor.shape(), tensor.element()), (&[2, 1, 3][..], Element::U32));
    let is_in_place = tensor.is_in_place_on(&queue.device());
    assert_eq!(is_in_place, backend == BackendKind::Host);

    let buffer = tensor.import::<u32>(&queue)?;
    assert_eq!(deletions.load(SeqCst), usize::from(!is_in_place));
    assert!(matches!(queue.fill(&buffer, 0), Err(Error::ReadOnly { .. })));
    let copy = queue.zeros(6)?;
    queue.copy(&buffer, &copy)?;
    drop(buffer);
    assert_eq!(queue.read(&copy).wait()?, [1, 2, 3, 4, 5, 6]);
    queue.device().idle().wait()?;
    assert_eq!(deletions.load(SeqCst), 1);
    Ok(())
}

fn an_export_holds_its_buffer_and_its_changes_arrive(backend: BackendKind) -> Result<()> {
    let queue = open(backend)?;
    let buffer = queue.upload(&[0u32, 1, 2, 3, 4, 5, 6])?;
    let tensor = Tensor::export(&queue, &buffer.view(1..)?, &[2, 3], Access::Write)?;
    assert_eq!(tensor.is_copy(), backend == BackendKind::Wgpu);
    assert!(matches!(queue.read(&buffer).wait(), Err(Error::Held { .. })));

    let raw = tensor.into_legacy()?;
    let DLTensor { shape, strides, .. } = unsafe { raw.as_ref() }.dl_tensor;
    assert_eq!([shape, strides].map(|axes| unsafe { *axes.cast::<[i64; 2]>() }), [[2, 3], [3, 1]]);
    let other = open(if backend == BackendKind::Cuda { backend } else { BackendKind::Host })?;
    let imported = unsafe { Tensor::from_legacy(raw) }?.import::<u32>(&other)?;
    assert_eq!(other.read(&imported).wait()?, [1, 2, 3, 4, 5, 6]);
    other.fill(&imported.view(4..)?, 9)?;
    drop(imported);
    other.device().idle().wait()?;
    assert_eq!(queue.read(&buffer).wait()?, [0, 1, 2, 3, 4, 9, 9]);
    Ok(())
}

fn an_export_outlives_its_device_and_ends_on_any_thread(backend: BackendKind) -> Result<()> {
    let (queue, releases) = (open(backend)?, Arc::<AtomicUsize>::default());
    let (buffer, count) = (queue.upload(&[[1u16, 2], [3, 4]])?, releases.clone());
    buffer.on_release(move || _ = count.fetch_add(1, SeqCst))?;
    let tensor = Tensor::export(&queue, &buffer, &[2], Access::Read)?;
    assert_eq!((tensor.shape(), tensor.element()), (&[2, 4][..], Element::U8));
    buffer.free();
    drop(queue);
    assert_eq!(releases.load(SeqCst), 0);

    let tensor = unsafe { Tensor::from_raw(tensor.into_raw()) }?;
    assert_eq!(tensor.access(), Access::Read);
    let read = thread::spawn(move || {
        let queue = open(backend)?;
        queue.read(&tensor.import::<[u16; 2]>(&queue)?).wait()
    });
    assert_eq!(read.join().unwrap()?, [[1, 2], [3, 4]]);
    assert_eq!(releases.load(SeqCst), 1);
    Ok(())
}

fn an_export_is_what_its_buffer_allows(backend: BackendKind) -> Result<()> {
    let queue = open(backend)?;
    let buffer = queue.zeros::<f32>(6)?;
    let export = |buffer, shape: &[u64], access| Tensor::export(&queue, &buffer, shape, access);
    let refusals = [
        export(buffer.clone(), &[2, 2], Access::Read).unwrap_err(),
        export(buffer.clone(), &[u64::MAX, 6], Access::Read).unwrap_err(),
        export(buffer.clone(), &[6], Access::Read)?.into_legacy().unwrap_err(),
    ];
    assert!(refusals.iter().all(|error| matches!(error, Error::BadShare { .. })), "{refusals:?}");
    assert!(matches!(export(buffer.read_only(), &[6], Access::Write), Err(Error::ReadOnly { .. })));
    assert!(export(buffer.view(..0)?, &[3, 0], Access::Write)?.import::<f32>(&queue)?.is_empty());
    let scalar = export(buffer.view(5..)?, &[], Access::Read)?.import::<f32>(&queue)?;
    assert_eq!(queue.read(&scalar).wait()?, [0.0]);
    Ok(())
}

macro_rules! on_each_backend {
    ($($promise:ident),*) => {$(
        mod $promise {
            use super::{BackendKind, Result, $promise};

            #[test]
            fn host() -> Result<()> {
                $promise(BackendKind::Host)
            }

            #[test]
            fn wgpu() -> Result<()> {
                $promise(BackendKind::Wgpu)
            }

            #[test]
            #[ignore = "run under tests/with-cuda"]
            fn cuda() -> Result<()> {
                $promise(BackendKind::Cuda)
            }
        }
    )*};
}

on_each_backend!(
    an_import_is_deleted_once_when_it_is_no_longer_needed,
    an_export_holds_its_buffer_and_its_changes_arrive,
    an_export_outlives_its_device_and_ends_on_any_thread,
    an_export_is_what_its_buffer_allows
);

/// The stand-in objects if Tenure's read is not ordered after the consumer's write.
#[test]
#[ignore = "run under tests/with-cuda"]
fn work_on_a_consumers_own_stream_is_done_before_tenure_goes_on() -> Result<()> {
    use tenure::cuda::{DeviceExt, QueueExt, cudarc::driver::sys};

    let (queue, other) = (open(BackendKind::Cuda)?, open(BackendKind::Cuda)?);
    let buffer = queue.upload(&[1u32; 4])?;
    let raw = Tensor::export(&queue, &buffer, &[4], Access::Write)?.into_raw().as_ptr();
    unsafe {
        let DLTensor { data, device, .. } = (*raw).dl_tensor;
        assert_eq!(device, DLDevice { device_type: 2, device_id: 0 });
        sys::cuCtxPushCurrent_v2(other.device().cuda_context().unwrap()).result().unwrap();
        sys::cuMemsetD32Async(data as u64, 7, 3, other.cuda_stream().unwrap()).result().unwrap();
        sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()).result().unwrap();
        (*raw).deleter.unwrap()(raw);
    }
    assert_eq!(queue.read(&buffer).wait()?, [7, 7, 7, 1]);

    let second = Device::open(&DeviceOptions::new().backend(BackendKind::Cuda).index(1)).wait()?;
    let tensor = Tensor::export(&queue, &buffer, &[4], Access::Read)?;
    assert!(matches!(tensor.import::<u32>(&second.queue()), Err(Error::Unsupported { .. })));
    Ok(())
}
