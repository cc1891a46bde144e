//! Barriers that invocations may not reach together.

use tenure::{Error, KernelSource};

use crate::{check::*, rig::Rig};

/// A source, then bodies for it. The browser tests hold their verdicts against Chromium's own.
const SOURCES: &str = include_str!("barriers.txt");

cases![portable_mode_refuses_just_the_barriers_that_browsers_do];

async fn portable_mode_refuses_just_the_barriers_that_browsers_do(rig: &Rig) -> Check {
    let (device, _) = rig.open_with(rig.options().portable(true)).await?;
    let (head, bodies) = SOURCES.split_once("\n\n").unwrap_or_default();
    ensure!(bodies.lines().count() > 30);
    for line in bodies.lines() {
        let (verdict, body) = line.split_once(": ").unwrap_or_default();
        let kernel = device.kernel(KernelSource::wgsl(head.replace("BODY", body)));
        let checked = || {
            if verdict == "good" {
                return Ok(kernel.map(drop)?);
            }
            let error = refused!(kernel, Error::Compile { position: Some(_), .. });
            mentions(&error, &["uniform control flow"])
        };
        checked().map_err(|stop| stop.during(body))?;
    }
    Ok(())
}
