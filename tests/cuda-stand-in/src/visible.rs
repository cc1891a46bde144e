//! Which devices a process sees, and in what order. A card is a device as it is numbered when all
//! are visible, which is how processes name one to each other.

use crate::settings::{MAX_DEVICES, Settings};

/// The first has that of `CUDA_STAND_IN_UUID`, if that is set, and so can pass for a Vulkan device.
pub fn uuid_of(card: usize) -> [u8; 16] {
    if let Some(given) = std::env::var("CUDA_STAND_IN_UUID").ok().filter(|_| card == 0)
        && let Ok(given) = u128::from_str_radix(&given, 16)
    {
        return given.to_be_bytes();
    }
    let mut uuid = *b"cuda stand-in #0";
    uuid[15] += card as u8;
    uuid
}

/// Reads `CUDA_VISIBLE_DEVICES`: numbers, or the start of a UUID. The first bad entry ends the list.
pub fn parse(list: &str) -> Vec<usize> {
    let named = |entry: &str| {
        let Some(start) = entry.strip_prefix("GPU-") else { return entry.parse().ok() };
        let digits = |card| uuid_of(card).map(|byte| format!("{byte:02x}")).concat();
        let start = start.replace('-', "");
        let mut cards = (0..MAX_DEVICES).filter(|&card| digits(card).starts_with(&start));
        cards.next().filter(|_| cards.next().is_none())
    };
    let mut cards = Vec::new();
    for card in list.split(',').map_while(|entry| named(entry.trim())) {
        if cards.contains(&card) {
            break;
        }
        cards.push(card);
    }
    cards
}

impl Settings {
    pub fn visible_count(&self) -> usize {
        self.cards.iter().take_while(|&&card| card < self.devices).count()
    }

    pub fn card_of(&self, ordinal: usize) -> usize {
        self.cards[ordinal]
    }

    pub fn ordinal_of(&self, card: usize) -> Option<usize> {
        self.cards[..self.visible_count()].iter().position(|&each| each == card)
    }
}
