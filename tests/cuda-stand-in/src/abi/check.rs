//! Has a C++ compiler compare everything that crosses the boundary with NVIDIA's headers.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{CU_DEVICE_CPU, CUstream, constants, errors, types};
use crate::api::{NEWER_FORMS, entries};

fn headers() -> String {
    std::env::var("CUDA_INCLUDE").expect("run under tests/with-cuda")
}

/// Compiles one static assertion for each claim. `internal` uncovers the older forms of calls.
fn compile(claims: &[String], internal: bool) -> Result<(), String> {
    let mut source =
        String::from(if internal { "#define __CUDA_API_VERSION_INTERNAL\n" } else { "" });
    source += "#include <cstddef>\n#include <type_traits>\n#include <cudaTypedefs.h>\n";
    source.extend(claims.iter().map(|claim| format!("static_assert({claim});\n")));
    let mut compiler = Command::new("c++")
        .args(["-std=gnu++17", "-w", "-fsyntax-only", "-x", "c++", "-I", &headers(), "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C++ compiler named c++");
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

#[track_caller]
fn verify(claims: &[String], internal: bool) {
    assert!(!claims.is_empty());
    compile(claims, internal).unwrap_or_else(|errors| panic!("{errors}"));
}

fn has_type(declared: &str, parameters: &[String]) -> String {
    format!("std::is_same_v<{declared}, CUresult (*)({})>", parameters.join(", "))
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn every_symbol_has_the_signature_that_the_header_declares() {
    let claim =
        |e: &crate::api::Entry| has_type(&format!("decltype(&{})", e.symbol), &(e.parameters)());
    verify(&entries().map(claim).collect::<Vec<_>>(), true);
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn every_symbol_is_offered_at_the_version_that_has_its_signature() {
    let claim = |e: &crate::api::Entry| {
        has_type(&format!("PFN_{}_v{}", e.name, e.since), &(e.parameters)())
    };
    verify(&entries().map(claim).collect::<Vec<_>>(), false);
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn no_call_stands_in_for_a_newer_form_of_itself() {
    let typedefs = std::fs::read_to_string(headers() + "/cudaTypedefs.h").unwrap();
    let forms: Vec<(&str, i32)> = typedefs
        .split("*PFN_")
        .filter_map(|rest| rest.split(')').next()?.rsplit_once("_v"))
        .filter_map(|(name, version)| Some((name, version.parse().ok()?)))
        .collect();
    let mut unimplemented: Vec<_> = (forms.iter().copied())
        .filter(|&(name, version)| entries().any(|e| e.name == name && e.since < version))
        .filter(|&(name, version)| !entries().any(|e| e.name == name && e.since == version))
        .collect();
    unimplemented.sort_unstable();
    let mut listed = NEWER_FORMS.to_vec();
    listed.sort_unstable();
    assert_eq!(unimplemented, listed);
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn constants_and_layouts_match_the_header() {
    let named = errors::NAMED.iter().chain(constants::NAMED);
    let mut claims: Vec<_> = named.map(|(name, value)| format!("{name} == {value}")).collect();
    claims.extend(types::layout_claims());
    claims.push(format!("CU_DEVICE_CPU == {CU_DEVICE_CPU} && sizeof(CUuuid) == 16"));
    claims.push("std::is_same_v<CUhostFn, void (*)(void *)>".into());
    claims.push("std::is_same_v<CUstreamCallback, void (*)(CUstream, CUresult, void *)>".into());
    verify(&claims, false);

    // These are casts to pointers, which no static assertion can evaluate.
    let header = std::fs::read_to_string(headers() + "/cuda.h").unwrap();
    let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
    for (name, stream) in [("LEGACY", CUstream::LEGACY), ("PER_THREAD", CUstream::PER_THREAD)] {
        assert!(header.contains(&format!("#define CU_STREAM_{name} ((CUstream){:#x})", stream.0)));
    }
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn a_wrong_signature_is_noticed() {
    let claim =
        |size: &str| [has_type("decltype(&cuMemAlloc_v2)", &["CUdeviceptr *".into(), size.into()])];
    verify(&claim("size_t"), true);
    assert!(compile(&claim("unsigned"), true).is_err());
}
