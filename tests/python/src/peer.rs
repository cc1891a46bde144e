//! The Rust end of a channel, which does what each line of its input says and answers in a line.
//!
//! It connects to the socket that its argument names, on the device that `TENURE_BACKEND` does.

#[cfg(target_os = "linux")]
fn main() -> tenure::Result<()> {
    let device = tenure::Device::auto().wait()?;
    let channel = tenure::share::Channel::connect(std::env::args().nth(1).expect("a path"))?;
    let mut peer = linux::Peer::new(device.queue(), channel)?;
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let words: Vec<_> = line.split(' ').collect();
        println!("{}", peer.obey(&words).unwrap_or_else(|error| format!("error: {error}")));
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
mod linux {
    use std::time::Duration;

    use tenure::{
        Access, Buffer, Error, Queue, Result,
        share::{Channel, Share},
    };

    pub struct Peer {
        queue: Queue,
        channel: Channel,
        buffer: Buffer<u32>,
        share: Option<Share>,
    }

    impl Peer {
        pub fn new(queue: Queue, channel: Channel) -> Result<Self> {
            Ok(Self { buffer: queue.zeros(0)?, queue, channel, share: None })
        }

        pub fn obey(&mut self, words: &[&str]) -> Result<String> {
            let number = |word: &str| word.parse::<u32>().expect("a number");
            let queue = &self.queue;
            match *words {
                ["count", len] => {
                    self.buffer = queue.shareable().zeros(number(len).into())?;
                    queue.write(&self.buffer, &Vec::from_iter(0..number(len)))?;
                }
                ["send", access, from, ref lengths @ ..] => {
                    let access = if access == "write" { Access::Write } else { Access::Read };
                    let shape = Vec::from_iter(lengths.iter().map(|each| number(each).into()));
                    let view = self.buffer.view(u64::from(number(from))..)?;
                    self.share = Some(self.channel.send_shaped(&view, &shape, access)?);
                }
                ["receive"] => {
                    let Some(parcel) = self.channel.receive().wait()? else {
                        return Ok("closed".into());
                    };
                    self.buffer = parcel.open::<u8>(queue)?.cast()?;
                    let (element, shape) = (parcel.element(), parcel.shape());
                    return Ok(format!("{element} {shape:?} {:?}", parcel.access()));
                }
                ["released", milliseconds] => {
                    let patience = Duration::from_millis(number(milliseconds).into());
                    match self.share.as_ref().expect("a share").released().wait_timeout(patience) {
                        Err(Error::Timeout { .. }) => return Ok("held".into()),
                        outcome => outcome?,
                    }
                }
                ["fill", value] => _ = queue.fill(&self.buffer, number(value))?,
                ["read"] => return Ok(format!("{:?}", queue.read(&self.buffer).wait()?)),
                ["drop"] => self.buffer = queue.zeros(0)?,
                _ => panic!("no such command: {words:?}"),
            }
            Ok("ok".into())
        }
    }
}
