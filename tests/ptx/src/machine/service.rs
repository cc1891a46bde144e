//! The functions that a driver provides to kernels: `assert` and `printf`.

use std::io::Write;

use super::Failure;
use super::memory::{Memory, from_bytes};
use crate::program::{Function, Service};
use crate::types::{Kind, Type};

/// The limit for a string, and for the width and the precision of a field.
const MAX_TEXT: usize = 4096;

struct Reader<'r, 'a> {
    memory: &'r mut Memory<'a>,
    stack: &'r mut [u8],
}

/// Performs `service`, whose frame starts at `frame` in the stack.
pub(super) fn perform(
    service: Service,
    function: &Function,
    frame: usize,
    stack: &mut [u8],
    memory: &mut Memory<'_>,
) -> Result<(), Failure> {
    let parameters =
        function.parameters.iter().map(|range| from_bytes(&stack[frame..][range.clone()]));
    let parameters = Vec::from_iter(parameters);
    let mut reader = Reader { memory, stack };
    match (service, &parameters[..], &function.results[..]) {
        (Service::AssertFail, &[condition, file, line, ..], []) => {
            let (condition, file) = (reader.string(condition)?, reader.string(file)?);
            Err(Failure::Trap(format!("assertion {condition:?} failed at {file:?}, line {line}")))
        }
        (Service::Printf, &[format, arguments], [result]) if result.len() == 4 => {
            let (text, count) = reader.format(format, arguments)?;
            // Like a card, it has no way to report that the output went nowhere.
            _ = std::io::stdout().write_all(text.as_bytes());
            stack[frame..][result.clone()].copy_from_slice(&count.to_le_bytes());
            Ok(())
        }
        _ => {
            Err(Failure::Trap("a function of the driver is declared with a wrong signature".into()))
        }
    }
}

impl Reader<'_, '_> {
    fn string(&mut self, address: u64) -> Result<String, Failure> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_TEXT {
            match self.memory.peek(address.wrapping_add(bytes.len() as u64), 1, self.stack)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The text, and the number of arguments that it took.
    fn format(&mut self, format: u64, mut next: u64) -> Result<(String, u32), Failure> {
        let format = self.string(format)?;
        let (mut text, mut count, mut rest) = (String::new(), 0, &format[..]);
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            let options_end =
                after.find(|c| !"-+0123456789.hlz".contains(c)).unwrap_or(after.len());
            let (options, mut tail) = (&after[..options_end], after[options_end..].chars());
            let conversion = tail.next().unwrap_or('%');
            rest = tail.as_str();
            if conversion == '%' {
                text.push('%');
                continue;
            }
            let wide = options.ends_with(['l', 'z']) || "spfFeEgG".contains(conversion);
            let bytes = if wide { 8 } else { 4 };
            let address = next.wrapping_add(bytes - 1) & !(bytes - 1);
            (next, count) = (address.wrapping_add(bytes), count + 1);
            let value = self.memory.peek(address, bytes as usize, self.stack)?;
            text +=
                &self.field(options.trim_end_matches(['h', 'l', 'z']), conversion, value, wide)?;
        }
        Ok((text + rest, count))
    }

    /// Exponents, and `%g`, come out in Rust's notation and not in C's.
    fn field(
        &mut self,
        options: &str,
        conversion: char,
        value: u64,
        wide: bool,
    ) -> Result<String, Failure> {
        let number = |digits: &str| digits.parse().unwrap_or(0).min(MAX_TEXT);
        let (flags, precision) = options.split_once('.').unwrap_or((options, "6"));
        let (width, precision) = (number(flags.trim_start_matches(['-', '+'])), number(precision));
        let body = match conversion {
            'd' | 'i' => (Type::new(Kind::Signed, if wide { 64 } else { 32 }).extend(value) as i64)
                .to_string(),
            'u' => value.to_string(),
            'o' => format!("{value:o}"),
            'x' => format!("{value:x}"),
            'X' => format!("{value:X}"),
            'p' => format!("{value:#x}"),
            'c' => char::from(value as u8).to_string(),
            's' => self.string(value)?,
            'f' | 'F' => format!("{:.precision$}", f64::from_bits(value)),
            'e' | 'E' => format!("{:.precision$e}", f64::from_bits(value)),
            'g' | 'G' => f64::from_bits(value).to_string(),
            _ => {
                return Err(Failure::Trap(format!("printf has no conversion {conversion:?} here")));
            }
        };
        Ok(match (flags.chars().next(), body.strip_prefix('-')) {
            (Some('-'), _) => format!("{body:<width$}"),
            (Some('0'), Some(digits)) => format!("-{digits:0>0$}", width.saturating_sub(1)),
            (Some('0'), None) => format!("{body:0>width$}"),
            _ => format!("{body:>width$}"),
        })
    }
}
