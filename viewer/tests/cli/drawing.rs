//! A trace of a device whose buffers another draws.

use std::fs::File;

use tenure::{
    Access, BackendKind, Device, DeviceOptions,
    web::{self, DeviceExt},
};

use crate::run::Folder;

#[test]
fn both_devices_and_their_hand_overs_are_in_one_trace_from_any_moment_on() -> tenure::Result<()> {
    let (folder, on) = (Folder::new(), |backend| DeviceOptions::new().backend(backend));
    let application = Device::open(&on(BackendKind::Wgpu)).wait()?;
    let (gpu, submit) = application.wgpu().unwrap();
    let device = web::compute_for(gpu, submit, &on(BackendKind::Host))?;
    let queue = device.queue();
    let points = queue.zeros::<u8>(1024)?.labelled("points");
    let early = queue.lease(&points, Access::Read)?;
    let recording = device.record(File::create(folder.path("trace")).unwrap())?;
    drop([
        queue.lease(&points, Access::Read)?,
        queue.lease(&points.view(..512)?, Access::Read)?,
        early,
    ]);
    recording.finish()?;

    let report = folder.json("report trace");
    let graphics = &report["graphics"];
    assert_eq!([&report["peak_live_bytes"], &graphics["peak_live_bytes"]], [1024, 2560]);
    assert_eq!(
        [&graphics["hand_overs"], &graphics["copied_hand_overs"], &graphics["live_bytes"]],
        [2, 2, 0]
    );
    assert_eq!(
        (&report["notes"], &graphics["notes"]),
        (&serde_json::json!([]), &serde_json::json!([]))
    );
    assert!(folder.run("report trace").stdout.contains("through copies"));
    assert_eq!(folder.json("replay trace")["peak_live_bytes"], 1024);

    let export = folder.run("export trace --perfetto -").json();
    let leases =
        export["traceEvents"].as_array().unwrap().iter().filter(|it| it["name"] == "points");
    let tracks = Vec::from_iter(leases.map(|slice| (&slice["pid"], &slice["tid"])));
    assert!(tracks.len() == 2 && tracks[0] != tracks[1] && *tracks[0].0 == 2, "{tracks:?}");
    Ok(())
}
