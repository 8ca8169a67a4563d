//! `aql rules`.

use std::io::Write;

use aql_conformance::Rule;
use serde_json::json;

use crate::cli::{self, Error, Exit, Format};

/// List the conformance rules
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// List only these rules, such as BAR-04 or BAR
    #[arg(value_name = "ID_OR_PREFIX", value_delimiter = ',')]
    rules: Vec<String>,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// Whether the rule's id is or starts with one of `prefixes`, in either case.
pub(crate) fn is_named(rule: &Rule, prefixes: &[String]) -> bool {
    prefixes.iter().any(|prefix| has_prefix(rule, prefix))
}

fn has_prefix(rule: &Rule, prefix: &str) -> bool {
    rule.id.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// Refuses a prefix that names no rule.
pub(crate) fn check_prefixes(prefixes: &[String]) -> Result<(), Error> {
    for prefix in prefixes {
        if prefix.is_empty() || !Rule::all().any(|rule| has_prefix(rule, prefix)) {
            let message =
                format_args!("no rule's id is or starts with {prefix:?}; `aql rules` lists them");
            return Err(Error::new(Exit::BadInput, message));
        }
    }
    Ok(())
}

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    check_prefixes(&args.rules)?;
    let rules = Rule::all().filter(|rule| args.rules.is_empty() || is_named(rule, &args.rules));
    let mut out = cli::stdout();
    match args.format {
        Format::Text => {
            for Rule { id, class, risk, statement, .. } in rules {
                writeln!(out, "{id:<9} {class:<8}  {risk:<11}  {statement}")?;
            }
        }
        Format::Json => {
            let describe = |rule: &Rule| {
                json!({
                    "id": rule.id,
                    "statement": rule.statement,
                    "class": rule.class.to_string(),
                    "risk": rule.risk.to_string(),
                    "source": rule.source,
                })
            };
            cli::write_json_line(&mut out, &rules.map(describe).collect::<Vec<_>>())?;
        }
    }
    out.flush()?;
    Ok(Exit::Success)
}
