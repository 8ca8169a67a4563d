//! Does the work that `instructions.sh` counts, and prints the name of each part.

fn main() -> Result<(), aql_benches::Error> {
    let launches = std::env::args().nth(1).ok_or("give the number of launches")?.parse()?;
    println!("{}", aql_benches::count_instructions(launches)?.join("\n"));
    Ok(())
}
