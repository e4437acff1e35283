//! Users' files, as text.

use std::io::Read;
use std::path::Path;

use canary_core::{Dialect, Error, Kind, Result, client};

use crate::{failure, secrets};

/// The largest of the core's limits, which then applies its own.
pub const MOST_BYTES: u64 = 64 << 20;

/// Reads to the end, or to just past the limit.
pub fn bounded(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// UTF-8, or UTF-16 with its mark, which is what PowerShell's `>` writes.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::new(Kind::Limit, "it is past the limit of 64 MiB"));
    }
    let text = match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => utf8(bytes)?,
    };
    if text.contains('\0') {
        return Err(Error::input("it has a NUL character; save it as UTF-8 text"));
    }
    // With only carriage returns, SQLite would take the rest of a script for one comment.
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
}

fn utf8(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        Error::input(format!("line {line} is not UTF-8"))
    })
}

fn utf16(bytes: &[u8], read_unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let units: Vec<u16> = pairs.iter().copied().map(read_unit).collect();
    match String::from_utf16(&units) {
        Ok(text) if odd_byte.is_empty() => Ok(text),
        _ => Err(Error::input("it is damaged UTF-16")),
    }
}

/// `-` is standard input.
pub fn file(path: &Path) -> Result<String> {
    let bytes = if path == Path::new("-") {
        bounded(std::io::stdin())
    } else {
        std::fs::File::open(path).and_then(bounded)
    };
    let text = bytes.map_err(|error| failure::of_file(&error)).and_then(decode);
    text.map_err(|error| error.at(secrets::masked(&path.to_string_lossy())))
}

/// What `canary_install` takes: a file's text, or the name of a bundled pack. A file's faults are found
/// here, where its name is known. Without a `dialect`, that is those that it has on both engines.
pub fn pack(file_or_name: &Path, dialect: Option<Dialect>) -> Result<String> {
    let name = file_or_name.to_string_lossy();
    if !file_or_name.is_file() && !name.is_empty() && name.chars().all(char::is_alphanumeric) {
        return Ok(name.into());
    }
    let text = file(file_or_name)?;
    // The core would take any other text for a name.
    if !text.contains(['=', '{']) {
        return Err(Error::input("the pack is neither TOML nor JSON").at(secrets::masked(&name)));
    }
    let validate = |usual| client::validate_pack(&text, dialect.unwrap_or(usual));
    let valid = validate(Dialect::Sqlite).or_else(|_| validate(Dialect::Postgres));
    valid.map_err(|error| error.at(secrets::masked(&name)))?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_with_a_mark_gives_the_same_text() {
        for bytes in [&b"\xef\xbb\xbf\xc3\xa9"[..], b"\xff\xfe\xe9\x00", b"\xfe\xff\x00\xe9"] {
            assert_eq!(decode(bytes.to_vec()).unwrap(), "é");
        }
    }

    #[test]
    fn carriage_returns_alone_are_line_ends() {
        assert_eq!(decode(b"a\rb".to_vec()).unwrap(), "a\nb");
        assert_eq!(decode(b"a\r\nb".to_vec()).unwrap(), "a\r\nb");
    }

    #[test]
    fn damaged_text_is_refused_with_the_cause() {
        let refusal = |bytes: &[u8]| decode(bytes.to_vec()).unwrap_err().message;
        assert_eq!(refusal(b"a\nb\xe9"), "line 2 is not UTF-8");
        assert_eq!(refusal(b"\xff\xfea"), "it is damaged UTF-16");
        assert_eq!(refusal(b"a\0"), "it has a NUL character; save it as UTF-8 text");
    }
}
