//! Doubles three numbers with Tenure.

use tenure::{Device, KernelSource};
use wasm_bindgen::prelude::*;

/// The doubled numbers.
#[wasm_bindgen]
pub async fn double() -> Result<Vec<f32>, JsError> {
    let device = Device::auto().await?;
    let (queue, source) = (device.queue(), KernelSource::wgsl(include_str!("double.wgsl")));
    let x = queue.upload(&[1.0f32, 2.0, 3.0])?;
    queue.launch(&device.kernel(source)?).bind(&x).workgroups([3, 1, 1]).submit()?;
    Ok(queue.read(&x).await?)
}

fn main() {}
