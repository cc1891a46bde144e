//! Colours, from Okabe and Ito's set for the colour-blind, and which buffers get which.

use std::cmp::Reverse;

use egui::{Color32, Visuals};
use tenure_analysis::history::{Buffer, History, Series, Text};

use super::focus::{Focus, Stack};

pub const GROUPS: usize = 6;
pub const BLUE: Color32 = Color32::from_rgb(0x00, 0x72, 0xb2);
pub const ORANGE: Color32 = Color32::from_rgb(0xe6, 0x9f, 0x00);
pub const GREEN: Color32 = Color32::from_rgb(0x00, 0x9e, 0x73);
pub const PINK: Color32 = Color32::from_rgb(0xcc, 0x79, 0xa7);
pub const SKY: Color32 = Color32::from_rgb(0x56, 0xb4, 0xe9);
pub const RED: Color32 = Color32::from_rgb(0xd5, 0x5e, 0x00);
pub const PENDING: Color32 = Color32::from_rgb(0xf0, 0xe4, 0x42);
pub const OTHER: Color32 = Color32::from_rgb(0x7c, 0x86, 0x94);
pub const OUTSIDE: Color32 = Color32::from_rgb(0x8a, 0x6f, 0xc8);
const COLOURS: [Color32; GROUPS] = [BLUE, ORANGE, GREEN, PINK, SKY, RED];

pub fn cached(visuals: &Visuals) -> Color32 {
    Color32::from_gray(if visuals.dark_mode { 56 } else { 218 })
}

/// For text that warns.
pub fn alarm(visuals: &Visuals) -> Color32 {
    match visuals.dark_mode {
        true => Color32::from_rgb(0xff, 0x93, 0x4f),
        false => Color32::from_rgb(0xb0, 0x45, 0x00),
    }
}

/// The labels or call sites that have colours of their own.
#[derive(Clone, Default, PartialEq)]
pub struct Palette {
    stack: Stack,
    pinned: Option<Text>,
    /// From the bottom of the stack up.
    pub groups: Vec<(Text, Color32)>,
}

impl Palette {
    /// Chooses the groups with the highest peaks. One that stays keeps its colour and its place.
    pub fn refresh(&mut self, history: &History, focus: &Focus, has_grown: bool) {
        if !has_grown && (self.stack, &self.pinned) == (focus.stack, &focus.pinned) {
            return;
        }
        if self.stack != focus.stack {
            self.groups.clear();
        }
        (self.stack, self.pinned) = (focus.stack, focus.pinned.clone());
        let mut largest: Vec<_> = match self.stack {
            Stack::Label => history.labels.iter().collect(),
            Stack::Site => history.sites.iter().collect(),
            Stack::Nothing => Vec::new(),
        };
        let is_pinned = |name: &Text| self.pinned.as_ref() == Some(name);
        largest.sort_unstable_by_key(|&(name, it)| (!is_pinned(name), Reverse(it.peak()), &**name));
        largest.truncate(GROUPS);

        self.groups.retain(|(name, _)| largest.iter().any(|(large, _)| *large == name));
        for (name, _) in largest {
            let is_free = |colour: &Color32| self.groups.iter().all(|group| group.1 != *colour);
            if self.groups.iter().all(|group| group.0 != *name) {
                self.groups
                    .push((name.clone(), COLOURS.into_iter().find(is_free).unwrap_or(OTHER)));
            }
        }
        self.groups.sort_by_key(|(name, _)| !is_pinned(name));
    }

    pub fn series<'a>(&self, history: &'a History, name: &Text) -> Option<&'a Series> {
        match self.stack {
            Stack::Label => history.labels.get(name),
            _ => history.sites.get(name),
        }
    }

    /// The name and colour of the live bytes that are in no group.
    pub fn rest(&self) -> (&'static str, Color32) {
        if self.groups.is_empty() { ("live", BLUE) } else { ("other live", OTHER) }
    }

    pub fn colour(&self, buffer: &Buffer) -> Color32 {
        let name =
            if self.stack == Stack::Label { buffer.label.as_ref() } else { Some(&buffer.site) };
        let group = self.groups.iter().find(|group| Some(&group.0) == name);
        group.map_or(self.rest().1, |group| group.1)
    }
}
