use crate::{check::*, rig::Rig};
cases![seven_bytes_read_back_as_seven];
async fn seven_bytes_read_back_as_seven(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    same(&queue.read(&queue.upload(b"1234567")?).await?, b"1234567")
}
