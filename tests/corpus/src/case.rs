//! A kernel of the corpus, with the launch and the inputs that its header describes.
//!
//! The header is the comment at the top of the file: a description, then these lines.
//!
//! ```text
//! // entry: NAME                 optional; by default the only entry point
//! // features: f16 subgroups     optional
//! // override: NAME = VALUE      any number of them
//! // workgroups: X [Y [Z]]
//! // binding GROUP.BINDING: TYPE[LENGTH] FILL [within ABSOLUTE RELATIVE]
//! ```
//!
//! There is one `binding` line for each binding that the entry point uses, in order. `TYPE` is
//! `u32`, `i32`, `f32` or `f16`, and the binding is a whole number of 32-bit words. `FILL` is:
//!
//! | Fill | Elements |
//! |---|---|
//! | `zero` | 0 |
//! | `iota` | 0, 1, 2, … |
//! | `range(A B)` | random, from A up to but not including B |
//! | `whole(A B)` | the same, and whole numbers even if they are floats |
//! | `bits` | random integers of the full range |
//! | `edges` | the same, with two in three from around 0, 32 and the ends of both ranges |
//! | `values(A B …)` | these, repeated; in a `u32` binding, one with a `.` is the bits of an f32 |
//!
//! After the launch every binding is compared: exactly (the two zeros are equal), or `within` the
//! sum of an absolute and a relative error.

use half::f16;

use crate::KERNELS;

const EDGES: [i32; 16] =
    [0, 0, 1, -1, -1, 2, -2, 7, 31, 32, 33, 255, 65536, i32::MAX, i32::MIN, i32::MIN + 1];

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub source: String,
    pub entry_point: Option<String>,
    pub features: Vec<String>,
    pub overrides: Vec<(String, f64)>,
    pub workgroups: [u32; 3],
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub group: u32,
    pub binding: u32,
    pub element: Element,
    /// The contents before the launch.
    pub input: Vec<u32>,
    /// Absolute and relative.
    pub tolerance: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    U32,
    I32,
    F32,
    F16,
}

impl Case {
    /// Every written kernel, by name.
    pub fn all() -> Vec<Self> {
        KERNELS.iter().map(|(name, source)| Self::parse(name, source)).collect()
    }

    /// Panics if there is none of this name.
    pub fn named(name: &str) -> Self {
        let found = KERNELS.iter().find(|(known, _)| *known == name);
        Self::parse(name, found.unwrap_or_else(|| panic!("no kernel is named {name}")).1)
    }

    /// Panics on a bad header. The inputs are seeded by `name`.
    pub fn parse(name: &str, source: &str) -> Self {
        let seed = name.bytes().fold(0u64, |seed, byte| seed.rotate_left(7) ^ u64::from(byte));
        let mut random = fastrand::Rng::with_seed(seed);
        let mut case = Self {
            name: name.into(),
            source: source.into(),
            entry_point: None,
            features: Vec::new(),
            overrides: Vec::new(),
            workgroups: [0; 3],
            bindings: Vec::new(),
        };
        for line in source.trim_start().lines().map_while(|line| line.trim().strip_prefix("//")) {
            if let Some((key, value)) = line.split_once(':') {
                case.set(key.trim(), value.trim(), &mut random)
                    .unwrap_or_else(|| panic!("{name}: bad header line `//{line}`"));
            }
        }
        assert!(case.workgroups != [0; 3], "{name}: the header gives no workgroups");
        assert!(!case.bindings.is_empty(), "{name}: the header gives no bindings");
        case
    }

    fn set(&mut self, key: &str, value: &str, random: &mut fastrand::Rng) -> Option<()> {
        match key {
            "entry" => self.entry_point = Some(value.into()),
            "features" => self.features = value.split(' ').map(String::from).collect(),
            "override" => {
                let (name, value) = value.split_once(" = ")?;
                self.overrides.push((name.into(), value.parse().ok()?));
            }
            "workgroups" => {
                self.workgroups = [1; 3];
                for (axis, count) in value.split(' ').enumerate() {
                    *self.workgroups.get_mut(axis)? = count.parse().ok()?;
                }
            }
            _ => {
                if let Some(slot) = key.strip_prefix("binding ") {
                    self.bindings.push(Binding::parse(slot, value, random)?);
                }
            }
        }
        Some(())
    }

    /// The contents of each binding before the launch.
    pub fn inputs(&self) -> Vec<Vec<u32>> {
        self.bindings.iter().map(|binding| binding.input.clone()).collect()
    }

