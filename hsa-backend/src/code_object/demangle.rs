//! The C++ names of kernels.

use std::fmt;

use cpp_demangle::{BorrowedSymbol, DemangleOptions};

/// Substitutions let a short symbol stand for a name of any length. One that grows by more than
/// this factor is left mangled.
const MAX_GROWTH: usize = 64;

/// The whole name, with its return type and its parameters.
pub(crate) fn full(mangled: &str) -> Option<String> {
    write(&parse(mangled)?, mangled, DemangleOptions::new())
}

/// The [keys](key) by which a kernel can be asked for: its whole name, that without the return
/// type, and that without the parameters too. Each comes with and without its numbers' types.
pub(crate) fn keys(mangled: &str) -> impl Iterator<Item = String> {
    let whole = DemangleOptions::new();
    let symbol = parse(mangled);
    [whole, whole.no_return_type(), whole.no_return_type().no_params()]
        .into_iter()
        .flat_map(|options| [options, options.hide_expression_literal_types()])
        .filter_map(move |options| Some(key(&write(symbol.as_ref()?, mangled, options)?)))
}

/// Demanglers and people differ in where they put spaces, so names are compared without any.
pub(crate) fn key(name: &str) -> String {
    name.split_whitespace().collect()
}

fn parse(mangled: &str) -> Option<BorrowedSymbol<'_>> {
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    if !mangled.starts_with("_Z") || !parses_without_new_or_delete(mangled) {
        return None;
    }
    BorrowedSymbol::new(mangled.as_bytes()).ok()
}

/// The parser's time doubles with each nested `new` or `delete` expression, so a symbol that has
/// one is left mangled. Their codes also occur in identifiers and as pairs of types. There, and
/// only there, the symbol still parses with the code's second letter replaced by another type.
fn parses_without_new_or_delete(mangled: &str) -> bool {
    let mut copy = mangled.as_bytes().to_vec();
    for (at, pair) in mangled.as_bytes().windows(2).enumerate() {
        if matches!(pair, b"nw" | b"na" | b"dl" | b"da") {
            copy[at + 1] = b'j';
        }
    }
    copy == mangled.as_bytes() || BorrowedSymbol::new(&copy).is_ok()
}

fn write(symbol: &BorrowedSymbol<'_>, mangled: &str, options: DemangleOptions) -> Option<String> {
    let mut name = Bounded { text: String::new(), limit: mangled.len().saturating_mul(MAX_GROWTH) };
    symbol.structured_demangle(&mut name, &options).ok()?;
    Some(with_literal_suffixes(&name.text))
}

/// Writes `(unsigned int)256` as `256u`, which is how c++filt and profilers show it.
fn with_literal_suffixes(name: &str) -> String {
    const SUFFIXES: [(&str, &str); 5] = [
        ("(unsigned int)", "u"),
        ("(long)", "l"),
        ("(unsigned long)", "ul"),
        ("(long long)", "ll"),
        ("(unsigned long long)", "ull"),
    ];
    let mut result = String::with_capacity(name.len());
    let mut rest = name;
    while let Some(open) = rest.find('(') {
        result.push_str(&rest[..open]);
        rest = &rest[open..];
        let literal = SUFFIXES.iter().find_map(|(cast, suffix)| {
            let value = rest.strip_prefix(cast)?;
            let after = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
            let number = &value[..value.len() - after.len()];
            (!number.is_empty()).then_some(([number, suffix], after))
        });
        let (written, after) = literal.unwrap_or((["(", ""], &rest[1..]));
        result.extend(written);
        rest = after;
    }
    result + rest
}

struct Bounded {
    text: String,
    limit: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.push_str(text);
        if self.text.len() <= self.limit { Ok(()) } else { Err(fmt::Error) }
    }
}
