//! C's formats, with OpenCL's vectors.

mod float;
#[cfg(test)]
mod tests;

use std::{iter, slice};

use half::f16;

use self::float::Form;
use super::error::ServiceError;

/// The most text that one `printf` gives.
pub(super) const MAX_TEXT: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum FormatError {
    #[error("ends within a conversion")]
    Unfinished,
    #[error("has the unknown conversion '{}'", .0.escape_ascii())]
    Conversion(u8),
    #[error("has more conversions than arguments")]
    TooFewArguments,
    #[error("does not suit the size of an argument")]
    ArgumentSize,
    #[error("gives more than {MAX_TEXT} bytes")]
    TooLong,
}

/// The arguments that follow a format.
pub(super) enum Arguments<'a> {
    /// HIP's. Each takes 8 bytes, but a string is there whole.
    Words(&'a [u8]),
    /// OpenCL's, whose sizes the code object lists.
    Sized(&'a [u8], slice::Iter<'a, usize>),
}

impl<'a> Arguments<'a> {
    fn value(&mut self) -> Result<&'a [u8], FormatError> {
        let value = match self {
            Self::Words(bytes) => bytes.split_off(..8),
            Self::Sized(bytes, sizes) => sizes.next().and_then(|&size| bytes.split_off(..size)),
        };
        value.ok_or(FormatError::TooFewArguments)
    }

    fn string(&mut self) -> Result<&'a [u8], FormatError> {
        match self {
            Self::Words(bytes) => take_string(bytes).ok_or(FormatError::TooFewArguments),
            Self::Sized(..) => {
                Ok(self.value()?.split(|&byte| byte == 0).next().unwrap_or_default())
            }
        }
    }
}

/// Takes a string, its NUL, and the padding to a multiple of 8.
pub(super) fn take_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = bytes.iter().position(|&byte| byte == 0)?;
    Some(&bytes.split_off(..(len + 1).next_multiple_of(8))?[..len])
}

/// As in C, arguments that are left over are ignored.
pub(super) fn format(format: &[u8], arguments: Arguments<'_>) -> Result<Vec<u8>, ServiceError> {
    expand(format, arguments).map_err(|cause| ServiceError::Format { format: format.into(), cause })
}

fn expand(mut format: &[u8], mut arguments: Arguments<'_>) -> Result<Vec<u8>, FormatError> {
    let mut text = Vec::new();
    while let Some(&byte) = format.split_off_first() {
        match byte {
            b'%' => Spec::parse(&mut format, &mut arguments)?.write(&mut arguments, &mut text)?,
            plain => text.push(plain),
        }
        if text.len() > MAX_TEXT {
            return Err(FormatError::TooLong);
        }
    }
    Ok(text)
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Flags: u8 {
        const LEFT = 1 << 0;
        const PLUS = 1 << 1;
        const SPACE = 1 << 2;
        const ALTERNATIVE = 1 << 3;
        const ZEROS = 1 << 4;
    }
}

/// How C writes each of the [`Flags`]. The last groups thousands, which does nothing in its locale.
const FLAGS: &[u8] = b"-+ #0'";

/// A conversion specification.
struct Spec {
    flags: Flags,
    width: usize,
    precision: Option<usize>,
    /// The elements of a vector, or 1.
    elements: usize,
    /// To which an integer is cut.
    bits: u32,
    conversion: u8,
}

impl Spec {
    /// Takes what follows a `%`, and the argument of each `*`.
    fn parse(format: &mut &[u8], arguments: &mut Arguments<'_>) -> Result<Self, FormatError> {
        let given = take_while(format, |byte| FLAGS.contains(byte));
        let known = Flags::all().iter().zip(FLAGS);
        let mut flags: Flags =
            known.filter(|(_, byte)| given.contains(byte)).map(|(flag, _)| flag).collect();
        let mut number = |format: &mut &[u8]| {
            if take(format, b"*") {
                return Ok(sign_extend(integer(arguments.value()?)?, 32));
            }
            Ok(decimal(format) as i64)
        };
        let width = number(format)?;
        if width < 0 {
            flags |= Flags::LEFT;
        }
        let width = width.unsigned_abs() as usize;
        let precision = if take(format, b".") { number(format)?.try_into().ok() } else { None };
        let elements = if take(format, b"v") { decimal(format) } else { 1 };
        let bits = match take_while(format, |byte| b"hljztLq".contains(byte)) {
            b"hh" => 8,
            b"h" => 16,
            b"" | b"hl" => 32,
            _ => 64,
        };
        let &conversion = format.split_off_first().ok_or(FormatError::Unfinished)?;
        if width > MAX_TEXT || (conversion != b's' && precision > Some(MAX_TEXT)) {
            return Err(FormatError::TooLong);
        } else if ![1, 2, 3, 4, 8, 16].contains(&elements) {
            return Err(FormatError::Conversion(b'v'));
        }
        Ok(Self { flags, width, precision, elements, bits, conversion })
    }

