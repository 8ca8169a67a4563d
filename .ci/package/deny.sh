need_conda cargo-deny cargo-deny
"$CACHE/cargo-deny/bin/cargo-deny" --locked check licenses bans sources
