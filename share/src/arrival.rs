//! What reading a socket gives.

use crate::message::Message;

pub(crate) enum Arrival<Descriptor> {
    Message(Message, Option<Descriptor>),
    /// Completes "it sent ...".
    Nonsense(String),
    Gone,
    Nothing,
}

impl<Descriptor> Arrival<Descriptor> {
    pub fn of(packet: &[u8], mut descriptors: Vec<Descriptor>) -> Self {
        let most = |message: &Message| usize::from(matches!(message, Message::Share(_)));
        match Message::parse(packet) {
            Err(problem) => Self::Nonsense(problem),
            Ok(message) if descriptors.len() > most(&message) => {
                Self::Nonsense("more descriptors than its message takes".into())
            }
            Ok(message) => Self::Message(message, descriptors.pop()),
        }
    }
}