    fn write(&self, arguments: &mut Arguments<'_>, text: &mut Vec<u8>) -> Result<(), FormatError> {
        match self.conversion {
            b'%' => text.push(b'%'),
            // Nothing is written back to the device.
            b'n' => drop(arguments.value()?),
            b's' => {
                let string = arguments.string()?;
                self.pad(&string[..string.len().min(self.precision.unwrap_or(usize::MAX))], text);
            }
            b'c' => self.pad(&[integer(arguments.value()?)? as u8], text),
            b'p' => match integer(arguments.value()?)? {
                0 => self.pad(b"(nil)", text),
                address => self.number("0x", &format!("{address:x}"), text),
            },
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' => {
                self.vector(arguments.value()?, text)?;
            }
            other => return Err(FormatError::Conversion(other)),
        }
        Ok(())
    }

    fn vector(&self, bytes: &[u8], text: &mut Vec<u8>) -> Result<(), FormatError> {
        // Three elements take the room of four.
        let stride = bytes.len() / self.elements.next_power_of_two();
        for index in 0..self.elements {
            let bits = integer(&bytes[index * stride..][..stride])?;
            let width = self.bits.min(8 * stride as u32);
            text.extend((index > 0).then_some(b','));
            match (self.conversion, stride) {
                (b'd' | b'i', _) => {
                    let value = sign_extend(bits, width);
                    self.integer(self.sign(value < 0), value.unsigned_abs(), text);
                }
                (b'u' | b'o' | b'x' | b'X', _) => {
                    self.integer("", bits & u64::MAX >> (64 - width), text);
                }
                (_, 2) => self.float(f16::from_bits(bits as u16).into(), text),
                (_, 4) => self.float(f32::from_bits(bits as u32).into(), text),
                (_, 8) => self.float(f64::from_bits(bits), text),
                _ => return Err(FormatError::ArgumentSize),
            }
        }
        Ok(())
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match (is_negative, self.flags.contains(Flags::PLUS), self.flags.contains(Flags::SPACE)) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn integer(&self, sign: &str, value: u64, text: &mut Vec<u8>) {
        let is_alternative = self.flags.contains(Flags::ALTERNATIVE);
        let (prefix, digits) = match self.conversion {
            _ if value == 0 => (sign, String::new()),
            b'o' => (sign, format!("{value:o}")),
            b'x' | b'X' => (if is_alternative { "0x" } else { "" }, format!("{value:x}")),
            _ => (sign, value.to_string()),
        };
        let least_zeros = usize::from(is_alternative && self.conversion == b'o');
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len()).max(least_zeros);
        let digits = "0".repeat(zeros) + &digits;
        match self.precision {
            Some(_) => self.word(format!("{prefix}{digits}"), text),
            None => self.number(prefix, &digits, text),
        }
    }

    fn float(&self, value: f64, text: &mut Vec<u8>) {
        let (sign, value) = (self.sign(value.is_sign_negative()), value.abs());
        let form =
            if self.flags.contains(Flags::ALTERNATIVE) { Form::Alternative } else { Form::Plain };
        let precision = self.precision.unwrap_or(6);
        match self.conversion.to_ascii_lowercase() {
            _ if value.is_nan() => self.word(format!("{sign}nan"), text),
            _ if value.is_infinite() => self.word(format!("{sign}inf"), text),
            b'a' => self.number(
                &format!("{sign}0x"),
                &float::hexadecimal(value, self.precision, form),
                text,
            ),
            b'e' => self.number(sign, &float::scientific(value, precision, form), text),
            b'f' => self.number(sign, &float::fixed(value, precision, form), text),
            _ => self.number(sign, &float::general(value, precision, form), text),
        }
    }

    /// The flag `0` pads between the two.
    fn number(&self, prefix: &str, digits: &str, text: &mut Vec<u8>) {
        let has_zeros = self.flags & (Flags::ZEROS | Flags::LEFT) == Flags::ZEROS;
        let zeros =
            if has_zeros { self.width.saturating_sub(prefix.len() + digits.len()) } else { 0 };
        self.word(format!("{prefix}{}{digits}", "0".repeat(zeros)), text);
    }

    /// It takes the conversion's case.
    fn word(&self, mut word: String, text: &mut Vec<u8>) {
        if self.conversion.is_ascii_uppercase() {
            word.make_ascii_uppercase();
        }
        self.pad(word.as_bytes(), text);
    }

    fn pad(&self, body: &[u8], text: &mut Vec<u8>) {
        let spaces = iter::repeat_n(&b' ', self.width.saturating_sub(body.len()));
        if self.flags.contains(Flags::LEFT) {
            text.extend(body.iter().chain(spaces));
        } else {
            text.extend(spaces.chain(body));
        }
    }
}

fn take(format: &mut &[u8], prefix: &[u8]) -> bool {
    format.strip_prefix(prefix).map(|rest| *format = rest).is_some()
}

fn take_while<'a>(format: &mut &'a [u8], matches: impl Fn(&u8) -> bool) -> &'a [u8] {
    let len = format.iter().take_while(|byte| matches(byte)).count();
    format.split_off(..len).unwrap_or_default()
}

/// Takes digits. A number too large for C's `int` stays at its limit.
fn decimal(format: &mut &[u8]) -> usize {
    let next =
        |number: i32, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
    take_while(format, u8::is_ascii_digit).iter().fold(0, next) as usize
}

fn integer(bytes: &[u8]) -> Result<u64, FormatError> {
    if ![1, 2, 4, 8].contains(&bytes.len()) {
        return Err(FormatError::ArgumentSize);
    }
    Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)).cast_signed() >> (64 - bits)
}
