//! Has a C++ compiler compare the table, the constants and the layouts with NVIDIA's `cuda.h`.

use std::{
    io::Write,
    mem::offset_of,
    process::{Command, Stdio},
};

use super::{
    api::{
        AccessGrant, AllocationProperties, MappedBuffer, MemoryHandle, SIGNATURES, SemaphoreHandle,
        SignalValue, WaitValue,
    },
    constants, status,
};

/// Maps each of the header's types to the one that stands for it in the table.
const PRELUDE: &str = "
#include <cstddef>
#include <type_traits>
#include <cuda.h>
template <class T> struct Plain { using type = std::conditional_t<std::is_enum_v<T>, unsigned, T>; };
template <class T> struct Plain<const T> { using type = const typename Plain<T>::type; };
template <class T> struct Plain<T *> { using type = typename Plain<T>::type *; };
template <class... A> auto plain(CUresult (*)(A...)) -> void (*)(typename Plain<A>::type...);
using c_char = char; using c_int = int; using c_uint = unsigned; using c_void = void;
using u8 = unsigned char; using u16 = unsigned short; using u64 = unsigned long long;
using usize = size_t; using Enum = unsigned; using Status = unsigned; using Uuid = CUuuid;
using AllocationProperties = CUmemAllocationProp; using AccessGrant = CUmemAccessDesc;
using MemoryHandle = CUDA_EXTERNAL_MEMORY_HANDLE_DESC; using MappedBuffer = CUDA_EXTERNAL_MEMORY_BUFFER_DESC;
using SemaphoreHandle = CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC;
using SignalValue = CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS; using WaitValue = CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS;
";

fn in_c(rust: &str) -> String {
    match rust.split_once(char::is_whitespace) {
        Some(("*mut", target)) => format!("{} *", in_c(target.trim())),
        Some(("*const", target)) => format!("{} const *", in_c(target.trim())),
        _ => rust.into(),
    }
}

fn has_signature(name: &str, parameters: &[&str]) -> String {
    let parameters: Vec<_> = parameters.iter().map(|each| in_c(each)).collect();
    format!("std::is_same_v<decltype(plain(&{name})), void (*)({})>", parameters.join(", "))
}

fn compile(claims: impl IntoIterator<Item = String>) -> Result<(), String> {
    let headers = std::env::var("CUDA_INCLUDE").expect("run under tests/with-cuda");
    let claims = claims.into_iter().map(|claim| format!("static_assert({claim});\n"));
    let mut compiler = Command::new("c++")
        .args(["-std=c++17", "-w", "-fsyntax-only", "-x", "c++", "-I", &headers, "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C++ compiler named c++");
    let source = PRELUDE.to_owned() + &claims.collect::<String>();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn every_signature_constant_and_layout_is_that_of_the_header() {
    let signatures = SIGNATURES.iter().map(|(name, parameters)| has_signature(name, parameters));
    let named = constants::NAMED.iter().chain(status::NAMED);
    let layouts = [
        ("sizeof(CUmemAllocationProp)", size_of::<AllocationProperties>()),
        ("offsetof(CUmemAllocationProp, location)", offset_of!(AllocationProperties, location)),
        (
            "offsetof(CUmemAllocationProp, allocFlags.gpuDirectRDMACapable)",
            offset_of!(AllocationProperties, is_rdma_capable),
        ),
        ("sizeof(CUmemAccessDesc)", size_of::<AccessGrant>()),
        ("offsetof(CUmemAccessDesc, flags)", offset_of!(AccessGrant, flags)),
        ("sizeof(MemoryHandle)", size_of::<MemoryHandle>()),
        ("offsetof(MemoryHandle, handle.fd)", offset_of!(MemoryHandle, handle)),
        ("offsetof(MemoryHandle, size)", offset_of!(MemoryHandle, bytes)),
        ("offsetof(MemoryHandle, flags)", offset_of!(MemoryHandle, flags)),
        ("sizeof(MappedBuffer)", size_of::<MappedBuffer>()),
        ("offsetof(MappedBuffer, size)", offset_of!(MappedBuffer, bytes)),
        ("sizeof(SemaphoreHandle)", size_of::<SemaphoreHandle>()),
        ("offsetof(SemaphoreHandle, handle.fd)", offset_of!(SemaphoreHandle, handle)),
        ("sizeof(SignalValue)", size_of::<SignalValue>()),
        ("offsetof(SignalValue, params.fence.value)", offset_of!(SignalValue, 0)),
        ("sizeof(WaitValue)", size_of::<WaitValue>()),
        ("offsetof(WaitValue, params.fence.value)", offset_of!(WaitValue, 0)),
    ];
    let claims = signatures
        .chain(named.map(|(name, value)| format!("{name} == {value}")))
        .chain(layouts.map(|(name, value)| format!("{name} == {value}")));
    compile(claims).unwrap_or_else(|errors| panic!("{errors}"));
    assert!(compile([has_signature("cuMemAlloc_v2", &["*mut CUdeviceptr", "c_uint"])]).is_err());
}

/// The header turns such a name into a newer one, but in the library it is an older ABI.
#[test]
#[ignore = "run under tests/with-cuda"]
fn no_symbol_is_a_superseded_form() {
    let headers = std::env::var("CUDA_INCLUDE").expect("run under tests/with-cuda");
    let header = std::fs::read_to_string(headers + "/cuda.h").unwrap();
    let is_renamed = |name: &str| {
        header.lines().any(|line| {
            line.split_whitespace().take(2).eq(["#define", name])
                && line.contains(&format!("{name}_v"))
        })
    };
    assert!(is_renamed("cuMemAlloc"));
    let renamed: Vec<_> = SIGNATURES.iter().filter(|(name, _)| is_renamed(name)).collect();
    assert!(renamed.is_empty(), "{renamed:?}");
}
