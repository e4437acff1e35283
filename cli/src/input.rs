//! Users' files, as text.

use std::io::Read;
use std::path::Path;

use canary_core::{Error, Kind, Result};

/// The largest of the core's limits, which then applies its own.
pub const MOST: u64 = 64 << 20;

/// Reads to the end, or to just past the limit.
pub fn bounded(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MOST + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// UTF-8, or UTF-16 with its mark, which is what PowerShell's `>` writes.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    if bytes.len() as u64 > MOST {
        return Err(Error::new(Kind::Limit, "it is past the limit of 64 MiB"));
    }
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks::<2>();
        let text = String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok();
        text.filter(|_| odd.is_empty()).ok_or_else(|| Error::input("it is damaged UTF-16"))
    };
    let text = match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Error::input(format!("line {} is not UTF-8", valid.split(|byte| *byte == b'\n').count()))
        })?,
    };
    if text.contains('\0') {
        return Err(Error::input("it has a NUL character; save it as UTF-8 text"));
    }
    // With only carriage returns, SQLite would take the rest of a script for one comment.
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
}

/// `-` is standard input.
pub fn file(path: &Path) -> Result<String> {
    let bytes = if path == Path::new("-") {
        bounded(std::io::stdin())
    } else {
        std::fs::File::open(path).and_then(bounded)
    };
    let text = bytes.map_err(|error| Error::input(error.to_string())).and_then(decode);
    text.map_err(|error| error.at(crate::secrets::masked(&path.to_string_lossy())))
}

/// What `canary_install` takes: a file's text, or the name of a bundled pack.
pub fn pack(file_or_name: &Path) -> Result<String> {
    let name = file_or_name.to_string_lossy();
    if !file_or_name.is_file() && !name.is_empty() && name.chars().all(char::is_alphanumeric) {
        return Ok(name.into());
    }
    let text = file(file_or_name)?;
    // The core would take any other text for a name.
    text.contains(['=', '{']).then_some(text).ok_or_else(|| Error::input("the pack is neither TOML nor JSON"))
}
