//! `aql rules`.

use std::io::Write;

use aql_conformance::Rule;
use serde_json::json;

use crate::cli::{self, Error, Exit, Format};

/// List the conformance rules
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    let mut out = cli::stdout();
    match args.format {
        Format::Text => {
            for Rule { id, class, risk, statement, .. } in Rule::all() {
                writeln!(out, "{id:<8}  {class:<8}  {risk:<11}  {statement}")?;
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
            cli::write_json(&mut out, &Rule::all().map(describe).collect::<Vec<_>>())?;
        }
    }
    out.flush()?;
    Ok(Exit::Success)
}
