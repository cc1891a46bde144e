//! The roles that the other process plays.

use tenure::{
    Access, Buffer, Device, DeviceOptions, KernelSource, Queue, Result,
    share::{Channel, Ring},
};

use super::{Holdings, bad_peers, deaths, exchange, next};

pub const SOCKET: &str = "TENURE_TEST_SOCKET";
pub const FRAME_LEN: u64 = 1024;

pub const ADD_ONE: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) first: u32) {
    for (var at = first; at < arrayLength(&x); at += 8) { x[at] += 1; }
}";

/// `None` if the role is not one of these.
pub fn play(role: &str) -> Option<Result<()>> {
    let (name, count) = role.split_once(' ').unwrap_or((role, "0"));
    let count = count.parse().ok()?;
    let backend = || std::env::var("TENURE_BACKEND").unwrap().parse().unwrap();
    Some(match name {
        "echo" => connected(echo),
        "hold" => connected(hold),
        "produce" => connected(|queue, channel| produce(queue, channel, count, drop)),
        "consume" => connected(|queue, channel| consume(queue, &channel, &mut 0)),
        "consume-steadily" => connected(consume_steadily),
        #[cfg(target_os = "linux")]
        "fork" => connected(super::system::fork_and_linger),
        "send-and-end" => connected(send_and_end),
        "find" => find_the_device(),
        "outlive" => deaths::outlive(backend(), count),
        "run-ring" => exchange::run_ring(backend(), count),
        "meet-bad-peers" => bad_peers::meet_all(),
        _ => return None,
    })
}

fn connect() -> Result<Channel> {
    Channel::connect(std::env::var_os(SOCKET).unwrap())
}

fn connected(role: impl FnOnce(&Queue, Channel) -> Result<()>) -> Result<()> {
    let device = Device::auto().wait()?;
    role(&device.queue(), connect()?)
}

pub fn await_word() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// Prints what it is sent, and adds one to each word of what it may write.
fn echo(queue: &Queue, channel: Channel) -> Result<()> {
    let add_one = queue.device().kernel(KernelSource::wgsl(ADD_ONE))?;
    while let Some(parcel) = channel.receive().wait()? {
        let bytes = parcel.open::<u8>(queue)?;
        let seen = queue.read(&bytes).wait()?;
        println!("{} {:?} {seen:?}", parcel.element(), parcel.shape());
        if parcel.access() == Access::Write {
            queue.launch(&add_one).bind(&bytes.cast::<u32>()?).workgroups([1; 3]).submit()?;
        }
    }
    Ok(())
}

/// Keeps what it is sent until told, and prints it only then.
fn hold(queue: &Queue, channel: Channel) -> Result<()> {
    let buffer = next(&channel)?.open::<u32>(queue)?;
    println!("holding");
    await_word();
    println!("{:?}", queue.read(&buffer).wait()?);
    Ok(())
}

fn send_and_end(queue: &Queue, channel: Channel) -> Result<()> {
    channel.send(&queue.shareable().upload(&[4u32, 2])?, Access::Read)?;
    println!("sent");
    Ok(())
}

/// Opens its device only once it knows which one has the buffer.
fn find_the_device() -> Result<()> {
    let channel = connect()?;
    let parcel = next(&channel)?;
    let options = match parcel.device_identity() {
        Some(identity) => DeviceOptions::new().identity(identity),
        None => DeviceOptions::new(),
    };
    let device = Device::open(&options).wait()?;
    let (queue, index) = (device.queue(), device.info().index);
    println!("{index} {:?}", queue.read(&parcel.open::<u32>(&queue)?).wait()?);
    drop((parcel, channel));
    Ok(())
}

/// Frame `n` holds `n` in every word. It is written in two steps, so that it can tear.
pub fn produce(
    queue: &Queue,
    channel: Channel,
    frames: u32,
    mut on_frame: impl FnMut(u32),
) -> Result<()> {
    let mut ring = Ring::<u32>::new(queue, channel, 3, &[FRAME_LEN])?;
    for number in 0..frames {
        let frame = ring.acquire().wait()?;
        on_frame(number);
        queue.fill(&frame.view(..FRAME_LEN / 2)?, number)?;
        queue.fill(&frame.view(FRAME_LEN / 2..)?, number)?;
        ring.send()?;
    }
    Ok(())
}

/// Checks frames until the producer closes, and counts them in `seen`.
pub fn consume(queue: &Queue, channel: &Channel, seen: &mut u32) -> Result<()> {
    while let Some(parcel) = channel.receive().wait()? {
        check_frame(queue, parcel.open(queue)?, *seen)?;
        *seen += 1;
    }
    Ok(())
}

/// The frame is dropped before it has been read, so its release must wait for the device.
fn check_frame(queue: &Queue, frame: Buffer<u32>, number: u32) -> Result<()> {
    let read = queue.read(&frame);
    drop(frame);
    assert!(read.wait()? == [number; FRAME_LEN as usize], "frame {number} is torn or out of turn");
    Ok(())
}

/// Checks that every thousandth frame finds the process holding what the first of them did.
pub fn assert_flat(queue: &Queue, frame: u32, settled: &mut Option<(Holdings, u64)>) {
    if frame % 1000 == 500 {
        let now = (Holdings::now(), queue.device().stats().reserved_bytes);
        assert_eq!(now, *settled.get_or_insert(now), "at frame {frame}");
    }
}

fn consume_steadily(queue: &Queue, channel: Channel) -> Result<()> {
    let (mut seen, mut settled) = (0, None);
    while let Some(parcel) = channel.receive().wait()? {
        let frame = parcel.open(queue)?;
        drop(parcel);
        assert_flat(queue, seen, &mut settled);
        check_frame(queue, frame, seen)?;
        seen += 1;
    }
    println!("{seen}");
    Ok(())
}
