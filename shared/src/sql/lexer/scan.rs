//! Where each kind of token ends. A length is in bytes, and is `None` if the token never ends.

use super::Class;
use crate::base::Dialect;

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn is_in_a_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The class and length of the token that starts `text`.
pub fn first_token(dialect: Dialect, text: &str) -> Option<(Class, usize)> {
    let bytes = text.as_bytes();
    let is_postgres = dialect == Dialect::Postgres;
    Some(match *bytes {
        [b'-', b'-', ..] if is_postgres => (Class::Comment, run(bytes, 2, |b| b != b'\n' && b != b'\r')),
        [b'-', b'-', ..] => (Class::Comment, run(bytes, 2, |b| b != b'\n')),
        [b'/', b'*', ..] if is_postgres => (Class::Comment, nested_comment(bytes)?),
        [b'/', b'*', ..] => (Class::Comment, text[2..].find("*/").map_or(text.len(), |end| end + 4)),

        [b'\'', ..] => (Class::String, quoted(bytes, Escapes::None)?),
        [b'e' | b'E', b'\'', ..] if is_postgres => {
            (Class::String, 1 + quoted(&bytes[1..], Escapes::Backslash)?)
        }
        [b'x' | b'X', b'\'', ..] => (Class::String, 1 + quoted(&bytes[1..], Escapes::None)?),

        [b'"', ..] => (Class::Quoted, quoted(bytes, Escapes::None)?),
        [b'`', ..] if !is_postgres => (Class::Quoted, quoted(bytes, Escapes::None)?),
        [b'[', ..] if !is_postgres => (Class::Quoted, text.find(']')? + 1),

        [b'$', b'0'..=b'9', ..] => (Class::Parameter, run(bytes, 1, is_in_a_name)),
        [b'$', ..] if is_postgres => dollar_quoted(text)?,
        [b'$', b':', b':', ..] => (Class::Parameter, run(bytes, 1, |b| is_in_a_name(b) || b == b':')),
        [b':', b':', ..] => (Class::Symbol, 2),
        [b'?', ..] if !is_postgres => (Class::Parameter, run(bytes, 1, |b| b.is_ascii_digit())),
        [b':' | b'@' | b'$', second, ..] if !is_postgres && is_in_a_name(second) => {
            (Class::Parameter, run(bytes, 1, is_in_a_name))
        }

        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Class::Number, number(bytes)),
        [first, ..] if is_in_a_name(first) => (Class::Word, run(bytes, 1, is_in_a_name)),
        _ => (Class::Symbol, 1),
    })
}

/// Where the bytes that `accepts` end, from `start` on.
fn run(bytes: &[u8], start: usize, accepts: impl Fn(u8) -> bool) -> usize {
    start + bytes[start..].iter().take_while(|byte| accepts(**byte)).count()
}

/// It takes in any letters that follow the digits. The grammar decides what to make of them.
fn number(bytes: &[u8]) -> usize {
    let end = run(bytes, 1, |byte| byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_');
    let is_hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let has_signed_exponent = matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]);
    if has_signed_exponent && !is_hexadecimal {
        run(bytes, end + 1, |byte| byte.is_ascii_digit())
    } else {
        end
    }
}

/// Postgres's `$tag$…$tag$`. Without the second dollar sign it is a parameter.
fn dollar_quoted(text: &str) -> Option<(Class, usize)> {
    let tag_end = run(text.as_bytes(), 1, |byte| is_in_a_name(byte) && byte != b'$');
    if !text[tag_end..].starts_with('$') {
        return Some((Class::Parameter, tag_end));
    }
    let (tag, rest) = text.split_at(tag_end + 1);
    Some((Class::String, rest.find(tag)? + 2 * tag.len()))
}

/// What a quoted token has besides the doubled quote that stands for one.
#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    None,
    Backslash,
}

fn quoted(bytes: &[u8], escapes: Escapes) -> Option<usize> {
    let quote = bytes[0];
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if escapes == Escapes::Backslash => at += 2,
            byte if byte != quote => at += 1,
            _ if bytes.get(at + 1) == Some(&quote) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

fn nested_comment(bytes: &[u8]) -> Option<usize> {
    let mut at = 2;
    let mut depth = 1;
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                at += 1;
                continue;
            }
        }
        at += 2;
    }
    Some(at)
}