    /// Compares the contents of all bindings after two launches.
    pub fn compare(&self, expected: &[Vec<u32>], actual: &[Vec<u32>]) -> Result<(), String> {
        assert_eq!([expected.len(), actual.len()], [self.bindings.len(); 2]);
        for ((binding, expected), actual) in self.bindings.iter().zip(expected).zip(actual) {
            let [expected, actual] = [expected, actual].map(|words| binding.element.decode(words));
            binding
                .compare(&expected, &actual)
                .map_err(|fault| format!("{}: {fault}", self.name))?;
        }
        Ok(())
    }
}

impl Binding {
    fn parse(slot: &str, description: &str, random: &mut fastrand::Rng) -> Option<Self> {
        let (group, binding) = slot.split_once('.')?;
        let (element, rest) = description.split_once('[')?;
        let (length, rest) = rest.split_once("] ")?;
        let (fill, tolerance) = rest.split_once(" within ").unwrap_or((rest, "0 0"));
        let (absolute, relative) = tolerance.split_once(' ')?;
        let element = match element {
            "u32" => Element::U32,
            "i32" => Element::I32,
            "f32" => Element::F32,
            "f16" => Element::F16,
            _ => return None,
        };
        Some(Self {
            group: group.parse().ok()?,
            binding: binding.parse().ok()?,
            element,
            input: element.encode(&element.fill(fill, length.parse().ok()?, random)?)?,
            tolerance: [absolute.parse().ok()?, relative.parse().ok()?],
        })
    }

    /// Compares elements, within this binding's tolerance.
    pub fn compare(&self, expected: &[f64], actual: &[f64]) -> Result<(), String> {
        assert_eq!(expected.len(), actual.len());
        let [absolute, relative] = self.tolerance;
        let agree = |a: f64, b: f64| {
            a == b || a.is_finite() && (a - b).abs() <= absolute + relative * a.abs()
        };
        let mut wrong = (0..actual.len()).filter(|&index| !agree(expected[index], actual[index]));
        let Some(first) = wrong.next() else { return Ok(()) };
        Err(format!(
            "element {first} of binding {}.{} is {}, not {}; {} more differ",
            self.group,
            self.binding,
            actual[first],
            expected[first],
            wrong.count(),
        ))
    }
}

impl Element {
    /// The elements in `words`. An f64 holds any of them exactly.
    pub fn decode(self, words: &[u32]) -> Vec<f64> {
        let words = words.iter().copied();
        match self {
            Self::U32 => words.map(f64::from).collect(),
            Self::I32 => words.map(|word| f64::from(word as i32)).collect(),
            Self::F32 => words.map(|word| f32::from_bits(word).into()).collect(),
            Self::F16 => {
                let halves = words.flat_map(|word| [word as u16, (word >> 16) as u16]);
                halves.map(|half| f16::from_bits(half).to_f64()).collect()
            }
        }
    }

    fn encode(self, elements: &[f64]) -> Option<Vec<u32>> {
        let half = |value| u32::from(f16::from_f64(value).to_bits());
        Some(match (self, elements.as_chunks()) {
            (Self::U32 | Self::I32, _) => elements.iter().map(|&it| it as i64 as u32).collect(),
            (Self::F32, _) => elements.iter().map(|&it| (it as f32).to_bits()).collect(),
            (Self::F16, (pairs, [])) => {
                pairs.iter().map(|&[a, b]| half(a) | half(b) << 16).collect()
            }
            (Self::F16, _) => return None,
        })
    }

    fn fill(self, fill: &str, length: u32, random: &mut fastrand::Rng) -> Option<Vec<f64>> {
        let (kind, list) = fill.trim_end_matches(')').split_once('(').unwrap_or((fill, ""));
        let integer = matches!(self, Self::U32 | Self::I32);
        let number = |text: &str| match self {
            Self::U32 if text.contains('.') => text.parse().ok().map(|it: f32| it.to_bits().into()),
            _ => text.parse().ok(),
        };
        let list: Vec<f64> = list.split_whitespace().map(number).collect::<Option<_>>()?;
        let element = |index: u32| match (kind, &list[..]) {
            ("zero", []) => Some(0.0),
            ("iota", []) => Some(index.into()),
            ("range", &[low, high]) if !integer => Some(low + random.f64() * (high - low)),
            ("range" | "whole", &[low, high]) => Some(random.i64(low as i64..high as i64) as f64),
            ("edges", []) if integer && random.u8(..3) > 0 => random.choice(EDGES).map(f64::from),
            ("edges" | "bits", []) if integer => Some(random.i32(..).into()),
            ("values", [_, ..]) => Some(list[index as usize % list.len()]),
            _ => None,
        };
        (0..length).map(element).collect()
    }
}
