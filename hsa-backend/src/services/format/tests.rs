use super::*;

fn words(format: &str, words: &[u64]) -> Result<String, FormatError> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    expand(format.as_bytes(), Arguments::Words(&bytes)).map(|text| String::from_utf8(text).unwrap())
}

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
#[test]
fn random_conversions_equal_the_c_librarys() {
    use std::ffi::CString;

    let mut random = fastrand::Rng::with_seed(1);
    let integers = [0, 1, 7, 255, 256, 0x8000, 1 << 31, 1 << 32, 1 << 63, u64::MAX];
    let floats = [
        0.0,
        -0.0,
        0.5,
        1.5,
        2.5,
        0.1,
        1e-5,
        999_999.5,
        1e21,
        5e-324,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    for _ in 0..50_000 {
        let conversion = char::from(random.choice(*b"diuoxXeEfFgGaAcp").unwrap());
        // The others are undefined in C.
        let allowed = match conversion {
            'c' | 'p' => "-",
            'd' | 'i' | 'u' => "-+ 0",
            _ => "-+ 0#",
        };
        let flags: String = allowed.chars().filter(|_| random.u8(..4) == 0).collect();
        let width = if random.bool() { random.u8(1..30).to_string() } else { String::new() };
        let has_precision = !"cp".contains(conversion) && random.bool();
        let precision = if has_precision { format!(".{}", random.u8(..20)) } else { String::new() };
        let is_float = "eEfFgGaA".contains(conversion);
        let lengths: &[_] =
            if "diuoxX".contains(conversion) { &["", "hh", "h", "l", "ll", "z"] } else { &[""] };
        let format =
            format!("%{flags}{width}{precision}{}{conversion}", random.choice(lengths).unwrap());
        let word = match (conversion, is_float, random.bool()) {
            ('c', ..) => random.u64(32..127),
            (_, true, true) => random.choice(floats).unwrap().to_bits(),
            (_, false, true) => random.choice(integers).unwrap(),
            _ => random.u64(..),
        };

        let (mut text, c_format) = ([0_u8; 512], CString::new(&*format).unwrap());
        let (to, c_format) = (text.as_mut_ptr().cast(), c_format.as_ptr());
        // SAFETY: the format takes one argument, which these ABIs pass in one register.
        let len = unsafe {
            if is_float {
                libc::snprintf(to, 512, c_format, f64::from_bits(word))
            } else {
                libc::snprintf(to, 512, c_format, word)
            }
        };
        let expected = str::from_utf8(&text[..len as usize]).unwrap();
        // Here glibc breaks the C standard. The next test has the right text.
        if "gG".contains(conversion) && flags.contains('#') && word == 999_999.5_f64.to_bits() {
            continue;
        }
        assert_eq!(words(&format, &[word]).unwrap(), expected, "{format} of {word:#x}");
    }
}

#[test]
fn the_alternative_form_keeps_its_zeros_when_rounding_adds_a_digit() {
    let text = words("%#g %#.7g", &[999_999.5_f64.to_bits(); 2]).unwrap();
    assert_eq!(text, "1.00000e+06 999999.5");
}

#[test]
fn a_string_is_stepped_over_by_its_own_length() {
    let [long, rest] = [*b"abcdefgh", *b"i\0\0\0\0\0\0\0"].map(u64::from_le_bytes);
    assert_eq!(
        words("%.2s|%12s|%-3s|%d", &[long, rest, long, rest, 0, 5]).unwrap(),
        "ab|   abcdefghi|   |5"
    );
}

#[test]
fn stars_take_arguments_and_a_negative_one_has_its_meaning() {
    let minus = |value: i32| u64::from((-value).cast_unsigned());
    assert_eq!(
        words("%*d|%.*d|%.*d|%n%%", &[minus(3), 1, 3, 2, minus(1), 3, 9]).unwrap(),
        "1  |002|3|%"
    );
}

#[test]
fn vectors_have_commas_and_three_elements_take_the_room_of_four() {
    let halves = [1.5, -2.0].map(|value| f16::from_f32(value).to_le_bytes());
    let singles = [1.0_f32, 2.0, 3.0, 99.0].map(f32::to_le_bytes);
    let bytes = [halves.as_flattened(), singles.as_flattened(), &[1, 255, 3, 4]].concat();
    let text = expand(b"%v2hg %4.1v3hlf %v4hhd", Arguments::Sized(&bytes, [4, 16, 4].iter()));
    assert_eq!(text.unwrap(), b"1.5,-2  1.0, 2.0, 3.0 1,-1,3,4");
}

#[test]
fn a_precision_may_be_longer_than_any_double() {
    let zeros = "0".repeat(69_999);
    let text = words("%.70000f %.70000e", &[0.5_f64.to_bits(), 1.5_f64.to_bits()]).unwrap();
    assert_eq!(text, format!("0.5{zeros} 1.5{zeros}e+00"));
}

#[test]
fn bad_formats_are_errors() {
    assert_eq!(words("50%", &[]), Err(FormatError::Unfinished));
    assert_eq!(words("%y", &[1]), Err(FormatError::Conversion(b'y')));
    assert_eq!(words("%v5d", &[1]), Err(FormatError::Conversion(b'v')));
    assert_eq!(words("%d %d", &[1]), Err(FormatError::TooFewArguments));
    assert_eq!(words("%s", &[u64::MAX]), Err(FormatError::TooFewArguments));
    assert_eq!(words("%v16d", &[1]), Err(FormatError::ArgumentSize));
    assert_eq!(words("%99999999999999999999d", &[1]), Err(FormatError::TooLong));
    assert_eq!(words("%.*f", &[1 << 30, 1]), Err(FormatError::TooLong));
    assert_eq!(words("%1000000d%1000000d", &[1, 1]), Err(FormatError::TooLong));
}
