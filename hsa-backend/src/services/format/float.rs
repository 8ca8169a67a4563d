//! The digits of C's conversions of a float. Rust's own are exact, and `fish-printf`'s are not.

/// No double has a digit other than 0 beyond this many.
const MOST_DIGITS: usize = 1100;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// What the flag `#` asks for: a point even with no digit after it, and the trailing zeros of `%g`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    Alternative,
}

/// Each of these takes a finite value that is not negative.
pub(super) fn fixed(value: f64, precision: usize, form: Form) -> String {
    let exact = precision.min(MOST_DIGITS);
    with_point(format!("{value:.exact$}") + &"0".repeat(precision - exact), form)
}

pub(super) fn scientific(value: f64, precision: usize, form: Form) -> String {
    let (mantissa, exponent) = split(value, precision);
    format!("{}e{exponent:+03}", with_point(mantissa, form))
}

pub(super) fn general(value: f64, precision: usize, form: Form) -> String {
    let decimals = precision.max(1) - 1;
    let (mantissa, exponent) = split(value, decimals);
    let (digits, suffix) = match decimals.checked_add_signed(-exponent).filter(|_| exponent >= -4) {
        Some(decimals) => (fixed(value, decimals, Form::Alternative), String::new()),
        None => (with_point(mantissa, Form::Alternative), format!("e{exponent:+03}")),
    };
    match form {
        Form::Plain => format!("{}{suffix}", digits.trim_end_matches('0').trim_end_matches('.')),
        Form::Alternative => digits + &suffix,
    }
}

/// It leaves out the `0x`. As in glibc, a denormal starts with 0.
pub(super) fn hexadecimal(value: f64, precision: Option<usize>, form: Form) -> String {
    const DIGITS: usize = FRACTION_BITS as usize / 4;
    let biased = (value.to_bits() >> FRACTION_BITS) as i32;
    let exponent = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let mantissa =
        value.to_bits() % (1 << FRACTION_BITS) + (u64::from(biased != 0) << FRACTION_BITS);
    let precision =
        precision.unwrap_or(DIGITS.saturating_sub(mantissa.trailing_zeros() as usize / 4));
    let kept = precision.min(DIGITS);
    let rounded =
        (mantissa as f64 / (1_u64 << (4 * (DIGITS - kept))) as f64).round_ties_even() as u64;
    let mut digits =
        format!("{rounded:0width$x}", width = kept + 1) + &"0".repeat(precision - kept);
    if precision > 0 {
        digits.insert(1, '.');
    }
    format!("{}p{exponent:+}", with_point(digits, form))
}

/// A mantissa with `precision` decimals, and its power of ten.
fn split(value: f64, precision: usize) -> (String, isize) {
    let exact = precision.min(MOST_DIGITS);
    let text = format!("{value:.exact$e}");
    let (mantissa, exponent) = text.split_once('e').expect("Rust writes one");
    (
        format!("{mantissa}{}", "0".repeat(precision - exact)),
        exponent.parse().expect("it is a number"),
    )
}

fn with_point(mut digits: String, form: Form) -> String {
    if form == Form::Alternative && !digits.contains('.') {
        digits.push('.');
    }
    digits
}
