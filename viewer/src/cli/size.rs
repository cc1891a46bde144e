//! Sizes on the command line: `268435456`, `256MiB`, `1.5 GB`.

pub(super) fn parse(text: &str) -> Result<u64, String> {
    let text = text.trim().replace('_', "");
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit_bytes(unit)?;
    let (whole, fraction) = number.trim_end().split_once('.').unwrap_or((number.trim_end(), ""));
    let digits = format!("{whole}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|each| each.is_ascii_digit()) {
        return Err("write a size such as 268435456, 256MiB or 1.5GB".into());
    }
    if unit == 1 && !fraction.is_empty() {
        return Err("bytes are whole: write plain digits, or add a unit such as MiB".into());
    }
    let scaled = digits.parse::<u128>().ok().and_then(|digits| digits.checked_mul(unit));
    let bytes = scaled.zip(10u128.checked_pow(fraction.len() as u32)).map(|(all, by)| all / by);
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or("it does not fit in 64 bits".into())
}

fn unit_bytes(unit: &str) -> Result<u128, String> {
    let lower = unit.to_ascii_lowercase();
    let power = lower.chars().next().and_then(|prefix| "kmgt".find(prefix));
    match power.map(|power| (power as u32 + 1, &lower[1..])) {
        None if matches!(&*lower, "" | "b") => Ok(1),
        Some((power, "ib" | "i")) => Ok(1024u128.pow(power)),
        Some((power, "b")) => Ok(1000u128.pow(power)),
        Some((_, "")) => Err(format!("write {unit}iB for powers of 1024, or {unit}B for 1000")),
        _ => Err("the units are B, KiB, MiB, GiB, TiB, kB, MB, GB and TB".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_has_one_meaning_or_is_refused() {
        let sizes = ["0", "4_096", "256MiB", "256 mib", "1.5GiB", "2MB", "7 B"].map(parse);
        assert_eq!(sizes, [0, 4096, 256 << 20, 256 << 20, 3 << 29, 2_000_000, 7].map(Ok));
        for text in ["", "MiB", "-1", "256M", "1.024", "1,5GiB", "1e9", "9é", "16777216TiB"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
