//! The device's own times.

use tenure::Error;
use web_time::Instant;

use crate::{check::*, kernels::*, rig::Rig};

cases![a_timer_measures_the_work_between_its_ends];

async fn a_timer_measures_the_work_between_its_ends(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    if !device.info().capabilities.timestamps {
        return mentions(&refused!(queue.timer(), Error::Unsupported { .. }), &["timestamps"]);
    }
    let (drag, began) = (Drag::new(&queue).await?, Instant::now());
    let outer = queue.timer()?;
    drag.start(2)?;
    let inner = queue.timer()?;
    drag.start(2)?;
    let (inner, outer) = (inner.stop(), outer.stop());
    let (inner, outer, on_host) = (inner.await?, outer.await?, began.elapsed());
    // The two clocks may run at slightly different rates.
    ensure!(!inner.is_zero() && inner < outer && outer < 2 * on_host, inner, outer, on_host);
    Ok(())
}
